//! Git LFS. No filter runs for it in a checkout: the engine puts the content in, and makes the pointers.

pub(super) mod files;
mod store;

use git2::{Oid, Repository as Objects};
use patchwright_core::remote::Upload;

use super::mirror::Files;
use super::text;

const LARGEST_POINTER: usize = 1024;

/// Absent if the blob is no pointer, or holds two that conflict.
pub(super) fn pointer(objects: &Objects, blob: Oid, path: &str) -> Option<Upload> {
    let store = objects.odb().ok()?;
    store.read_header(blob).ok().filter(|(size, _)| *size < LARGEST_POINTER)?;
    let content = Some(text(store.read(blob).ok()?.data())).filter(|content| !content.contains("<<<<<<<"))?;
    Upload::of_pointer(path.into(), &content)
}

fn pointer_text(content: &Upload) -> String {
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n", content.oid, content.size)
}

pub fn is_used(files: &dyn Files) -> bool {
    files.paths().iter().any(|path| path.ends_with(".gitattributes") && files.text(path).contains("filter=lfs"))
}
