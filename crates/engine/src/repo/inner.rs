//! The submodules in a checkout. Each has a git directory within the checkout's, which no sandbox can write.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{DiffOptions, ObjectType, Repository as Objects, Tree};
use patchwright_core::Digest;

use super::checkout::{Checkout, LITTER, Purpose};
use super::git::{Git, Invocation, NO_SETTINGS};
use super::submodules::{Source, Supply};
use super::{Objects as Found, oid, text};
use crate::failure::{Context, Result, blocking, cannot};
use crate::machine::remove_tree;
use crate::process::Kind;
use crate::survey::folder::{below, join};

const RECORD: &str = "submodules.json";

/// The commit of each submodule that the engine has put into a checkout, by its path from the top.
pub(super) type Placed = BTreeMap<String, String>;

pub(super) fn placed(git_directory: &Path) -> Placed {
    serde_json::from_slice(&fs::read(git_directory.join(RECORD)).unwrap_or_default()).unwrap_or_default()
}

/// Absent if the way there leads through a link, which could lead out of the checkout.
pub fn within(files: &Path, path: &str) -> Option<PathBuf> {
    path.split('/').filter(|name| !name.is_empty()).try_fold(files.to_owned(), |place, name| {
        Some(place.join(name)).filter(|place| name != ".." && !place.is_symlink())
    })
}

/// The files of a checkout or of one of its submodules, with their git directory.
#[derive(Clone)]
pub(super) struct Part {
    pub git_directory: PathBuf,
    pub files: PathBuf,
}

impl Part {
    pub fn of(git_directory: &Path, files: &Path, path: &str) -> Option<Self> {
        let own = if path.is_empty() { PathBuf::new() } else { Path::new("modules").join(Digest::of(path).short()) };
        Some(Self { git_directory: git_directory.join(own), files: within(files, path)? })
    }

    pub fn open(&self) -> Found<Objects> {
        let mut objects = super::open(&self.git_directory)?;
        objects.set_workdir(&self.files, false).map(|()| objects)
    }

    /// For commands that start no filter.
    pub fn git<'a>(&self, git: &'a Git) -> Invocation<'a> {
        let git = git.at(&self.files, Kind::Internal).envs(NO_SETTINGS);
        git.args(["--work-tree=.", "--git-dir"]).args([&self.git_directory])
    }

    /// The paths in which it differs from `commit`. An empty one stands for commits or stashes.
    fn changes(&self, commit: &str, with_untracked: bool) -> Found<Vec<String>> {
        let (objects, commit) = (self.open()?, oid(commit)?);
        let (tree, mut options) = (objects.find_commit(commit)?.tree()?, DiffOptions::new());
        options.include_untracked(with_untracked).recurse_untracked_dirs(true).ignore_submodules(true);
        let diff = objects.diff_tree_to_workdir_with_index(Some(&tree), Some(&mut options))?;
        let has_moved = objects.refname_to_id("HEAD")? != commit || objects.references()?.next().is_some();
        let paths = diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(text));
        Ok(paths.chain(has_moved.then(String::new)).collect())
    }

    /// The `.git` file holds a relative path, so that the checkout can be moved.
    fn lay_out(&self, checkout: &Checkout, source: &Source) -> std::io::Result<()> {
        let (git, own) = (&self.git_directory, self.files.join(".git"));
        for directory in [&git.join("objects/info"), &git.join("refs"), &git.join("info"), &self.files] {
            fs::create_dir_all(directory)?;
        }
        let _ = fs::remove_file(git.join("index.lock"));
        let sha256 = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
        fs::write(
            git.join("config"),
            format!("[core]\nbare = false\n{}", if source.content.len() == 64 { sha256 } else { "" }),
        )?;
        fs::write(git.join("objects/info/alternates"), checkout.mirror.objects().as_os_str().as_bytes())?;
        fs::write(git.join("info/exclude"), LITTER)?;
        fs::write(git.join("HEAD"), format!("{}\n", source.content))?;
        // Git needs no more than the commit itself, and the mirror may lack its history.
        fs::write(git.join("shallow"), format!("{}\n", source.content))?;
        let root = checkout.files.parent().expect("the files are within the checkout's root");
        let up = PathBuf::from("../".repeat(source.path.split('/').count() + 1));
        remove(&own)?;
        fs::write(own, format!("gitdir: {}\n", up.join(git.strip_prefix(root).unwrap_or(git)).display()))
    }
}

/// What has been changed or added in the placed submodules, as a submodule and a path from the top.
pub(super) fn edits(objects: &Objects) -> Found<Vec<(String, String)>> {
    let (files, mut found) = (objects.workdir().unwrap_or(Path::new("")), vec![]);
    for (path, commit) in placed(objects.path()) {
        // Removing a whole submodule is a change that a commit can hold.
        let Some(part) = Part::of(objects.path(), files, &path).filter(|part| part.files.is_dir()) else { continue };
        found.extend(part.changes(&commit, true)?.iter().map(|inner| (path.clone(), join(&path, inner))));
    }
    Ok(found)
}

impl Checkout {
    pub(super) fn part(&self, path: &str) -> Result<Part> {
        let linked = || cannot(format!("check out the submodule {path}"), "a link is in its place");
        Part::of(&self.git_directory(), &self.files, path).ok_or_else(linked)
    }

    pub fn has_submodules(&self) -> bool {
        self.git_directory().join(RECORD).exists()
    }

    /// Makes these its submodules, whatever it had before.
    pub async fn place_submodules(&self, supply: &Supply, sources: &[Source]) -> Result<()> {
        let wanted: Placed = sources.iter().map(|source| (source.path.clone(), source.content.clone())).collect();
        let record = |placed: &Placed| self.replace(RECORD, &serde_json::json!(placed).to_string());
        let before = placed(&self.git_directory());
        // Until all is done, it names every place that may hold something.
        record(&wanted.clone().into_iter().chain(before.clone()).collect())?;

        for source in sources {
            let (part, what) = (self.part(&source.path)?, format!("check out the submodule {}", source.path));
            let (this, own, place, was) =
                (self.clone(), source.clone(), part.clone(), before.get(&source.path).cloned());
            let look = move || {
                place.lay_out(&this, &own).or_cannot(format!("check out the submodule {}", own.path))?;
                // The agent's worktree keeps what setup has rewritten, and shows what the agent has.
                let keeps_edits =
                    this.purpose == Purpose::Work && fs::read_dir(&place.files).is_ok_and(|all| all.count() > 1);
                Ok(was.as_ref() == Some(&own.content)
                    && place.git_directory.join("index").exists()
                    && (keeps_edits || place.changes(&own.content, false).is_ok_and(|paths| paths.is_empty())))
            };
            if !blocking(look).await? {
                let git = part.git(&supply.repository.git);
                git.args(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", &source.content])
                    .run(&what)
                    .await?;
                // What was built from another commit must not reach the checks.
                if self.purpose != Purpose::Work && before.get(&source.path).is_some_and(|was| *was != source.content) {
                    part.git(&supply.repository.git).args(["clean", "-qfdx"]).run(what).await?;
                }
            }
        }

        let (git, files, top, now) =
            (self.git_directory(), self.files.clone(), supply.top.content.clone(), wanted.clone());
        let clear = self.mirror.with("remove a submodule", move |objects| {
            for path in before.keys().filter(|path| !now.contains_key(*path)) {
                let Some(part) = Part::of(&git, &files, path) else { continue };
                let holder = now.iter().rev().find_map(|(outer, commit)| Some((commit, below(outer, path)?)));
                let (content, inner) = holder.unwrap_or((&top, path));
                let entry = objects.find_object(oid(content)?, None)?.peel_to_tree()?.get_path(inner.as_ref()).ok();
                let cleared = match entry.as_ref().map(|entry| (entry.kind(), entry.id())) {
                    Some((Some(ObjectType::Blob), _)) => Ok(()),
                    Some((Some(ObjectType::Tree), id)) => prune(objects, &part.files, &objects.find_tree(id)?),
                    Some(_) => remove(&part.files).and_then(|()| fs::create_dir_all(&part.files)),
                    None => remove(&part.files),
                };
                cleared
                    .and_then(|()| remove(&part.git_directory))
                    .map_err(|error| git2::Error::from_str(&error.to_string()))?;
            }
            Ok(())
        });
        clear.await?;
        match wanted.is_empty() {
            true => fs::remove_file(self.git_directory().join(RECORD)).or_cannot("update a checkout"),
            false => record(&wanted),
        }
    }
}

/// Follows no link.
fn remove(path: &Path) -> std::io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => remove_tree(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Removes what `tree` lacks from a directory that was a submodule and now has plain files.
fn prune(objects: &Objects, directory: &Path, tree: &Tree<'_>) -> std::io::Result<()> {
    for found in fs::read_dir(directory)?.flatten() {
        match tree.get_name_bytes(found.file_name().as_bytes()).map(|entry| objects.find_tree(entry.id())) {
            None => remove(&found.path())?,
            Some(Ok(inner)) if found.file_type()?.is_dir() => prune(objects, &found.path(), &inner)?,
            Some(_) => {}
        }
    }
    Ok(())
}
