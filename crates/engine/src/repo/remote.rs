//! What the mirror does for GitHub: fetching from it, and looking at commits before they go there.

use git2::{Commit, Repository as Objects};
use patchwright_core::id::RepositoryName;
use patchwright_core::{CommitId, Problem};
use patchwright_github::Api;

use super::git::{Git, NO_SETTINGS};
use super::mirror::{Mirror, TAGS};
use super::{commit_id, oid, text};
use crate::failure::Result;
use crate::process::Kind;

const TIP: &str = "refs/remotes/github/tip";
const WORKFLOWS: &str = ".github/workflows";
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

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
            .await?;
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

    /// Returns whether the commits change workflow files. Refuses those that need a Git LFS upload, which is not made.
    pub async fn check_pushable(&self, commits: Vec<CommitId>) -> Result<bool> {
        let look = self.with("read the commits", move |objects| {
            let (mut workflows, mut pointer) = (false, None);
            for id in commits {
                let commit = objects.find_commit(oid(id.as_str())?)?;
                let folder = |commit: &Commit<'_>| {
                    commit.tree().and_then(|tree| tree.get_path(WORKFLOWS.as_ref())).ok().map(|entry| entry.id())
                };
                // A merge changes only what neither side has.
                workflows |= commit.parents().all(|parent| folder(&parent) != folder(&commit));
                pointer = pointer.or(new_pointer(objects, &commit)?);
            }
            Ok((workflows, pointer))
        });
        match look.await? {
            (workflows, None) => Ok(workflows),
            (_, Some(path)) => Err(Problem::new(
                format!("a commit adds {path} to Git LFS, and Patchwright uploads nothing there"),
                "push that commit yourself first",
            )),
        }
    }
}

fn new_pointer(objects: &Objects, commit: &Commit<'_>) -> Result<Option<String>, git2::Error> {
    let Some(parent) = commit.parents().next().filter(|_| commit.parent_count() == 1) else { return Ok(None) };
    let (diff, store) =
        (objects.diff_tree_to_tree(Some(&parent.tree()?), Some(&commit.tree()?), None)?, objects.odb()?);
    let is_pointer = |id| {
        store.read_header(id).is_ok_and(|(size, _)| size < 1024)
            && store.read(id).is_ok_and(|object| object.data().starts_with(LFS_POINTER))
    };
    Ok(diff
        .deltas()
        .map(|delta| delta.new_file())
        .find(|file| is_pointer(file.id()))
        .and_then(|file| file.path_bytes().map(text)))
}
