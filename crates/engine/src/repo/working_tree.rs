//! The operator's uncommitted work: copying it for a task, and finding it again when that task is merged.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{FileMode, Oid, Signature, Tree};
use patchwright_core::problem::some_of;
use patchwright_core::{BranchName, CommitId, Problem, TreeId};

use super::checkout::LITTER;
use super::mirror::Mirror;
use super::operator::Repository;
use super::snapshot::copy_tree;
use super::{commit_id, oid, text, tree_id};
use crate::failure::{Context, Result, cannot};

/// It pins the copies, which are made before their tasks have ids.
const OWNER: &str = "working-tree";

/// What a checkout holds now. Its objects are not in the mirror, which agents can read.
struct Present {
    staged: TreeId,
    files: TreeId,
    /// Untracked repositories, which no tree can hold.
    nested: Vec<String>,
    scratch: tempfile::TempDir,
}

impl Present {
    fn lend_to(&self, objects: &git2::Repository) -> Result<(), git2::Error> {
        objects.odb()?.add_disk_alternate(&self.scratch.path().join("objects").to_string_lossy())
    }
}

/// The files that a merge changes, and whose uncommitted state the task has a copy of.
#[derive(Default)]
pub(super) struct Carried {
    /// For `update-index -z --index-info`.
    pub entries: String,
    pub written: Vec<String>,
    pub removed: Vec<String>,
}

pub(super) fn in_the_way(checkout: &Path, files: &[impl AsRef<str>]) -> Problem {
    let files: Vec<_> = files.iter().map(AsRef::as_ref).collect();
    let message = format!("your uncommitted files in {} are in the way: {}", checkout.display(), some_of(&files));
    Problem::new(message, "they are untouched; commit, stash or move them")
}

impl Repository {
    /// A copy of the working tree would give the agent these files, which are only for the checks.
    pub async fn refuse_unignored(&self, private: &[String]) -> Result<()> {
        if private.is_empty() {
            return Ok(());
        }
        let status = self.git().args([
            "--literal-pathspecs",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--",
        ]);
        let status = status.args(private).run(self.reading()).await?;
        let new: Vec<_> = status
            .split_terminator('\0')
            .filter_map(|entry| entry.split_at_checked(3))
            .filter(|(state, _)| state.contains(['?', 'A']))
            .map(|(_, path)| path)
            .collect();
        let message = format!("config.toml lists files under `copy` that git does not ignore: {}", some_of(&new));
        if new.is_empty() {
            Ok(())
        } else {
            Err(Problem::new(message, "add them to .gitignore or .git/info/exclude, and unstage them"))
        }
    }

    /// A private commit on the branch's tip, whose second parent holds what is staged. Absent if all is committed.
    pub async fn copy_working_tree(&self, mirror: &Mirror, branch: &BranchName) -> Result<Option<CommitId>> {
        let head = self.git().args(["rev-parse", "HEAD"]).run(self.reading()).await?;
        let tip = mirror.fetch(self, branch, OWNER).await?;
        if head != tip.as_str() {
            let message = format!("your uncommitted work is not on {branch}, where the task would start");
            return Err(Problem::new(message, format!("`git switch {branch}` first, or leave out an option")));
        }
        let (present, target) = (self.present(mirror).await?, mirror.path().to_owned());
        if !present.nested.is_empty() {
            let message =
                format!("your checkout holds a repository that is not a submodule: {}", some_of(&present.nested));
            return Err(Problem::new(message, "add it to .gitignore or .git/info/exclude, or make it a submodule"));
        }
        let copy = mirror.with("copy your uncommitted work", move |objects| {
            let Present { staged, files, .. } = &present;
            present.lend_to(objects)?;
            [staged, files].iter().try_for_each(|tree| copy_tree(objects, &target, oid(tree.as_str())?))?;
            let (tip, author) = (objects.find_commit(oid(tip.as_str())?)?, Signature::now("Patchwright", "none")?);
            let commit = |message, tree: &TreeId, parents: &[_]| {
                objects.commit(None, &author, &author, message, &objects.find_tree(oid(tree.as_str())?)?, parents)
            };
            if *files == tree_id(tip.tree_id()) {
                return Ok(None);
            }
            let staged = objects.find_commit(commit("Staged work", staged, &[&tip])?)?;
            commit("Uncommitted work", files, &[&tip, &staged]).map(commit_id).map(Some)
        });
        let Some(copy) = copy.await? else { return Ok(None) };
        mirror.pin(OWNER, &copy).await.map(|()| Some(copy))
    }

    /// Git works on a copy of the index, and stores what it reads outside the checkout.
    async fn present(&self, mirror: &Mirror) -> Result<Present> {
        let what = format!("read the uncommitted work in {}", self.path.display());
        let scratch = tempfile::tempdir_in(mirror.path()).or_cannot(&what)?;
        let (index, store) = (scratch.path().join("index"), scratch.path().join("objects"));
        let (own_index, own_store) = tokio::try_join!(self.git_path("index"), self.git_path("objects"))?;
        let lay_out = || {
            fs::create_dir_all(store.join("info"))?;
            fs::write(store.join("info/alternates"), own_store.as_os_str().as_encoded_bytes())?;
            // Git distrusts what it knows of a file that is as new as the index, so the copy must be no newer.
            let written = own_index.metadata()?.modified()?;
            fs::copy(&own_index, &index)?;
            fs::File::open(&index)?.set_modified(written)
        };
        lay_out().or_cannot(&what)?;
        let lfs = format!("lfs.storage={}", mirror.lfs_store().display());
        let git = || {
            let places = [("GIT_INDEX_FILE", &index), ("GIT_OBJECT_DIRECTORY", &store)];
            self.git().envs(places).args(["-c", "core.splitIndex=false", "-c", &lfs])
        };
        if !git().args(["ls-files", "--unmerged"]).run(&what).await?.is_empty() {
            return Err(Problem::new(
                format!("{} has unresolved conflicts", self.path.display()),
                "resolve them first",
            ));
        }
        let staged: TreeId = git().args(["write-tree", "--missing-ok"]).run(&what).await?.try_into()?;
        let litter = LITTER.lines().map(|name| format!("--exclude={name}"));
        let untracked =
            git().args(["ls-files", "-z", "--others", "--exclude-standard"]).args(litter).run(&what).await?;
        let (nested, new): (Vec<_>, Vec<_>) = untracked.split_terminator('\0').partition(|path| path.ends_with('/'));
        let update = git().args(["add", "--update"]);
        let add = git().args(["update-index", "--add", "--replace", "-z", "--stdin"]).input(new.join("\0"));
        for step in [update, add] {
            let output = step.output().await?;
            // Unless a filter is `required`, git carries on without it.
            if output.code != Some(0) || output.stderr.contains("external filter") {
                return Err(cannot(what, output.stderr));
            }
        }
        let files: TreeId = git().args(["write-tree", "--missing-ok"]).run(&what).await?.try_into()?;

        Ok(Present { staged, files, nested: nested.into_iter().map(String::from).collect(), scratch })
    }

    async fn git_path(&self, name: &str) -> Result<PathBuf> {
        Ok(self.path.join(self.git().args(["rev-parse", "--git-path", name]).run(self.reading()).await?))
    }

    /// Refuses if anything else is in the merge's way, so that the operator's files change only if it can follow.
    pub(super) async fn carried(&self, mirror: &Mirror, copy: &CommitId, merge: [&CommitId; 2]) -> Result<Carried> {
        let (present, checkout) = (self.present(mirror).await?, self.path.clone());
        let (copy, [from, to]) = (copy.clone(), merge.map(CommitId::clone));
        let sort = mirror.with("compare your uncommitted work", move |objects| {
            present.lend_to(objects)?;
            let commit = |id: &CommitId| objects.find_commit(oid(id.as_str())?);
            let tree = |id: &TreeId| objects.find_tree(oid(id.as_str())?);
            let (from, to, copy) = (commit(&from)?.tree()?, commit(&to)?.tree()?, commit(&copy)?);
            let (copied, copied_staged) = (copy.tree()?, copy.parent(1)?.tree()?);
            let (files, staged) = (tree(&present.files)?, tree(&present.staged)?);
            let diff = objects.diff_tree_to_tree(Some(&from), Some(&to), None)?;
            let mut paths: Vec<_> = diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(text)).collect();
            paths.dedup();

            let (mut carried, mut blocking) = (Carried::default(), vec![]);
            for path in paths {
                let is_among =
                    |tree, others: &[&Tree<'_>]| others.iter().any(|it| file(it, &path) == file(tree, &path));
                let is_ignored = file(&files, &path).is_none()
                    && checkout.join(&path).symlink_metadata().is_ok_and(|found| !found.is_dir());
                // The result is there already if an earlier try was cut short.
                let is_kept = is_among(&files, &[&from, &copied, &to])
                    && is_among(&staged, &[&from, &copied, &copied_staged, &to]);
                if is_ignored || !is_kept {
                    blocking.push(path);
                } else if !is_among(&files, &[&from]) || !is_among(&staged, &[&from]) {
                    let (mode, id) = file(&to, &path).unwrap_or((0, to.id()));
                    carried.entries += &format!("{mode:o} {id}\t{path}\0");
                    match mode {
                        0 => carried.removed.push(path),
                        _ if mode == i32::from(FileMode::Commit) => {}
                        _ => carried.written.push(path),
                    }
                }
            }
            // Writing a file replaces a directory of that name, with all that is in it.
            blocking.extend(carried.written.iter().filter(|path| is_directory(&checkout.join(path))).cloned());
            Ok(if blocking.is_empty() { Ok(carried) } else { Err(in_the_way(&checkout, &blocking)) })
        });
        sort.await?
    }
}

fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Its mode and content.
fn file(tree: &Tree<'_>, path: &str) -> Option<(i32, Oid)> {
    let entry = tree.get_path(path.as_ref()).ok().filter(|entry| entry.filemode() != i32::from(FileMode::Tree))?;
    Some((entry.filemode(), entry.id()))
}

impl Mirror {
    /// The commit that a copy of uncommitted work was made on.
    pub async fn copied_on(&self, copy: &CommitId) -> Result<CommitId> {
        let copy = copy.clone();
        self.with("read a commit", move |objects| objects.find_commit(oid(copy.as_str())?)?.parent_id(0).map(commit_id))
            .await
    }
}
