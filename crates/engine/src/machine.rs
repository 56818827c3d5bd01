//! The clock, the random source and the few file operations that the standard library lacks.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use patchwright_core::Timestamp;

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    bytes
}

pub fn unique_name() -> String {
    format!("{:016x}", u64::from_ne_bytes(random()))
}

/// The operator's home directory, with links resolved.
pub fn user_home() -> PathBuf {
    let home = std::env::home_dir().unwrap_or_else(|| "/nonexistent".into());
    home.canonicalize().unwrap_or(home)
}

pub fn make_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A file that is absent reads as empty.
pub fn read_optional(path: &Path) -> io::Result<Vec<u8>> {
    fs::read(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(vec![]) } else { Err(error) })
}

/// Follows no link. Also removes the read-only directories that Go and some tests leave.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut directories = vec![path.to_owned()];
            while let Some(directory) = directories.pop() {
                fs::set_permissions(&directory, Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(directory)?.flatten();
                directories.extend(
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
                );
            }
            fs::remove_dir_all(path)
        }
        other => other,
    }
}

/// It is gone at once, and its files are deleted in the background.
pub fn discard(path: &Path, trash: &Path) -> io::Result<()> {
    let place = trash.join(unique_name());
    if path.exists() {
        fs::create_dir_all(trash).and_then(|()| fs::rename(path, &place))?;
        tokio::task::spawn_blocking(move || remove_tree(&place));
    }
    Ok(())
}

/// Of the files under `path`. It follows no link.
pub fn size_of_tree(path: &Path) -> u64 {
    let (mut directories, mut bytes) = (vec![path.to_owned()], 0);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(file) if file.is_dir() => directories.push(entry.path()),
                file => bytes += file.map_or(0, |file| file.len()),
            }
        }
    }
    bytes
}

pub fn disk_is_full(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|disk| disk.f_bavail * disk.f_frsize < 1 << 20)
}
