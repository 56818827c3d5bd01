//! Tells what setup left in the worktree from the agent's work, and finds work that no commit holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use git2::{FileMode, Index, ObjectType, Oid, Repository as Objects, Status, StatusOptions};
use patchwright_core::CommitId;
use serde::{Deserialize, Serialize};

use super::checkout::{Checkout, LITTER};
use super::{Objects as Found, inner, oid, text};
use crate::failure::{Context, Result};

const RECORD: &str = "after-setup.json";
const UNFINISHED: &str = "setting-up";
/// A new directory with more files than this, such as `.venv`, is setup's as a whole.
const MOST_LISTED: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct AfterSetup {
    ignored: BTreeSet<String>,
    /// Tracked files that setup rewrote: the blob before, and after.
    rewritten: BTreeMap<String, (String, String)>,
    /// What setup made or rewrote in submodules, each with its content unless it is gone.
    #[serde(default)]
    in_submodules: BTreeMap<String, Option<String>>,
}

impl AfterSetup {
    pub fn read(objects: &Objects) -> Self {
        serde_json::from_slice(&fs::read(objects.path().join(RECORD)).unwrap_or_default()).unwrap_or_default()
    }

    /// The edits in submodules that are not setup's, each as its submodule and its path.
    pub fn submodule_edits(&self, objects: &Objects) -> Found<Vec<(String, String)>> {
        let mut edits = inner::edits(objects)?;
        edits.retain(|(_, path)| self.in_submodules.get(path) != Some(&content_id(objects, path)));
        Ok(edits)
    }

    /// Takes back setup's edits to tracked files, unless the agent has edited them further.
    pub fn undo(&self, index: &mut Index) -> Found<()> {
        for (path, (before, after)) in &self.rewritten {
            if let Some(entry) = index.get_path(path.as_ref(), 0).filter(|entry| entry.id.to_string() == *after) {
                index.add(&git2::IndexEntry { id: oid(before)?, ..entry })?;
            }
        }
        Ok(())
    }
}

fn content_id(objects: &Objects, path: &str) -> Option<String> {
    let path =
        Some(objects.workdir()?.join(path)).filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_file()))?;
    Oid::hash_file_ext(ObjectType::Blob, path, objects.object_format()).ok().map(|id| id.to_string())
}

fn paths_with(objects: &Objects, wanted: Status, options: &mut StatusOptions) -> Found<Vec<String>> {
    let statuses = objects.statuses(Some(options.exclude_submodules(true)))?;
    Ok(statuses
        .iter()
        .filter(|entry| entry.status().intersects(wanted))
        .map(|entry| text(entry.path_bytes()))
        .collect())
}

fn ignored(objects: &Objects) -> Found<Vec<String>> {
    paths_with(objects, Status::IGNORED, StatusOptions::new().include_ignored(true))
}

/// The directories of submodules that the engine left empty, and that now hold something. Git passes over what is in them.
pub(super) fn filled_submodules(objects: &Objects, index: &Index) -> Vec<String> {
    let links = index.iter().filter(|entry| entry.mode == u32::from(FileMode::Commit)).map(|entry| text(&entry.path));
    let files = objects.workdir().unwrap_or(Path::new(""));
    let placed = inner::placed(objects.path());
    links
        .filter(|path| {
            !placed.contains_key(path)
                && fs::read_dir(files.join(path)).is_ok_and(|mut entries| entries.next().is_some())
        })
        .collect()
}

impl Checkout {
    pub fn begin_setup(&self) -> Result<()> {
        self.replace(UNFINISHED, "")
    }

    pub fn end_setup(&self) {
        let _ = fs::remove_file(self.git_directory().join(UNFINISHED));
    }

    /// After an engine has died during setup.
    pub async fn remember_unfinished_setup(&self) -> Result<()> {
        if self.git_directory().join(UNFINISHED).exists() {
            self.remember_setup().await?;
            self.end_setup();
        }
        Ok(())
    }

    /// Keeps what setup has made or rewritten out of every commit.
    pub async fn remember_setup(&self) -> Result<()> {
        let untracked = self.with("list the worktree's files", |objects| {
            let files = paths_with(
                objects,
                Status::WT_NEW,
                StatusOptions::new().include_untracked(true).recurse_untracked_dirs(true),
            )?;
            let within = |top: String| match files
                .iter()
                .filter(|file| top.ends_with('/') && file.starts_with(&top))
                .cloned()
                .collect::<Vec<_>>()
            {
                listed if (1..=MOST_LISTED).contains(&listed.len()) => listed,
                _ => vec![top],
            };
            Ok(paths_with(objects, Status::WT_NEW, StatusOptions::new().include_untracked(true))?
                .into_iter()
                .flat_map(within)
                .collect::<Vec<_>>())
        });
        let mut exclude =
            text(&fs::read(self.git_directory().join("info/exclude")).or_cannot("read the excluded paths")?);
        for path in untracked.await?.iter().filter(|path| !path.contains('\n')) {
            exclude.push('/');
            exclude.extend(path.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c])));
            exclude.push('\n');
        }
        self.replace("info/exclude", &exclude)?;

        let record = self.with("list the worktree's files", |objects| {
            let (mut record, index) = (AfterSetup::read(objects), objects.index()?);
            record.ignored.extend(ignored(objects)?);
            for (_, path) in inner::edits(objects)? {
                record.in_submodules.insert(path.clone(), content_id(objects, &path));
            }
            for path in paths_with(objects, Status::WT_MODIFIED, &mut StatusOptions::new())? {
                let before = index.get_path(path.as_ref(), 0).map(|entry| entry.id.to_string());
                record.rewritten.extend(before.zip(content_id(objects, &path)).map(|blobs| (path, blobs)));
            }
            Ok(record)
        });
        self.replace(RECORD, &serde_json::to_string(&record.await?).or_cannot("record what setup left")?)
    }

    /// What has appeared since setup and is in no commit, because git ignores it. Known caches do not count.
    pub async fn left_out(&self) -> Result<Vec<String>> {
        let files = self.files.clone();
        self.with("list the worktree's ignored files", move |objects| {
            let record = AfterSetup::read(objects);
            let is_cache = |path: &str| {
                LITTER.lines().any(|name| path.ends_with(name)) || files.join(path).join("CACHEDIR.TAG").exists()
            };
            // libgit2 also lists a directory that is empty, or holds only ignored files.
            let is_empty =
                |path: &str| fs::read_dir(files.join(path)).is_ok_and(|mut entries| entries.next().is_none());
            Ok(ignored(objects)?
                .into_iter()
                .filter(|path| !record.ignored.contains(path) && !is_cache(path) && !is_empty(path))
                .collect())
        })
        .await
    }

    /// What it holds that `commit` does not: changed files, edited submodules, and commits or stashes that the mirror lacks.
    pub async fn unsaved(&self, commit: &CommitId) -> Result<Vec<String>> {
        let (commit, mirror) = (commit.clone(), self.mirror.path().to_owned());
        self.with("look for unsaved work", move |objects| {
            let (tree, record) = (objects.find_commit(oid(commit.as_str())?)?.tree()?, AfterSetup::read(objects));
            let (mut options, mut found) = (git2::DiffOptions::new(), filled_submodules(objects, &objects.index()?));
            options.include_untracked(true).ignore_submodules(true);
            for diff in [
                objects.diff_tree_to_index(Some(&tree), None, Some(&mut options))?,
                objects.diff_index_to_workdir(None, Some(&mut options))?,
            ] {
                found.extend(diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(text)));
            }
            found.retain(|path| {
                record.rewritten.get(path).is_none_or(|(_, after)| content_id(objects, path).as_ref() != Some(after))
            });
            found.extend(record.submodule_edits(objects)?.into_iter().map(|(_, path)| path));
            let mirror = super::open(mirror)?;
            let known = mirror.odb()?;
            let references = objects.references()?.flatten().chain(objects.find_reference("HEAD"));
            found.extend(
                references
                    .filter(|name| name.target().is_some_and(|id| !known.exists(id)))
                    .map(|name| text(name.name_bytes())),
            );
            Ok(found)
        })
        .await
    }
}
