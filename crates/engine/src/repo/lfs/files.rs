//! Git LFS files in a checkout. The index holds the pointer with the real file's size and dates, as it does after
//! Git LFS's own filter, so git takes the file for unchanged until it is touched.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use git2::{AttrCheckFlags, FileMode, Index, IndexEntry, IndexTime, Repository as Objects};
use patchwright_core::remote::Upload;

use super::store::{digest, keep};
use super::{LARGEST_POINTER, pointer, pointer_text};
use crate::failure::{Context, Result, blocking};
use crate::repo::checkout::{Checkout, Purpose};
use crate::repo::inner::{Part, within};
use crate::repo::submodules::{Source, Supply};
use crate::repo::text;

fn is_file(entry: &IndexEntry) -> bool {
    [FileMode::Blob, FileMode::BlobExecutable].map(u32::from).contains(&entry.mode)
}

fn with_dates(entry: IndexEntry, file: &Metadata) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(file.ctime() as i32, file.ctime_nsec() as u32),
        mtime: IndexTime::new(file.mtime() as i32, file.mtime_nsec() as u32),
        dev: file.dev() as u32,
        ino: file.ino() as u32,
        uid: file.uid(),
        gid: file.gid(),
        file_size: file.len() as u32,
        ..entry
    }
}

fn holds_pointer(path: &Path, file: &Metadata) -> bool {
    file.len() < LARGEST_POINTER as u64
        && fs::read(path).is_ok_and(|content| Upload::of_pointer(String::new(), &text(&content)).is_some())
}

impl Checkout {
    /// Reads no more than two files. Attributes further down are found when a task is assessed.
    pub fn may_use_lfs(&self) -> bool {
        let names_it = |path: &Path| {
            path.symlink_metadata().is_ok_and(|file| file.is_file())
                && fs::read(path).is_ok_and(|content| text(&content).contains("filter=lfs"))
        };
        self.mirror.lfs_store().exists()
            || [self.files.join(".gitattributes"), self.git_directory().join("info/attributes")]
                .iter()
                .any(|path| names_it(path))
    }

    /// Replaces the pointers in the repository's own files, or in a submodule's. Reading needs nothing fetched.
    pub async fn place_lfs(&self, supply: &Supply, source: &Source) -> Result<()> {
        let (part, what) = (self.part(&source.path)?, "put the Git LFS files in");
        let listed = part.git(&supply.repository.git).args(["ls-files", "-z", ":(attr:filter=lfs)"]).run(what).await?;
        let place = part.clone();
        let wanted = blocking(move || stale(&place, &listed).or_cannot(what)).await?;
        if wanted.is_empty() {
            return Ok(());
        }
        supply.obtain_lfs(source, wanted.clone(), self.purpose != Purpose::Read).await?;
        let (store, keeps_edits) = (self.mirror.lfs_store(), self.purpose == Purpose::Work);
        blocking(move || {
            let mut index = part.open().and_then(|objects| objects.index()).or_cannot(what)?;
            for content in wanted {
                let Some(entry) = index.get_path(content.path.as_ref(), 0) else { continue };
                let placed = put(&part, &store, &content, entry.mode, keeps_edits);
                if let Some(file) = placed.or_cannot(format!("write {}", content.path))? {
                    index.add(&with_dates(entry, &file)).or_cannot(what)?;
                }
            }
            index.write().or_cannot(what)
        })
        .await
    }
}

/// Those of the listed files that the index does not know to hold their content.
fn stale(part: &Part, listed: &str) -> Result<Vec<Upload>, git2::Error> {
    let objects = part.open()?;
    let index = objects.index()?;
    let look = |path: &str| {
        let entry = index.get_path(path.as_ref(), 0).filter(is_file)?;
        let (content, place) = (pointer(&objects, entry.id, path)?, within(&part.files, path)?);
        let file = place.symlink_metadata().ok().filter(Metadata::is_file)?;
        let known = (entry.mtime, entry.ctime, entry.ino, entry.file_size);
        let now = with_dates(entry, &file);
        (known != (now.mtime, now.ctime, now.ino, now.file_size) || holds_pointer(&place, &file)).then_some(content)
    };
    Ok(listed.split_terminator('\0').filter_map(look).collect())
}

/// Returns the file, if it now holds the content.
fn put(part: &Part, store: &Path, content: &Upload, mode: u32, keeps_edits: bool) -> io::Result<Option<Metadata>> {
    let place = part.files.join(&content.path);
    let file = place.symlink_metadata()?;
    if file.len() != content.size || digest(&place)? != content.oid {
        if keeps_edits && !holds_pointer(&place, &file) || !content.file_in(store).exists() {
            return Ok(None);
        }
        let copy = part.git_directory.join("lfs-file");
        fs::copy(content.file_in(store), &copy)?;
        fs::set_permissions(&copy, Permissions::from_mode(mode & 0o777))?;
        // Git distrusts a file that is as new as its index.
        File::open(&copy)?.set_modified(SystemTime::now() - Duration::from_secs(2))?;
        fs::rename(copy, &place)?;
    }
    place.symlink_metadata().map(Some)
}

/// Git has staged the whole content of each LFS file that was touched. This keeps it in `store`, and returns the
/// entries with pointers in its place.
pub(in crate::repo) fn pointers_for(objects: &Objects, staged: &Index, store: &Path) -> Result<Vec<IndexEntry>> {
    let (what, files) = ("store a file in Git LFS", objects.workdir().unwrap_or(Path::new("")));
    let (before, mut entries) = (objects.index().or_cannot(what)?, vec![]);
    for entry in staged.iter().filter(|entry| is_file(entry) && entry.file_size > 0) {
        let path = text(&entry.path);
        let old = before.get_path(path.as_ref(), 0).map(|old| old.id);
        let is_lfs =
            || objects.get_attr(path.as_ref(), "filter", AttrCheckFlags::default()).is_ok_and(|it| it == Some("lfs"));
        if old == Some(entry.id) || !is_lfs() {
            continue;
        }
        let place = within(files, &path).ok_or("it is behind a link").or_cannot(format!("store {path} in Git LFS"))?;
        if place.metadata().is_ok_and(|file| holds_pointer(&place, &file)) {
            continue;
        }
        let content = keep(store, &place, &path).or_cannot(format!("store {path} in Git LFS"))?;
        let id = match old.filter(|old| pointer(objects, *old, &path).is_some_and(|old| old.oid == content.oid)) {
            Some(old) => old,
            None => objects.blob(pointer_text(&content).as_bytes()).or_cannot(what)?,
        };
        entries.push(IndexEntry { id, ..entry });
    }
    Ok(entries)
}
