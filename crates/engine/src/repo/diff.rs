//! Compares two commits, or a commit with the worktree. Diffs are never redacted.

use std::collections::HashMap;
use std::ops::Range;

use git2::{Delta, Diff, DiffFindOptions, DiffOptions, FileMode, Patch, Repository as Objects};
use patchwright_core::CommitId;
use patchwright_protocol::view::{ChangeKind, FileChange, FilePatch, LARGEST_COMPARED, Page};

use super::checkout::Checkout;
use super::mirror::Mirror;
use super::{Objects as Found, oid, text};
use crate::failure::Result;

const PAGE_BYTES: usize = 4 << 20;

fn options() -> DiffOptions {
    let mut options = DiffOptions::new();
    options.max_size(LARGEST_COMPARED.cast_signed()).include_typechange(true).indent_heuristic(true);
    options
}

fn between<'a>(objects: &'a Objects, (from, to): &(CommitId, CommitId)) -> Found<Diff<'a>> {
    let tree = |id: &CommitId| objects.find_commit(oid(id.as_str())?)?.tree();
    objects.diff_tree_to_tree(Some(&tree(from)?), Some(&tree(to)?), Some(&mut options()))
}

fn with_renames(mut diff: Diff<'_>) -> Found<Diff<'_>> {
    diff.find_similar(Some(DiffFindOptions::new().renames(true).for_untracked(true)))?;
    Ok(diff)
}

impl Mirror {
    /// Both names of a renamed file are there.
    pub async fn changed_paths(&self, range: (CommitId, CommitId)) -> Result<Vec<String>> {
        self.with("compare commits", move |objects| {
            Ok(between(objects, &range)?.deltas().filter_map(|delta| delta.new_file().path_bytes().map(text)).collect())
        })
        .await
    }

    pub async fn changed_files(&self, range: (CommitId, CommitId)) -> Result<Vec<FileChange>> {
        self.with("compare commits", move |objects| {
            let diff = with_renames(between(objects, &range)?)?;
            (0..diff.deltas().len()).map(|index| Ok(compare(&diff, index)?.0)).collect()
        })
        .await
    }

    /// For each file, the lines of its new version that a diff shows.
    pub async fn lines_shown(&self, range: (CommitId, CommitId)) -> Result<HashMap<String, Vec<Range<u64>>>> {
        self.with("compare commits", move |objects| {
            let (diff, mut shown) = (with_renames(between(objects, &range)?)?, HashMap::new());
            for index in 0..diff.deltas().len() {
                let (file, Some(patch)) = compare(&diff, index)? else { continue };
                let lines = |hunk| {
                    patch
                        .hunk(hunk)
                        .map(|(hunk, _)| u64::from(hunk.new_start())..u64::from(hunk.new_start() + hunk.new_lines()))
                };
                shown.insert(file.path, (0..patch.num_hunks()).map(lines).collect::<Found<_>>()?);
            }
            Ok(shown)
        })
        .await
    }

    pub async fn patches(&self, range: (CommitId, CommitId), cursor: u64) -> Result<Page<FilePatch>> {
        self.with("compare commits", move |objects| page(&with_renames(between(objects, &range)?)?, cursor)).await
    }
}

impl Checkout {
    pub async fn patches(&self, base: CommitId, cursor: u64) -> Result<Page<FilePatch>> {
        self.with("compare the worktree", move |objects| {
            let (base, mut options) = (objects.find_commit(oid(base.as_str())?)?.tree()?, options());
            options.show_untracked_content(true).recurse_untracked_dirs(true).ignore_submodules(true);
            page(&with_renames(objects.diff_tree_to_workdir_with_index(Some(&base), Some(&mut options))?)?, cursor)
        })
        .await
    }
}

fn page(diff: &Diff<'_>, cursor: u64) -> Found<Page<FilePatch>> {
    let (mut items, mut bytes) = (vec![], 0);
    for index in cursor as usize..diff.deltas().len() {
        if bytes > PAGE_BYTES {
            return Ok(Page { items, next: Some(index as u64) });
        }
        let (file, patch) = compare(diff, index)?;
        let patch = patch.map(|mut patch| patch.to_buf()).transpose()?.map(|buffer| text(&buffer)).unwrap_or_default();
        bytes += patch.len();
        items.push(FilePatch { file, patch });
    }
    Ok(Page { items, next: None })
}

fn compare<'a>(diff: &Diff<'a>, index: usize) -> Found<(FileChange, Option<Patch<'a>>)> {
    // Only making the patch finds out whether the file is binary.
    let patch = Patch::from_diff(diff, index)?;
    let delta = diff.get_delta(index).expect("an index below the count");
    let (old, new) = (delta.old_file(), delta.new_file());
    let kind = match delta.status() {
        Delta::Added | Delta::Untracked => ChangeKind::Added,
        Delta::Deleted => ChangeKind::Deleted,
        Delta::Renamed => ChangeKind::Renamed,
        _ => ChangeKind::Modified,
    };
    let remark = match (old.mode(), new.mode()) {
        (_, FileMode::Link) => Some("symbolic link"),
        (_, FileMode::Commit) => Some("submodule"),
        (before, FileMode::BlobExecutable) if before != FileMode::BlobExecutable => Some("now executable"),
        (FileMode::BlobExecutable, FileMode::Blob) => Some("no longer executable"),
        _ => None,
    };
    let lines = patch.as_ref().filter(|_| !delta.flags().is_binary()).map(Patch::line_stats).transpose()?;
    let file = FileChange {
        path: new.path_bytes().map(text).unwrap_or_default(),
        kind,
        renamed_from: old.path_bytes().filter(|_| kind == ChangeKind::Renamed).map(text),
        lines: lines.map(|(_, added, removed)| (added, removed)),
        remark: remark.map(String::from),
        bytes: old.size().max(new.size()),
    };
    Ok((file, patch))
}
