//! What the mirror does for GitHub: fetching from it, and looking at commits before they go there.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use git2::{Commit, Oid, Repository as Objects};
use patchwright_core::id::RepositoryName;
use patchwright_core::remote::Upload;
use patchwright_core::{CommitId, Problem};
use patchwright_github::Api;

use super::git::{Git, NO_SETTINGS};
use super::mirror::{Mirror, TAGS};
use super::operator::Repository;
use super::{commit_id, oid, text};
use crate::failure::{Context, Result, blocking};
use crate::process::Kind;

const TIP: &str = "refs/remotes/github/tip";
const WORKFLOWS: &str = ".github/workflows";
const LARGEST_POINTER: usize = 1024;

impl Mirror {
    /// Returns the ref's commit, pinned for `owner`. None of the operator's git settings can redirect the token.
    pub async fn fetch_remote(
        &self,
        git: &Git,
        api: &Api,
        name: &RepositoryName,
        reference: &str,
        owner: &str,
    ) -> Result<CommitId> {
        let _alone = self.ready(git2::ObjectFormat::Sha1).await?;
        let fetch = git
            .at(self.path(), Kind::Internal)
            .envs(NO_SETTINGS)
            .envs([("HOME", "/nonexistent")])
            .envs(api.host.git_environment(api.token.as_ref()));
        let tags = reference.starts_with("refs/heads/").then(|| format!("+refs/tags/*:{TAGS}*"));
        fetch
            .args([
                "--git-dir=.",
                "-c",
                "core.fsync=committed",
                "-c",
                "fetch.unpackLimit=1",
                "-c",
                "http.lowSpeedLimit=1",
                "-c",
                "http.lowSpeedTime=60",
            ])
            .args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"])
            .args([api.host.git_url(name), format!("+{reference}:{TIP}")].into_iter().chain(tags))
            .run(format!("fetch {reference} from {name}"))
            .await
            .map_err(Problem::passing)?;
        let tip = self.with("read the mirror", |objects| objects.refname_to_id(TIP).map(commit_id)).await?;
        self.pin(owner, &tip).await.map(|()| tip)
    }

    pub async fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<CommitId> {
        let (one, other) = (one.clone(), other.clone());
        self.with("find what two branches have in common", move |objects| {
            objects.merge_base(oid(one.as_str())?, oid(other.as_str())?).map(commit_id)
        })
        .await
    }

    /// What a push of these commits carries. Git LFS content that the clone has is put where the relay finds it.
    pub async fn cargo(&self, clone: &Repository, commits: Vec<CommitId>) -> Result<Cargo> {
        let look = self.with("read the commits", move |objects| {
            let (mut cargo, mut elsewhere) = (Cargo::default(), None);
            for id in commits {
                let commit = objects.find_commit(oid(id.as_str())?)?;
                let folder = |commit: &Commit<'_>| entry(commit, WORKFLOWS.as_ref());
                // A merge changes only what neither side has.
                cargo.workflows |= commit.parents().all(|parent| folder(&parent) != folder(&commit));
                let pointers = new_pointers(objects, &commit)?;
                if !pointers.is_empty() && names_lfs_server(objects, &commit) {
                    elsewhere = pointers.first().map(|upload| upload.path.clone());
                }
                cargo.uploads.extend(pointers);
            }
            Ok((cargo, elsewhere))
        });
        let (mut cargo, elsewhere) = look.await?;
        if let Some(path) = elsewhere {
            return Err(Problem::new(
                format!("a commit adds {path} to Git LFS, and .lfsconfig names a server of its own for that"),
                "push that commit yourself first",
            ));
        }
        let mut seen = HashSet::new();
        cargo.uploads.retain(|upload| seen.insert(upload.oid.clone()));
        if !cargo.uploads.is_empty() {
            let (from, to, uploads) = (clone.lfs_store().await?, self.path().join("lfs"), cargo.uploads.clone());
            let copy = move || uploads.iter().try_for_each(|upload| take(&upload.file_in(&from), &upload.file_in(&to)));
            blocking(move || copy().or_cannot("copy a Git LFS file")).await?;
        }
        Ok(cargo)
    }
}

#[derive(Default)]
pub struct Cargo {
    pub workflows: bool,
    pub uploads: Vec<Upload>,
}

/// What the clone lacks, GitHub may well have. The relay checks the content against its digest.
fn take(from: &Path, to: &Path) -> std::io::Result<()> {
    if from.exists() {
        fs::create_dir_all(to.parent().expect("inside the store"))?;
        let _ = fs::remove_file(to);
        fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))?;
    }
    Ok(())
}

fn entry(commit: &Commit<'_>, path: &Path) -> Option<Oid> {
    commit.tree().and_then(|tree| tree.get_path(path)).ok().map(|entry| entry.id())
}

fn names_lfs_server(objects: &Objects, commit: &Commit<'_>) -> bool {
    let settings = entry(commit, ".lfsconfig".as_ref()).and_then(|id| objects.find_blob(id).ok());
    settings.is_some_and(|settings| {
        let is_url = |line: &str| line.split('=').next().is_some_and(|key| key.trim_end().ends_with("url"));
        text(settings.content()).to_lowercase().lines().any(is_url)
    })
}

/// Those that no parent has at that path.
fn new_pointers(objects: &Objects, commit: &Commit<'_>) -> Result<Vec<Upload>, git2::Error> {
    let before = commit.parents().next().map(|parent| parent.tree()).transpose()?;
    let (diff, store) = (objects.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?, objects.odb()?);
    let pointer = |file: git2::DiffFile<'_>| {
        store.read_header(file.id()).ok().filter(|(size, _)| *size < LARGEST_POINTER)?;
        let upload = Upload::of_pointer(text(file.path_bytes()?), &text(store.read(file.id()).ok()?.data()))?;
        let path = file.path()?;
        commit.parents().all(|parent| entry(&parent, path) != Some(file.id())).then_some(upload)
    };
    Ok(diff.deltas().filter_map(|delta| pointer(delta.new_file())).collect())
}
