//! One folder of a commit, seen as if it were the whole repository.

use std::borrow::Cow;

use crate::repo::mirror::Files;

pub struct Folder<'a> {
    pub all: &'a dyn Files,
    /// Empty for the top.
    pub name: &'a str,
    paths: Cow<'a, [String]>,
}

impl<'a> Folder<'a> {
    pub fn new(all: &'a dyn Files, name: &'a str) -> Self {
        let paths = match name {
            "" => Cow::Borrowed(all.paths()),
            _ => all.paths().iter().filter_map(|path| below(name, path)).map(String::from).collect(),
        };
        Self { all, name, paths }
    }
}

impl Files for Folder<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        self.all.bytes(&join(self.name, path))
    }
}

/// `path`, which is relative to `folder`, from the top. It resolves `.` and `..`, and stops at the top.
pub fn join(folder: &str, path: &str) -> String {
    let mut parts = vec![];
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

/// What is left of `path` within `folder`.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// The folder, each one around it, and last the top.
pub fn outwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        (!folder.is_empty()).then(|| folder.rsplit_once('/').map_or("", |(outer, _)| outer))
    })
}

/// A pattern that matches just this path.
pub fn literally(path: &str) -> String {
    path.chars().flat_map(|c| "\\*?[]{}".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
