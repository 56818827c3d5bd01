//! Writes the mirrors into a command's home. Commands can write there too, so no link is followed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, renameat, unlinkat};

use super::Registries;
use crate::machine::unique_name;

const HEADING: &str = "# Patchwright wrote this from your own settings, without their credentials.\n";

impl Registries {
    /// Commands without the network need them as well, since Cargo files what it fetched under the mirror's name.
    pub fn furnish(&self, home: &Path) {
        for (name, content) in &self.files {
            // Only a command can have put something in the way, and only its own mirror is lost by that.
            let _ = put(home, Path::new(name), content);
        }
    }
}

/// A file that a command has made its own stays as it is.
fn put(home: &Path, name: &Path, content: &str) -> io::Result<()> {
    let (flags, private) = (OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::RUSR | Mode::WUSR);
    let mut directory = openat(CWD, home, flags | OFlags::DIRECTORY, Mode::empty())?;
    for part in name.parent().into_iter().flatten() {
        if !content.is_empty() {
            let _ = mkdirat(&directory, part, Mode::RWXU);
        }
        directory = openat(&directory, part, flags | OFlags::DIRECTORY, Mode::empty())?;
    }
    let (name, wanted, mut present) =
        (name.file_name().unwrap_or_default(), format!("{HEADING}{content}"), String::new());
    if let Ok(file) = openat(&directory, name, flags, Mode::empty()) {
        File::from(file).take(1 << 20).read_to_string(&mut present)?;
        if present == wanted || !present.starts_with(HEADING) {
            return Ok(());
        }
    }
    if content.is_empty() {
        return if present.is_empty() { Ok(()) } else { Ok(unlinkat(&directory, name, AtFlags::empty())?) };
    }
    let new = unique_name();
    let file = openat(&directory, &new, flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, private)?;
    File::from(file).write_all(wanted.as_bytes())?;
    Ok(renameat(&directory, &new, &directory, name)?)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn it_keeps_its_own_files_up_to_date_and_touches_no_others() {
        let (home, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let put = |name: &str, content| put(home.path(), Path::new(name), content);
        let read = |name| fs::read_to_string(home.path().join(name)).ok();
        symlink(outside.path(), home.path().join("linked")).unwrap();
        symlink(outside.path().join("file"), home.path().join("link")).unwrap();
        fs::write(home.path().join("theirs"), "theirs").unwrap();

        assert!(put("linked/file", "a").is_err());
        for (name, content) in [("link", "a"), ("theirs", "a"), ("a/b", "old"), ("a/b", "new"), ("c", "a"), ("c", "")] {
            put(name, content).unwrap();
        }

        assert_eq!(outside.path().read_dir().unwrap().count(), 0);
        assert_eq!(
            [read("theirs"), read("a/b"), read("c")],
            [Some("theirs".into()), Some(format!("{HEADING}new")), None]
        );
    }
}
