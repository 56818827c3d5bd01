//! The ignored files, such as `.env`, that the operator has copied from their checkout into a task's.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use patchwright_core::{CommitId, Digest, Problem, TreeId};

use crate::failure::{Context, Result, blocking};
use crate::job::Job;
use crate::repo::checkout::Checkout;
use crate::repo::entries::Entries;

const MOST_BYTES: u64 = 64 << 20;
const MOST_FILES: usize = 10_000;
/// A shorter value, such as a port, would be found all over the output.
const SHORTEST_SECRET: usize = 8;

/// As they were when they were read: the path, the mode and the content.
#[derive(Default)]
pub struct Copies(Vec<(PathBuf, u32, Vec<u8>)>);

/// `tree` without the copied files, also where the agent has changed what git ignores.
pub async fn leave_out(job: &Job, base: &CommitId, tree: TreeId) -> Result<TreeId> {
    if job.contract()?.copies.is_empty() {
        return Ok(tree);
    }
    let (mirror, listed) = (job.mirror(), job.contract()?.copies.clone());
    let (base, top) = (mirror.tree_of(base).await?, job.task.request.repository.clone());
    let mut copied = mirror.differences(&base, &tree).await?;
    copied.retain(|path| listed.iter().any(|entry| Path::new(path).starts_with(entry)) && top.join(path).is_file());
    if copied.is_empty() {
        return Ok(tree);
    }
    let untracked = |files: &Entries<'_>| {
        copied
            .into_iter()
            .filter(|path| files.all.iter().all(|entry| entry.path != *path))
            .map(|path| (path, None))
            .collect()
    };
    mirror.graft(&tree, &base, mirror.entries(&base, untracked).await?).await
}

impl Copies {
    pub async fn read(job: &Job) -> Result<Self> {
        let (top, listed) = (job.task.request.repository.clone(), &job.contract()?.copies);
        let mut wanted: Vec<_> = listed.iter().map(PathBuf::from).collect();
        blocking(move || {
            let (mut found, mut bytes, mut seen) = (vec![], 0, 0);
            while let Some(path) = wanted.pop() {
                let source = top.join(&path);
                let unreadable = |error| {
                    let hint = "put it there, or take it out of `copy` in config.toml and retry the task with --replan";
                    Problem::new(format!("cannot copy {}: {error}", source.display()), hint)
                };
                let file = source.metadata().map_err(unreadable)?;
                (bytes, seen) = (bytes + file.len(), seen + 1);
                if bytes > MOST_BYTES || seen > MOST_FILES {
                    let hint = "list only files of settings; setup installs dependencies";
                    return Err(Problem::new("`copy` in config.toml names more than 64 MiB or 10,000 files", hint));
                }
                if file.is_dir() {
                    wanted.extend(
                        fs::read_dir(&source).map_err(unreadable)?.flatten().map(|entry| path.join(entry.file_name())),
                    );
                } else if file.is_file() {
                    found.push((path, file.permissions().mode() & 0o700, fs::read(&source).map_err(unreadable)?));
                }
            }
            found.sort();
            Ok(Self(found))
        })
        .await
    }

    pub fn digest(&self) -> Digest {
        Digest::of_value(&Vec::from_iter(
            self.0.iter().map(|(path, _, content)| (path.to_string_lossy(), Digest::of(content))),
        ))
    }

    /// A file that the checkout has is left as it is. Nothing may be running in it.
    pub fn place(&self, checkout: &Checkout) -> Result<()> {
        for (path, mode, content) in &self.0 {
            let write = || {
                let mut directory = checkout.files.clone();
                for name in path.parent().unwrap_or(Path::new("")) {
                    directory.push(name);
                    // A link could lead out of the checkout.
                    if !directory.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                        fs::create_dir(&directory)
                            .map_err(|error| io::Error::other(format!("{}: {error}", name.display())))?;
                    }
                }
                match fs::File::options().write(true).create_new(true).mode(*mode).open(checkout.files.join(path)) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                    file => file?.write_all(content),
                }
            };
            write().or_cannot(format!("copy {} into the checkout", path.display()))?;
        }
        Ok(())
    }

    /// The agent is shown the output of failed checks.
    pub fn redact(&self, mut output: String) -> String {
        let texts = self
            .0
            .iter()
            .filter_map(|(_, _, content)| str::from_utf8(content).ok().filter(|text| text.len() < 64 << 10));
        let lines = texts.flat_map(str::lines).filter(|line| !line.trim_start().starts_with('#'));
        for value in lines.flat_map(values).filter(|value| value.len() >= SHORTEST_SECRET) {
            if output.contains(value) {
                output = output.replace(value, "[redacted]");
            }
        }
        output
    }
}

/// What a program may take from this line, the longest first: all its value, that without a comment, and a URL's password.
fn values(line: &str) -> impl Iterator<Item = &str> {
    let bare = |text| str::trim_matches(text, |c: char| c.is_whitespace() || "\"'`,\u{feff}".contains(c));
    let whole = bare(line.split_once(['=', ':']).map_or(line, |(_, value)| value));
    let uncommented = whole.split([' ', '\t']).next().into_iter().chain(whole.split('#').next()).map(bare);
    let login = whole.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    let password = login.map(|(login, _)| login.split_once(':').map_or(login, |(_, password)| password));
    [whole].into_iter().chain(uncommented.rev()).chain(password)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_however_its_line_is_written() {
        let file = "A=walrus-mango # staging\r\nexport B='two more words' #x\nURL=postgres://app:tangerine9@db/x\n\"c\": \"json-value\",\nPORT=80";
        let copies = Copies(vec![(".env".into(), 0, file.into())]);
        let output = copies.redact("walrus-mango, two more words, tangerine9, json-value, 80, staging".into());
        assert_eq!(output, "[redacted], [redacted], [redacted], [redacted], 80, staging");
    }
}
