//! Reads changed files as they were and as they are, one at a time, for whoever wants to look at their content.

use git2::{Delta, DiffFindOptions, Oid, Repository as Objects, Tree};
use patchwright_core::CommitId;

use super::mirror::Mirror;
use super::{Objects as Found, oid, text};
use crate::failure::Result;

/// A larger file is treated like a binary one.
const LARGEST_TEXT: usize = 16 << 20;

#[derive(Default)]
pub struct Versions {
    pub path: String,
    /// Another one if it was renamed.
    pub old_path: String,
    /// Both are empty where the file is absent or binary.
    pub before: String,
    pub after: String,
    pub is_deleted: bool,
    /// Of a new version that is binary.
    pub binary_size: Option<usize>,
}

/// The text, or else the size.
fn content(objects: &Objects, id: Oid) -> Found<Result<String, usize>> {
    Ok(match objects.odb()?.read_header(id) {
        Ok((size, _)) if size > LARGEST_TEXT => Err(size),
        Ok((size, git2::ObjectType::Blob)) => {
            Some(objects.find_blob(id)?).filter(|blob| !blob.is_binary()).map(|blob| text(blob.content())).ok_or(size)
        }
        // Absent, or a submodule's commit.
        _ => Ok(String::new()),
    })
}

fn each(objects: &Objects, old: Option<&Tree<'_>>, new: &Tree<'_>, mut look: impl FnMut(Versions)) -> Found<()> {
    let mut diff = objects.diff_tree_to_tree(old, Some(new), None)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
    for delta in diff.deltas() {
        let (before, after) = (content(objects, delta.old_file().id())?, content(objects, delta.new_file().id())?);
        look(Versions {
            path: delta.new_file().path_bytes().map(text).unwrap_or_default(),
            old_path: delta.old_file().path_bytes().map(text).unwrap_or_default(),
            binary_size: after.as_ref().err().copied().filter(|_| delta.old_file().id() != delta.new_file().id()),
            before: before.unwrap_or_default(),
            after: after.unwrap_or_default(),
            is_deleted: delta.status() == Delta::Deleted,
        });
    }
    Ok(())
}

impl Mirror {
    /// Folds over the files that differ between two commits. A renamed file is one file.
    pub async fn fold_versions<T: Send + 'static>(
        &self,
        (from, to): (CommitId, CommitId),
        mut state: T,
        add: fn(&mut T, &Versions),
    ) -> Result<T> {
        self.with("compare commits", move |objects| {
            let tree = |id: &CommitId| objects.find_commit(oid(id.as_str())?)?.tree();
            each(objects, Some(&tree(&from)?), &tree(&to)?, |file| add(&mut state, &file)).map(|()| state)
        })
        .await
    }

    /// Folds over what each commit itself changes. For a merge, `before` holds the file of every parent.
    pub async fn fold_commits<T: Send + 'static>(
        &self,
        commits: Vec<CommitId>,
        mut state: T,
        add: fn(&mut T, &CommitId, &Versions),
    ) -> Result<T> {
        self.with("read the commits", move |objects| {
            for id in commits {
                let commit = objects.find_commit(oid(id.as_str())?)?;
                let parents = commit.parents().map(|parent| parent.tree()).collect::<Found<Vec<_>>>()?;
                each(objects, parents.first(), &commit.tree()?, |mut file| {
                    let others = parents.iter().skip(1).filter_map(|tree| tree.get_path(file.path.as_ref()).ok());
                    let others: Vec<_> = others.filter_map(|entry| content(objects, entry.id()).ok()?.ok()).collect();
                    if !others.contains(&file.after) {
                        others.iter().for_each(|other| file.before.extend(["\n", other]));
                        add(&mut state, &id, &file);
                    }
                })?;
            }
            Ok(state)
        })
        .await
    }
}
