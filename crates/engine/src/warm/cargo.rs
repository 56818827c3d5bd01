//! What of a Cargo build may be kept for another tree. Cargo notices edits to Rust files. It does not remove a program
//! that is gone or a build script's old output, and misses files that a macro or a build script reads unannounced.

use std::fs;
use std::io;
use std::path::Path;

use crate::machine::remove_tree;
use crate::repo::entries::{Difference, Entries};

/// Whether Cargo alone keeps its output right.
pub fn is_noticed(change: &Difference) -> bool {
    change.is_edit && change.path.ends_with(".rs") && !change.path.contains("build")
}

/// The names of the repository's own packages.
pub fn members(files: &Entries<'_>) -> Vec<String> {
    let manifests = files.all.iter().filter(|entry| entry.path.rsplit('/').next() == Some("Cargo.toml"));
    let name = |text: String| Some(text.parse::<toml::Table>().ok()?.get("package")?.get("name")?.as_str()?.to_owned());
    manifests.filter_map(|entry| name(files.text(entry))).collect()
}

/// Makes Cargo build `members` again. Their dependencies and the compiler's incremental state stay. It follows no link.
pub fn forget(members: &[String], directory: &Path, depth: usize) -> io::Result<()> {
    let entries = |path: &Path| -> io::Result<Vec<fs::DirEntry>> {
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::read_dir(path)?.collect()
        } else {
            Ok(vec![])
        }
    };
    let is_profile = [".fingerprint", ".cargo-lock"].iter().any(|name| directory.join(name).exists());
    for entry in entries(directory)? {
        let (path, is_directory) = (entry.path(), entry.file_type()?.is_dir());
        match entry.file_name().to_str().unwrap_or_default() {
            // Such as `TRIPLE/debug`.
            _ if !is_profile && is_directory && depth > 0 => forget(members, &path, depth - 1)?,
            _ if !is_profile => {}
            ".fingerprint" | "build" => {
                for unit in entries(&path)? {
                    let name = unit.file_name().to_string_lossy().into_owned();
                    let package = name.rsplit_once('-').map_or("", |(package, _hash)| package);
                    if members.iter().any(|member| *member == package || *member == name) {
                        remove_tree(&unit.path())?;
                    }
                }
            }
            "examples" if is_directory => remove_tree(&path)?,
            name if !is_directory && !name.starts_with('.') => fs::remove_file(path)?,
            _ => {}
        }
    }
    Ok(())
}
