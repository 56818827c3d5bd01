//! What the mirror does for GitHub: fetching from it, and looking at commits before they go there.

use std::collections::HashSet;
use std::path::Path;

use git2::{Commit, Oid, Repository as Objects};
use patchwright_core::id::RepositoryName;
use patchwright_core::link::Address;
use patchwright_core::remote::{Remote, Upload};
use patchwright_core::{CommitId, Problem};
use patchwright_github::Api;

use super::git::{Git, NO_SETTINGS};
use super::mirror::{Mirror, TAGS};
use super::operator::Repository;
use super::{commit_id, oid, text};
use crate::failure::Result;
use crate::process::Kind;

const TIP: &str = "refs/remotes/github/tip";
const WORKFLOWS: &str = ".github/workflows";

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

    /// Whether merging `head` into `base` brings changes to workflow files along.
    pub async fn brings_workflows(&self, base: &CommitId, head: &CommitId) -> Result<bool> {
        Ok(self.workflows_of(&self.merge_base(base, head).await?).await? != self.workflows_of(head).await?)
    }

    /// The id of the folder, if the commit has one.
    pub async fn workflows_of(&self, commit: &CommitId) -> Result<Option<Oid>> {
        let commit = commit.clone();
        self.with("read a commit", move |objects| {
            Ok(entry(&objects.find_commit(oid(commit.as_str())?)?, WORKFLOWS.as_ref()))
        })
        .await
    }

    pub(super) async fn new_pointers(&self, commits: Vec<CommitId>) -> Result<Vec<Upload>> {
        self.with("read the commits", move |objects| {
            let each = commits.iter().map(|id| new_pointers(objects, &objects.find_commit(oid(id.as_str())?)?));
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        })
        .await
    }

    /// What a push of these commits, newest first, carries. `own` are the repositories whose Git LFS is GitHub's for it.
    pub async fn cargo(&self, clone: &Repository, commits: Vec<CommitId>, own: &[&Remote]) -> Result<Cargo> {
        let head = commits.first().cloned();
        let look = self.with("read the commits", move |objects| {
            let (mut cargo, mut seen) = (Cargo::default(), HashSet::new());
            for id in commits {
                let commit = objects.find_commit(oid(id.as_str())?)?;
                let folder = |commit: &Commit<'_>| entry(commit, WORKFLOWS.as_ref());
                // A merge changes only what neither side has.
                cargo.workflows |= commit.parents().all(|parent| folder(&parent) != folder(&commit))
                    && (commit.parent_count() > 0 || folder(&commit).is_some());
                cargo
                    .uploads
                    .extend(new_pointers(objects, &commit)?.into_iter().filter(|it| seen.insert(it.oid.clone())));
            }
            Ok(cargo)
        });
        let cargo = look.await?;
        let Some((upload, head)) = cargo.uploads.first().zip(head) else { return Ok(cargo) };
        let is_own = |url: &str| {
            let address = url.trim_end_matches('/').trim_end_matches("/info/lfs").parse::<Address>();
            address.is_ok_and(|address| own.iter().any(|remote| address.is_repository(&remote.host, &remote.name)))
        };
        let (keys, what) =
            (["--get-regexp", r"^(lfs\.(push)?url|remote\..*\.lfs(push)?url)$"], "read the Git LFS settings");
        let committed = clone.git.at(self.path(), Kind::Internal).args([
            "--git-dir=.",
            "config",
            "--blob",
            &format!("{head}:.lfsconfig"),
        ]);
        let named = match clone.git().args(["config"]).args(keys).ask(what).await? {
            Some(named) => named,
            None => committed.args(keys).ask(what).await?.unwrap_or_default(),
        };
        match named.lines().filter_map(|line| line.split_once(' ')).find(|(_, url)| !is_own(url)) {
            None => Ok(cargo),
            Some((key, _)) => Err(Problem::new(
                format!("a commit adds {} to Git LFS, and `{key}` names a server of its own for that", upload.path),
                "push that commit yourself first",
            )),
        }
    }
}

#[derive(Default)]
pub struct Cargo {
    pub workflows: bool,
    pub uploads: Vec<Upload>,
}

fn entry(commit: &Commit<'_>, path: &Path) -> Option<Oid> {
    commit.tree().and_then(|tree| tree.get_path(path)).ok().map(|entry| entry.id())
}

/// Those that no parent has at that path.
fn new_pointers(objects: &Objects, commit: &Commit<'_>) -> Result<Vec<Upload>, git2::Error> {
    let before = commit.parents().next().map(|parent| parent.tree()).transpose()?;
    let diff = objects.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
    let pointer = |file: git2::DiffFile<'_>| {
        let upload = super::lfs::pointer(objects, file.id(), &text(file.path_bytes()?))?;
        let path = file.path()?;
        commit.parents().all(|parent| entry(&parent, path) != Some(file.id())).then_some(upload)
    };
    Ok(diff.deltas().filter_map(|delta| pointer(delta.new_file())).collect())
}
