//! A tree as a flat list of files, and new trees and commits made from others, which are never delivered as they are.

use std::collections::BTreeMap;

use git2::{FileMode, Index, IndexEntry, Oid, Repository as Objects, Signature, Time};
use patchwright_core::{CommitId, TreeId};

use super::mirror::Mirror;
use super::{Objects as Found, commit_id, oid, text, tree_id};
use crate::failure::Result;

pub struct Entry {
    pub path: String,
    pub id: Oid,
    pub is_submodule: bool,
}

pub struct Entries<'a> {
    objects: &'a Objects,
    pub tree: TreeId,
    pub all: Vec<Entry>,
}

impl Entries<'_> {
    pub fn text(&self, entry: &Entry) -> String {
        let content = self.objects.find_blob(entry.id).map(|blob| text(blob.content()));
        content.unwrap_or_default().trim_start_matches('\u{feff}').into()
    }
}

pub struct Difference {
    pub path: String,
    /// Both trees have a file there.
    pub is_edit: bool,
}

/// Unlike libgit2's diff, it does not open a directory that both have alike.
pub(super) fn compare(objects: &Objects, one: Oid, other: Oid) -> Found<Vec<Difference>> {
    let (mut open, mut found) = (vec![(String::new(), [Some(one), Some(other)])], vec![]);
    while let Some((prefix, trees)) = open.pop() {
        let mut named = BTreeMap::<_, [Option<(Oid, i32)>; 2]>::new();
        for (side, tree) in trees.into_iter().enumerate().filter_map(|(side, tree)| Some((side, tree?))) {
            for entry in &objects.find_tree(tree)? {
                let key = (entry.name_bytes().to_owned(), entry.kind() == Some(git2::ObjectType::Tree));
                named.entry(key).or_default()[side] = Some((entry.id(), entry.filemode()));
            }
        }
        for ((name, is_tree), sides) in named.into_iter().filter(|(_, [one, other])| one != other) {
            let path = format!("{prefix}{}", text(&name));
            match is_tree {
                true => open.push((path + "/", sides.map(|side| Some(side?.0)))),
                false => found.push(Difference { path, is_edit: sides.iter().all(Option::is_some) }),
            }
        }
    }
    Ok(found)
}

fn flatten(objects: &Objects, tree: &TreeId) -> Found<Index> {
    let mut index = Index::new_ext(objects.object_format())?;
    index.read_tree(&objects.find_tree(oid(tree.as_str())?)?)?;
    Ok(index)
}

impl Mirror {
    pub async fn entries<T: Send + 'static>(
        &self,
        tree: &TreeId,
        look: impl FnOnce(&Entries<'_>) -> T + Send + 'static,
    ) -> Result<T> {
        let tree = tree.clone();
        self.with("read a commit", move |objects| {
            let entry = |IndexEntry { path, id, mode, .. }| Entry {
                path: text(&path),
                id,
                is_submodule: mode == u32::from(FileMode::Commit),
            };
            let all = flatten(objects, &tree)?.iter().map(entry).collect();
            Ok(look(&Entries { objects, tree, all }))
        })
        .await
    }

    /// The paths at which two trees differ.
    pub async fn differences(&self, one: &TreeId, other: &TreeId) -> Result<Vec<String>> {
        let trees = [one.clone(), other.clone()];
        self.with("compare trees", move |objects| {
            let [one, other] = trees.map(|tree| oid(tree.as_str()));
            Ok(compare(objects, one?, other?)?.into_iter().map(|difference| difference.path).collect())
        })
        .await
    }

    /// The files that differ between two commits.
    pub async fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Difference>> {
        let commits = [from.clone(), to.clone()];
        self.with("compare commits", move |objects| {
            let [from, to] = commits.map(|commit| Found::Ok(objects.find_commit(oid(commit.as_str())?)?.tree_id()));
            compare(objects, from?, to?)
        })
        .await
    }

    /// `onto`, with these files as `from` has them or lacks them. One that comes with a text gets that instead.
    pub async fn graft(&self, onto: &TreeId, from: &TreeId, files: Vec<(String, Option<String>)>) -> Result<TreeId> {
        let (onto, from) = (onto.clone(), from.clone());
        self.with("combine trees", move |objects| {
            let (mut index, from) = (flatten(objects, &onto)?, flatten(objects, &from)?);
            for (path, content) in files {
                match (from.get_path(path.as_ref(), 0), content) {
                    (Some(entry), None) => index.add(&entry)?,
                    (Some(entry), Some(text)) => {
                        index.add(&IndexEntry { id: objects.blob(text.as_bytes())?, ..entry })?
                    }
                    (None, _) => index.remove_path(path.as_ref())?,
                }
            }
            index.write_tree_to(objects).map(tree_id)
        })
        .await
    }

    /// A commit to check out for a trial.
    pub async fn scratch_commit(&self, tree: &TreeId, parent: &CommitId) -> Result<CommitId> {
        let (tree, parent) = (tree.clone(), parent.clone());
        self.with("make a commit", move |objects| {
            let (tree, parent) = (objects.find_tree(oid(tree.as_str())?)?, objects.find_commit(oid(parent.as_str())?)?);
            let nobody =
                Signature::new("Patchwright", "patchwright@localhost", &Time::new(parent.time().seconds(), 0))?;
            objects.commit(None, &nobody, &nobody, "Add the change's tests", &tree, &[&parent]).map(commit_id)
        })
        .await
    }
}
