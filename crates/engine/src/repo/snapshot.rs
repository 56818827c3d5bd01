//! Moves content between the agent's worktree and the mirror. Git reads the files from inside a sandbox,
//! with an index of its own; what it made is then checked and copied out.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{FileMode, Index, ObjectType, Odb, Oid, Repository as Objects};
use patchwright_core::argv::Argv;
use patchwright_core::problem::some_of;
use patchwright_core::{CommitId, Problem, TreeId};

use super::checkout::Checkout;
use super::leftovers::{AfterSetup, filled_submodules};
use super::lfs::files::pointers_for;
use super::{inner, oid, text, tree_id};
use crate::failure::{Context, Result};
use crate::machine::remove_tree;

/// One git command for a sandbox to run in the worktree.
pub struct Staged {
    pub argv: Argv,
    pub index: PathBuf,
    pub writable: Vec<PathBuf>,
}

pub fn nested_repository(paths: &str) -> Problem {
    let message = format!("the worktree holds a git repository that the base does not declare as a submodule: {paths}");
    Problem::new(message, "a commit would lose its files; remove it or its .git directory, or steer the agent to")
}

fn edited_submodule(path: &str, files: &[&String]) -> Problem {
    let named = if files.is_empty() { String::new() } else { format!(": {}", some_of(files)) };
    Problem::new(
        format!("the worktree has changes to files in the submodule {path}, and a commit cannot hold them{named}"),
        "undo or move them, or steer the agent to; a submodule needs a task in its own repository",
    )
}

impl Checkout {
    fn stage(&self, arguments: &[&str], writable: PathBuf) -> Result<Staged> {
        let (staging, index) = (self.staging(), self.staging().join("index"));
        // A link, since a copy would be newer than the index, and git would then miss an edit made in the same second.
        let (own, what) = (self.git_directory().join("index"), format!("read the worktree {}", self.files.display()));
        remove_tree(&staging).and_then(|()| fs::create_dir(&staging)).or_cannot(&what)?;
        own.exists().then(|| fs::hard_link(own, &index)).transpose().or_cannot(&what)?;
        let argv = Argv::new("git", self.git_arguments().iter().map(String::as_str).chain(arguments.iter().copied()));
        Ok(Staged { argv, index, writable: vec![staging, writable] })
    }

    /// Follow it with [`Self::staged_tree`].
    pub fn stage_files(&self) -> Result<Staged> {
        self.stage(&["add", "--all"], self.git_directory().join("objects"))
    }

    /// Makes the tracked files those of a tree or commit. Follow it with [`Self::keep_staged`].
    pub fn stage_tree(&self, tree: &str) -> Result<Staged> {
        self.stage(&["read-tree", "--reset", "-u", tree], self.files.clone())
    }

    pub fn keep_staged(&self) -> Result<()> {
        fs::rename(self.staging().join("index"), self.git_directory().join("index"))
            .or_cannot("update the worktree's index")
    }

    /// The staged files as a tree in the mirror.
    pub async fn staged_tree(&self, base: &CommitId) -> Result<TreeId> {
        let (index, mirror, base) = (self.staging().join("index"), self.mirror.path().to_owned(), base.clone());
        let lfs = self.may_use_lfs().then(|| self.mirror.lfs_store());
        let copy = self.with("save the worktree", move |objects| {
            let open = || Index::open_ext(&index, objects.object_format());
            let (mut index, record, placed) = (open()?, AfterSetup::read(objects), inner::placed(objects.path()));
            let is_plain_files =
                |path: &String| objects.workdir().is_some_and(|files| !files.join(path).join(".git").exists());
            if let Some(path) = filled_submodules(objects, &index).into_iter().find(is_plain_files) {
                return Ok(Err(edited_submodule(&path, &[])));
            }
            let edits = record.submodule_edits(objects)?;
            let is_moved = |(path, commit): &(&String, &String)| {
                index
                    .get_path(path.as_ref(), 0)
                    .is_some_and(|link| link.mode == u32::from(FileMode::Commit) && link.id.to_string() != **commit)
            };
            if let Some(path) =
                edits.first().map(|(path, _)| path).or(placed.iter().find(is_moved).map(|(path, _)| path))
            {
                let files: Vec<_> =
                    edits.iter().filter(|(other, file)| other == path && file != path).map(|(_, file)| file).collect();
                return Ok(Err(edited_submodule(path, &files)));
            }
            record.undo(&mut index)?;
            if let Some(store) = lfs {
                // The index that is kept has the pointers too, but not what `undo` took back.
                let (mut kept, pointers) = match pointers_for(objects, &index, &store) {
                    Ok(pointers) => (open()?, pointers),
                    Err(problem) => return Ok(Err(problem)),
                };
                pointers.iter().try_for_each(|entry| index.add(entry).and_then(|()| kept.add(entry)))?;
                (!pointers.is_empty()).then(|| kept.write()).transpose()?;
            }
            let tree = index.write_tree_to(objects)?;
            let base = objects.find_commit(oid(base.as_str())?)?.tree()?;
            let diff = objects.diff_tree_to_tree(Some(&base), Some(&objects.find_tree(tree)?), None)?;
            let nested = diff.deltas().filter(|delta| {
                delta.new_file().mode() == FileMode::Commit && delta.old_file().mode() != FileMode::Commit
            });
            let nested = nested.filter_map(|delta| delta.new_file().path_bytes().map(text));
            let nested: Vec<_> = nested.filter(|path| !placed.contains_key(path)).collect();
            if !nested.is_empty() {
                return Ok(Err(nested_repository(&some_of(&nested))));
            }
            copy_tree(objects, &mirror, tree).map(|()| Ok(tree_id(tree)))
        });
        let tree = copy.await??;
        self.keep_staged()?;
        Ok(tree)
    }
}

/// Each object is hashed as it is read. A tree is written after all that it holds, so one that exists is whole.
pub(super) fn copy_tree(objects: &Objects, mirror: &Path, root: Oid) -> Result<(), git2::Error> {
    let mirror = super::open(mirror)?;
    let (source, target): (Odb<'_>, Odb<'_>) = (objects.odb()?, mirror.odb()?);
    let (mut missing, mut queue) = (vec![], vec![(root, Some(ObjectType::Tree))]);
    while let Some((id, kind)) = queue.pop() {
        if kind != Some(ObjectType::Commit) && !target.exists(id) {
            missing.push(id);
            if kind == Some(ObjectType::Tree) {
                queue.extend(objects.find_tree(id)?.iter().map(|entry| (entry.id(), entry.kind())));
            }
        }
    }
    for id in missing.into_iter().rev() {
        let object = source.read(id)?;
        target.write(object.kind(), object.data())?;
    }
    Ok(())
}
