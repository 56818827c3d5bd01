//! The engine's own bare copy of a repository. Checkouts borrow its objects, so it is never pruned.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use git2::{ObjectFormat, Repository as Objects, RepositoryInitOptions};
use patchwright_core::redact::redact;
use patchwright_core::{BranchName, CommitId, Digest, Problem, TreeId};
use patchwright_protocol::view::CommitView;

use super::entries::compare;
use super::operator::Repository;
use super::{commit_id, oid, text, tree_id};
use crate::failure::{Context, Result, blocking};
use crate::machine::remove_tree;
use crate::process::Kind;

pub(super) const TAGS: &str = "refs/remotes/operator/tags/";
const BASE: &str = "refs/remotes/operator/base";
/// Larger files are neither settings nor instructions.
const LARGEST_READ: usize = 4 << 20;

pub struct Mirrors {
    directory: PathBuf,
    known: Mutex<HashMap<PathBuf, Mirror>>,
}

type Listing = (git2::Oid, Arc<[String]>);

#[derive(Clone)]
pub struct Mirror {
    path: PathBuf,
    /// Held for a fetch. It remembers whether this engine has made the mirror ready.
    fetching: Arc<tokio::sync::Mutex<bool>>,
    /// Held while the operator's repository is being changed.
    pub writing: Arc<tokio::sync::Mutex<()>>,
    /// The tree that was last surveyed, and its files. The next one mostly has the same.
    listed: Arc<Mutex<Option<Listing>>>,
}

impl Mirrors {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, known: Mutex::default() }
    }

    pub fn of(&self, repository: &Path) -> Mirror {
        let path =
            self.directory.join(format!("{}.git", Digest::of(repository.as_os_str().as_encoded_bytes()).short()));
        let new = || Mirror { path, fetching: Arc::default(), writing: Arc::default(), listed: Arc::default() };
        self.known.lock().expect("not poisoned").entry(repository.into()).or_insert_with(new).clone()
    }
}

impl Mirror {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn objects(&self) -> PathBuf {
        self.path.join("objects")
    }

    /// Git LFS content, laid out as in any repository.
    pub fn lfs_store(&self) -> PathBuf {
        self.path.join("lfs")
    }

    /// Runs libgit2 on the mirror, off the async threads.
    pub async fn with<T: Send + 'static>(
        &self,
        what: &'static str,
        work: impl FnOnce(&Objects) -> Result<T, git2::Error> + Send + 'static,
    ) -> Result<T> {
        let path = self.path.clone();
        blocking(move || super::open(path).and_then(|objects| work(&objects)).or_cannot(what)).await
    }

    /// Takes the turn to fetch.
    pub(super) async fn ready(&self, format: ObjectFormat) -> Result<tokio::sync::MutexGuard<'_, bool>> {
        let mut is_ready = self.fetching.lock().await;
        if !*is_ready || !self.path.exists() {
            let path = self.path.clone();
            blocking(move || make_ready(&path, format).or_cannot("make the repository's mirror")).await?;
            *is_ready = true;
        }
        Ok(is_ready)
    }

    /// Fetches the branch and the tags, and returns the branch's tip, pinned for `owner`, which is a task's id.
    pub async fn fetch(&self, repository: &Repository, branch: &BranchName, owner: &str) -> Result<CommitId> {
        let Some(tip) = repository.tip(branch).await? else {
            let message = format!("{} has no branch {branch} any more", repository.path.display());
            return Err(Problem::new(message, format!("bring it back with `git branch {branch} COMMIT`")));
        };
        let _alone =
            self.ready(if tip.as_str().len() == 64 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 }).await?;
        // A partial clone lacks the content of old commits, and so cannot send them.
        let is_partial = repository.is_partial().await?;
        let only_tip =
            is_partial && self.with("read the mirror", |objects| Ok(objects.find_reference(BASE).is_err())).await?;
        let fetch = |only_tip: bool| {
            let git = repository.git.at(&self.path, Kind::Internal);
            git.args(["--git-dir=.", "-c", "protocol.file.allow=always", "-c", "core.fsync=committed"])
                .args(["-c", "fetch.unpackLimit=1", "fetch", "--quiet", "--no-tags", "--prune", "--no-prune-tags"])
                .args(["--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules"])
                .args(only_tip.then_some("--depth=1"))
                .args([&repository.path])
                .args([format!("+{}:{BASE}", branch.reference())])
                .args((!is_partial).then(|| format!("+refs/tags/*:{TAGS}*")))
                .envs([("GIT_NO_LAZY_FETCH", "1")])
                .run(format!("fetch {branch} from {}", repository.path.display()))
        };
        match fetch(only_tip).await {
            Err(_) if is_partial => {
                let hint = "this is a partial clone; `git fetch --refetch --no-filter` gets what it lacks";
                let explain = |problem: Problem| Problem::new(redact(&problem.message), hint);
                repository.fetch_promised(self, &tip, only_tip).await.map_err(explain)?;
                fetch(false).await.map_err(explain)?
            }
            fetched => fetched?,
        };
        let tip = self.with("read the mirror", |objects| objects.refname_to_id(BASE).map(commit_id)).await?;
        self.pin(owner, &tip).await?;
        Ok(tip)
    }

    /// Keeps a commit on a private ref, which nothing delivers.
    pub async fn pin(&self, owner: &str, commit: &CommitId) -> Result<()> {
        let (name, commit) = (format!("refs/patchwright/{owner}/{commit}"), commit.clone());
        let lock = self.path.join(format!("{name}.lock"));
        self.with("pin a commit", move |objects| {
            // Only this task writes this ref, so a lock on it is a dead engine's.
            let _ = fs::remove_file(lock);
            objects.reference(&name, oid(commit.as_str())?, true, "pin").map(drop)
        })
        .await
    }

    pub async fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        let commit = commit.clone();
        self.with("read a commit", move |objects| Ok(tree_id(objects.find_commit(oid(commit.as_str())?)?.tree_id())))
            .await
    }

    /// The commits in `tip`'s history that `known` lacks, newest first.
    pub async fn commits_between(&self, known: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let (known, tip) = (known.clone(), tip.clone());
        self.with("list commits", move |objects| {
            let mut walk = objects.revwalk()?;
            walk.set_sorting(git2::Sort::TOPOLOGICAL)?;
            walk.push(oid(tip.as_str())?)?;
            walk.hide(oid(known.as_str())?)?;
            walk.map(|id| id.map(commit_id)).collect()
        })
        .await
    }

    pub async fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        Ok(self.commits_between(of, ancestor).await?.is_empty())
    }

    pub async fn describe(&self, commits: Vec<CommitId>) -> Result<Vec<CommitView>> {
        self.with("read commits", move |objects| {
            let describe = |id: CommitId| {
                let commit = objects.find_commit(oid(id.as_str())?)?;
                let signed = ["gpgsig", "gpgsig-sha256"].iter().any(|field| commit.header_field_bytes(*field).is_ok());
                let author = commit.author();
                let author = format!("{} <{}>", text(author.name_bytes()), text(author.email_bytes()));
                Ok(CommitView { id, author, message: text(commit.message_bytes()), signed })
            };
            commits.into_iter().map(describe).collect()
        })
        .await
    }

    /// Of the newest commits that are not merges.
    pub async fn recent_subjects(&self, tip: &CommitId) -> Result<Vec<String>> {
        let tip = tip.clone();
        self.with("read the history", move |objects| {
            let (mut subjects, mut next) = (vec![], Some(objects.find_commit(oid(tip.as_str())?)?));
            while let Some(commit) = next.filter(|_| subjects.len() < 40) {
                subjects.extend(commit.summary_bytes().filter(|_| commit.parent_count() < 2).map(text));
                next = commit.parents().next_back();
            }
            Ok(subjects)
        })
        .await
    }

    /// Gives `look` the files of a commit.
    pub async fn survey<T: Send + 'static>(
        &self,
        commit: &CommitId,
        look: impl FnOnce(&dyn Files) -> T + Send + 'static,
    ) -> Result<T> {
        let (commit, listed) = (commit.clone(), self.listed.clone());
        self.with("read the base commit", move |objects| {
            let tree = objects.find_commit(oid(commit.as_str())?)?.tree()?;
            let last = listed.lock().expect("not poisoned").clone();
            let has_same_files = |(last, _): &Listing| {
                compare(objects, *last, tree.id()).is_ok_and(|all| all.iter().all(|one| one.is_edit))
            };
            let paths = match last.filter(has_same_files) {
                Some((_, paths)) => paths,
                None => list(objects, &tree)?.into(),
            };
            *listed.lock().expect("not poisoned") = Some((tree.id(), paths.clone()));
            Ok(look(&TreeFiles { objects, paths, tree }))
        })
        .await
    }
}

/// The files of one commit.
pub trait Files {
    /// In order.
    fn paths(&self) -> &[String];
    fn bytes(&self, path: &str) -> Option<Vec<u8>>;

    fn has(&self, path: &str) -> bool {
        self.paths().binary_search_by(|known| known.as_str().cmp(path)).is_ok()
    }

    /// Empty if there is no such file.
    fn text(&self, path: &str) -> String {
        text(&self.bytes(path).unwrap_or_default()).trim_start_matches('\u{feff}').to_owned()
    }
}

struct TreeFiles<'a> {
    objects: &'a Objects,
    tree: git2::Tree<'a>,
    paths: Arc<[String]>,
}

impl Files for TreeFiles<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    /// Follows a link that stays inside the commit, as from `CLAUDE.md` to `AGENTS.md`.
    fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        let mut path = PathBuf::from(path);
        for _ in 0..4 {
            let entry = self.tree.get_path(&path).ok()?;
            let blob = self.objects.find_blob(entry.id()).ok()?;
            if entry.filemode() != i32::from(git2::FileMode::Link) {
                return Some(blob.content()[..blob.size().min(LARGEST_READ)].to_vec());
            }
            path.pop();
            for part in text(blob.content()).split('/').filter(|part| *part != ".") {
                if part == ".." {
                    path.pop().then_some(())?
                } else {
                    path.push(Some(part).filter(|part| !part.is_empty())?)
                }
            }
        }
        None
    }
}

/// `Tree::walk` gives up on a directory whose name is not UTF-8.
fn list(objects: &Objects, tree: &git2::Tree<'_>) -> Result<Vec<String>, git2::Error> {
    let (mut open, mut paths) = (vec![(tree.clone(), 0, String::new())], vec![]);
    while let Some((tree, next, prefix)) = open.last_mut() {
        let Some((id, kind, path)) = tree.get(*next).map(|entry| {
            (entry.id(), entry.kind(), [prefix.as_str(), &*String::from_utf8_lossy(entry.name_bytes())].concat())
        }) else {
            open.pop();
            continue;
        };
        *next += 1;
        match kind {
            Some(git2::ObjectType::Tree) => open.push((objects.find_tree(id)?, 0, path + "/")),
            _ => paths.push(path),
        }
    }
    // Git's order is this one already, but for such names.
    paths.sort();
    Ok(paths)
}

/// Makes the mirror whole or not at all, and clears the locks that a dead engine's fetch left.
fn make_ready(path: &Path, format: ObjectFormat) -> Result<(), Box<dyn std::error::Error>> {
    if !path.exists() {
        let unfinished = path.with_extension("new");
        remove_tree(&unfinished)?;
        let mut options = RepositoryInitOptions::new();
        let objects =
            Objects::init_opts(&unfinished, options.bare(true).external_template(false).object_format(format))?;
        let mut config = objects.config()?.open_level(git2::ConfigLevel::Local)?;
        // libgit2 has no newer name for this setting. An object must be durable before an event names it.
        config.set_bool("core.fsyncObjectFiles", true)?;
        config.set_bool("uploadpack.allowAnySHA1InWant", true)?;
        fs::File::open(unfinished.join("config"))?.sync_all()?;
        fs::File::open(unfinished.join("HEAD"))?.sync_all()?;
        fs::rename(unfinished, path)?;
    }
    let mut directories = vec![path.to_owned()];
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory)?.flatten().map(|entry| entry.path()) {
            if entry.extension().is_some_and(|extension| extension == "lock") {
                fs::remove_file(entry)?;
            } else if entry.is_dir() && (entry == path.join("refs") || entry.starts_with(path.join("refs/remotes"))) {
                directories.push(entry);
            }
        }
    }
    Ok(())
}
