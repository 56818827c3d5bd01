//! Builds the base in the background, once, for all the tasks that follow. No task's files ever come into it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use patchwright_core::CommitId;
use patchwright_core::contract::Contract;
use patchwright_core::evidence::{Kind, Status};

use super::files::{begin, fill, switch};
use super::setup::{self, Done};
use super::spares::Shelves;
use super::step::{Subject, attempt, is_open};
use crate::failure::{Context, Result, blocking};
use crate::job::Job;
use crate::machine::{remove_tree, size_of_tree};
use crate::repo::checkout::{Checkout, Purpose};
use crate::repo::inner::within;
use crate::sandbox::Backend;
use crate::warm::DAY;
use crate::warm::cargo;
use crate::warm::shelf::{Label, Shelf};

pub fn start(job: &Job) {
    job.warm_up(async |job| {
        let (contract, settings) = (job.contract()?, job.repository().file_settings().await?);
        let shelves = Shelves::of(&job, contract, Purpose::Check, &settings).await?;
        let Some(shelf) = shelves.seeded.as_ref().filter(|shelf| shelf.has_room_for(0)) else { return Ok(()) };
        let Some(_alone) = job.stop.run_until_cancelled(shelf.tending.lock()).await else { return Ok(()) };
        job.engine.warmth.expire(7 * DAY);
        let grown = grow(&job, contract, shelf).await;
        shelf.tidy();
        grown?;
        shelves.add_seeded(&job).await
    });
}

/// Setup's output is shared as soon as it is there, since a build can take much longer.
async fn grow(job: &Job, contract: &Contract, shelf: &Shelf) -> Result<()> {
    let tree = job.mirror().tree_of(&contract.base).await?;
    let inputs = setup::inputs(job, &tree).await?;
    let moves_paths = job.engine.sandbox.backend(&job.engine.spawner).await.as_ref().is_ok_and(Backend::moves_paths);
    let wants_build = moves_paths && (inputs.compiles || !contract.caches.is_empty());
    for builds in [false, true] {
        let seed = shelf
            .seed()
            .map(|(root, label)| (Done::read(&job.checkout(Purpose::Check).at(root, Purpose::Check)), label));
        let is_current = |(done, label): &(Option<Done>, Label)| match builds {
            false => label.commit == contract.base || done.as_ref().is_some_and(|done| done.key == inputs.key),
            true => label.commit == contract.base && label.is_built,
        };
        if seed.as_ref().is_some_and(is_current) || builds && !wants_build {
            continue;
        }
        let draft = job.checkout(Purpose::Check).at(shelf.draft()?, Purpose::Check);
        let begun = begin(job, contract, &draft, &contract.base, &contract.base).await?;
        fill(job, &draft, &contract.base, &begun).await?;
        let subject = Subject::new(&draft, &contract.base, tree.clone());
        let ran = setup::run(job, &subject, &contract.setup[..inputs.shared], &inputs, false).await?;
        if ran.iter().any(|evidence| evidence.status != Status::Passed) {
            return Ok(());
        }
        // Output that names its own place, or that goes with edits to tracked files, cannot stand in for setup.
        if !moves_paths || draft.has_edits().await? {
            Done::forget(&draft);
        }
        let git = job.engine.git(&job.stop);
        let of_setup = draft.untracked(&git).await?;
        if builds {
            build(job, contract, &subject, inputs.shared).await?;
        }
        let mut label = Label {
            has_output: true,
            is_built: builds,
            ..begun.label.unwrap_or_else(|| Label::new(contract.base.clone()))
        };
        label.commit.clone_from(&contract.base);
        label.caches = draft.untracked(&git).await?;
        label.caches.retain(|path| is_tagged_as_cache(&draft.files.join(path)));
        label.caches.extend(contract.caches.iter().cloned());
        label.caches.retain(|_| moves_paths);
        // Other output, such as `dist`, could outlast the source that a change deletes.
        remove_output(job, &draft, &[&of_setup[..], &label.caches].concat()).await?;
        switch(job, &draft, &contract.base, begun.has_filters).await?;
        let root = draft.root.clone();
        label.bytes = blocking(move || Ok(size_of_tree(&root))).await?;
        shelf.replace_seed(&draft.root, &label).await?;
    }
    Ok(())
}

/// Only what they compile matters, so they get no network, services or copied files, and may fail.
async fn build(job: &Job, contract: &Contract, subject: &Subject<'_>, shared: usize) -> Result<()> {
    let setup = contract.setup[shared..].iter().map(|step| (Kind::Setup, step.clone()));
    let checks = contract
        .checks
        .iter()
        .map(|step| (Kind::Check, patchwright_core::contract::Step { network: false, ..step.clone() }));
    for (kind, step) in setup.chain(checks) {
        if is_open(job, kind, &step).await {
            attempt(job, subject, kind, &step).await?;
        }
    }
    Ok(())
}

fn is_tagged_as_cache(path: &Path) -> bool {
    // These two have the tag, but one holds packages and the other results.
    path.join("CACHEDIR.TAG").exists() && !path.join("pyvenv.cfg").exists() && !path.ends_with(".pytest_cache")
}

/// In a copy of the seed that now holds `commit`, removes what a new checkout of that would not come to have.
pub async fn drop_outdated(job: &Job, checkout: &Checkout, commit: &CommitId, label: &Label) -> Result<()> {
    let mirror = job.mirror();
    let key = setup::inputs(job, &mirror.tree_of(commit).await?).await?.key;
    if Done::read(checkout).is_none_or(|done| done.key != key) {
        Done::forget(checkout);
        remove_output(job, checkout, &label.caches).await?;
    }
    let builds: Vec<_> = label.caches.iter().filter_map(|path| within(&checkout.files, path)).collect();
    if !builds.is_empty() && !mirror.changes(&label.commit, commit).await?.iter().all(cargo::is_noticed) {
        let members = mirror.entries(&mirror.tree_of(&label.commit).await?, cargo::members).await?;
        let forget = move || {
            builds.iter().filter(|_| !members.is_empty()).try_for_each(|build| cargo::forget(&members, build, 2))
        };
        blocking(move || forget().or_cannot("remove old build output")).await?;
    }
    Ok(())
}

/// Removes all that git does not track, but for `kept`.
async fn remove_output(job: &Job, checkout: &Checkout, kept: &[String]) -> Result<()> {
    let place = |path: &String| checkout.files.join(path);
    let mut found: Vec<_> = checkout.untracked(&job.engine.git(&job.stop)).await?.iter().map(place).collect();
    let kept: BTreeSet<PathBuf> = kept.iter().map(place).collect();
    let mut remove = move || {
        while let Some(path) = found.pop() {
            let holds_kept = kept.range(path.clone()..).next().is_some_and(|inner| inner.starts_with(&path));
            match path.symlink_metadata()?.is_dir() {
                _ if path.ancestors().any(|outer| kept.contains(outer)) => {}
                true if holds_kept => found.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path())),
                true => remove_tree(&path)?,
                false => fs::remove_file(path)?,
            }
        }
        std::io::Result::Ok(())
    };
    blocking(move || remove().or_cannot("remove old build output")).await
}
