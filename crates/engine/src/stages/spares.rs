//! Hands out checkouts that were made ahead of time, and makes more in the background.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use patchwright_core::contract::Contract;
use patchwright_core::evidence::Kind;
use patchwright_core::link::Source;
use patchwright_core::{BranchName, CommitId, Digest};

use super::files::switch;
use super::step::is_open;
use crate::failure::{Context, Result, blocking, cannot};
use crate::job::Job;
use crate::machine::size_of_tree;
use crate::process::output::{self, End};
use crate::process::{self, Spec};
use crate::repo::checkout::{Checkout, Purpose};
use crate::repo::operator::FileSettings;
use crate::sandbox::environment::inherited;
use crate::warm::inputs;
use crate::warm::shelf::{Label, Shelf};

/// One for the agent, and one for the checks.
const SPARES: usize = 2;
/// The index of about 500 files. Fewer are checked out as fast as a spare is switched.
const WORTH_A_SPARE: u64 = 40_000;

/// Where a task's checkouts can come from.
#[derive(Clone)]
pub struct Shelves {
    /// Only the files of a commit.
    plain: Arc<Shelf>,
    /// With what the contract's commands made from the base.
    pub seeded: Option<Arc<Shelf>>,
    base_branch: BranchName,
    has_filters: bool,
}

impl Shelves {
    pub async fn of(job: &Job, contract: &Contract, purpose: Purpose, settings: &FileSettings) -> Result<Self> {
        let (warmth, mirror) = (&job.engine.warmth, job.mirror());
        let plain = Digest::of_value(&(&settings.config, &settings.attributes));
        // The seed may hold private packages.
        let source = job.task.request.github.as_ref().map(|link| &link.source);
        let mut is_seeded = purpose != Purpose::Read
            && !(contract.setup.is_empty() && contract.caches.is_empty())
            && !matches!(source, Some(Source::Pull { is_outsiders: true, .. }));
        for step in &contract.setup {
            is_seeded = is_seeded && is_open(job, Kind::Setup, step).await;
        }
        let seeded = is_seeded.then(|| job.toolchains()).transpose()?.map(|toolchains| {
            let machine = inputs::machine(toolchains, contract.setup.iter().chain(&contract.checks));
            let kind = (&plain, machine, &contract.base_branch, &contract.setup, &contract.checks, &contract.caches);
            warmth.shelf(&mirror, &Digest::of_value(&kind))
        });
        let (base_branch, has_filters) = (contract.base_branch.clone(), settings.has_filters());
        Ok(Self { plain: warmth.shelf(&mirror, &plain), seeded, base_branch, has_filters })
    }

    /// Puts the best there is where `checkout` belongs, which must be empty.
    pub async fn provide(&self, job: &Job, checkout: &Checkout, commit: &CommitId) -> Result<Option<Label>> {
        std::fs::create_dir_all(checkout.root.parent().expect("in the home")).or_cannot("make a checkout")?;
        let mut label = None;
        if let Some(shelf) = &self.seeded {
            label = match shelf.take(&checkout.root) {
                None => self
                    .copy_seed(job, shelf, checkout)
                    .await
                    .inspect_err(|problem| tracing::warn!("{}", problem.redacted()))
                    .ok()
                    .flatten(),
                spare => spare,
            };
        }
        if label.is_none() {
            checkout.discard()?;
            label = self.plain.take(&checkout.root);
        }
        let Some(label) = label else { return Ok(None) };
        // Git would not write the other files again under the new attributes.
        let changed = job.mirror().changes(&label.commit, commit).await;
        if changed.is_ok_and(|all| !all.iter().any(|one| one.path.ends_with(".gitattributes"))) {
            return Ok(Some(label));
        }
        checkout.discard().map(|()| None)
    }

    async fn copy_seed(&self, job: &Job, shelf: &Shelf, checkout: &Checkout) -> Result<Option<Label>> {
        let _in_use = shelf.seeding.read().await;
        let Some((seed, label)) = shelf.seed().filter(|(_, label)| shelf.has_room_for(label.bytes)) else {
            return Ok(None);
        };
        job.activity("Copying the base's build");
        copy(job, &seed, &checkout.root).await?;
        if !self.has_filters {
            checkout.settle(&job.engine.git(&job.stop)).await?;
        }
        Ok(Some(label))
    }

    /// Replaces in the background what `checkout` took. A spare without output holds the task's base.
    pub fn refill(&self, job: &Job, checkout: &Checkout, commit: &CommitId) {
        let is_large = checkout.git_directory().join("index").metadata().is_ok_and(|index| index.len() > WORTH_A_SPARE);
        let wants_plain = is_large && self.plain.spares() < SPARES;
        let wants_seeded = self.seeded.as_ref().is_some_and(|shelf| shelf.seed().is_some());
        if !job.is_chore && (wants_plain || wants_seeded) {
            let (shelves, base) = (self.clone(), job.task.base.as_ref().unwrap_or(commit).clone());
            job.warm_up(async move |job| {
                if let Some(Ok(_alone)) = shelves.seeded.as_ref().map(|shelf| shelf.tending.try_lock()) {
                    shelves.add_seeded(&job).await?;
                }
                if wants_plain { shelves.add_plain(&job, &base).await } else { Ok(()) }
            });
        }
    }

    /// For the holder of the shelf's `tending`.
    pub async fn add_seeded(&self, job: &Job) -> Result<()> {
        let Some(shelf) = &self.seeded else { return Ok(()) };
        while shelf.spares() < SPARES && shelf.seed().is_some() {
            let draft = job.checkout(Purpose::Check).at(shelf.draft()?, Purpose::Check);
            let Some(label) = self.copy_seed(job, shelf, &draft).await.inspect_err(|_| shelf.tidy())? else { break };
            shelf.add_spare(&draft.root, &label)?;
        }
        Ok(())
    }

    async fn add_plain(&self, job: &Job, base: &CommitId) -> Result<()> {
        let (shelf, mut bytes) = (&self.plain, 0);
        let Ok(_alone) = shelf.tending.try_lock() else { return Ok(()) };
        while shelf.spares() < SPARES && shelf.has_room_for(bytes) {
            let draft = job.checkout(Purpose::Check).at(shelf.draft()?, Purpose::Check);
            let make = async {
                draft.begin(job.repository().file_settings().await?, base, (&self.base_branch, base)).await?;
                switch(job, &draft, base, self.has_filters).await?;
                if !self.has_filters {
                    draft.backdate().await?;
                    draft.settle(&job.engine.git(&job.stop)).await?;
                }
                let files = draft.files.clone();
                let bytes = blocking(move || Ok(size_of_tree(&files))).await?;
                if shelf.has_room_for(bytes) {
                    shelf.add_spare(&draft.root, &Label::new(base.clone()))?;
                }
                Ok::<_, patchwright_core::Problem>(bytes)
            };
            let made = make.await;
            shelf.tidy();
            bytes = made?;
            if !shelf.has_room_for(2 * bytes) {
                break;
            }
        }
        Ok(())
    }
}

/// With times, links and modes, and without copying the data where the file system can share it.
async fn copy(job: &Job, from: &Path, to: &Path) -> Result<()> {
    let shares = if cfg!(target_os = "macos") { "-c" } else { "--reflink=auto" };
    let spec = Spec {
        program: "cp".into(),
        arguments: vec!["-a".into(), shares.into(), from.into(), to.into()],
        directory: "/".into(),
        environment: if cfg!(target_os = "macos") {
            [("PATH".into(), "/bin".into())].into()
        } else {
            inherited(["PATH"]).collect()
        },
        jail: None,
        kind: process::Kind::Internal,
    };
    let (what, limit) = ("copy the base's build", Duration::from_secs(60 * 60));
    let finished = output::run(&job.engine.spawner, spec, limit, &job.stop, |_| {}).await.or_cannot(what)?;
    if finished.end == End::Exited(Some(0)) { Ok(()) } else { Err(cannot(what, finished.output)) }
}
