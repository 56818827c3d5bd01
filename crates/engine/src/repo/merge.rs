//! Merges in memory, in the mirror. No merge driver or hook runs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use git2::{Index, IndexEntry, MergeFileInput, Repository as Objects};
use patchwright_core::{CommitId, TreeId};

use super::mirror::Mirror;
use super::{Objects as Found, oid, text, tree_id};
use crate::failure::Result;

const OURS: &str = "this task";
const STAGE_BITS: u16 = 0x3000;

impl Mirror {
    /// The tree of a merge of `head` into `base`. Absent if they conflict.
    pub async fn merge_commits(&self, base: &CommitId, head: &CommitId) -> Result<Option<TreeId>> {
        let (base, head) = (base.clone(), head.clone());
        self.with("merge", move |objects| {
            let commit = |id: CommitId| objects.find_commit(oid(id.as_str())?);
            let mut merged = objects.merge_commits(&commit(base)?, &commit(head)?, None)?;
            (!merged.has_conflicts()).then(|| merged.write_tree_to(objects).map(tree_id)).transpose()
        })
        .await
    }

    /// Brings what changed from `old` to `new` into `work`. Conflicts are marked in the files, and named.
    pub async fn merge_into_work(
        &self,
        work: &TreeId,
        old: &CommitId,
        new: &CommitId,
        label: String,
    ) -> Result<(TreeId, Vec<String>)> {
        let (work, old, new) = (work.clone(), old.clone(), new.clone());
        self.with("merge the base", move |objects| {
            let tree = |id: CommitId| objects.find_commit(oid(id.as_str())?)?.tree();
            let mut merged =
                objects.merge_trees(&tree(old)?, &objects.find_tree(oid(work.as_str())?)?, &tree(new)?, None)?;
            let conflicts = mark_conflicts(objects, &mut merged, &label)?;
            Ok((tree_id(merged.write_tree_to(objects)?), conflicts))
        })
        .await
    }

    /// Those of `paths` that still hold our conflict markers.
    pub async fn unresolved(&self, tree: &TreeId, paths: Vec<String>) -> Result<Vec<String>> {
        let tree = tree.clone();
        self.with("look for conflict markers", move |objects| {
            let (tree, marker) = (objects.find_tree(oid(tree.as_str())?)?, format!("<<<<<<< {OURS}"));
            let content = |path: &str| tree.get_path(path.as_ref()).and_then(|entry| objects.find_blob(entry.id()));
            Ok(paths
                .into_iter()
                .filter(|path| content(path).is_ok_and(|blob| text(blob.content()).contains(&marker)))
                .collect())
        })
        .await
    }
}

/// Where only one side has a file, or it is binary, that side or the task's is kept.
fn mark_conflicts(objects: &Objects, index: &mut Index, label: &str) -> Found<Vec<String>> {
    let conflicts = index.conflicts()?.collect::<Found<Vec<_>>>()?;
    let (mut paths, mut kept) = (vec![], vec![]);
    for conflict in conflicts {
        let sides = [&conflict.ancestor, &conflict.our, &conflict.their];
        for side in sides.into_iter().flatten() {
            let _ = index.conflict_remove(OsStr::from_bytes(&side.path).as_ref());
        }
        let blobs = sides.map(|side| {
            side.as_ref().and_then(|entry| objects.find_blob(entry.id).ok()).filter(|blob| !blob.is_binary())
        });
        let Some(mut entry) = conflict.our.or(conflict.their) else { continue };
        if let [ancestor, Some(ours), Some(theirs)] = &blobs {
            let mut inputs = [(); 3].map(|()| MergeFileInput::new());
            for (input, content) in inputs.iter_mut().zip([
                ancestor.as_ref().map_or(&[][..], |blob| blob.content()),
                ours.content(),
                theirs.content(),
            ]) {
                input.content(content);
            }
            let mut options = git2::MergeFileOptions::new();
            options.our_label(OURS)?.their_label(label)?;
            entry.id =
                objects.blob(git2::merge_file(&inputs[0], &inputs[1], &inputs[2], Some(&mut options))?.content())?;
        }
        paths.push(text(&entry.path));
        kept.push(IndexEntry { flags: entry.flags & !STAGE_BITS, ..entry });
    }
    kept.iter().try_for_each(|entry| index.add(entry))?;
    Ok(paths)
}
