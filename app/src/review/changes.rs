//! A diff made ready to draw, off the thread that draws: bounded, in batches, and with a tree of its files.

use std::ops::Range;

use gpui_kit::component::diff::DiffFile;
use patchwright_core::problem::counted;
use patchwright_core::{CommitId, Digest, TaskId, visible};
use patchwright_protocol::Client;
use patchwright_protocol::call::TaskDiff;
use patchwright_protocol::view::{ChangeKind, FileChange, FilePatch};
use patchwright_words::quantity::{bytes, grouped};

use crate::prelude::{Result, words};

const LONGEST_LINE: usize = 2000;
const MOST_LINES: usize = 50_000;
/// Of all patches together. Later files are listed without their lines.
const MOST_BYTES: usize = 256 << 20;
/// What is shown in one scroll. A longer file has a batch of its own.
const BATCH: (usize, usize) = (50, 4000);
/// Enough for a first screen, which is drawn before the rest is parsed.
pub const OPENING: usize = 200;

pub struct File {
    pub change: FileChange,
    /// Of the whole patch, so a viewed mark lapses with any change.
    pub version: Digest,
    /// All that the lines below the heading do not show.
    pub notes: Vec<String>,
    pub is_generated: bool,
    hunks: String,
    pub lines: usize,
}

pub struct Node {
    pub depth: usize,
    pub name: String,
    /// For a folder, the first file in it.
    pub file: usize,
    /// For a folder, its path.
    pub folder: Option<String>,
}

#[derive(Default)]
pub struct Changes {
    pub files: Vec<File>,
    pub tree: Vec<Node>,
    batches: Vec<Range<usize>>,
    pub added: usize,
    pub removed: usize,
}

impl Changes {
    pub fn load(client: &mut Client, task: &TaskId, range: &Option<(CommitId, CommitId)>) -> Result<Self> {
        let (mut files, mut cursor, mut room) = (vec![], None, MOST_BYTES);
        loop {
            let page = client.call(TaskDiff { task: task.to_string(), range: range.clone(), cursor })?;
            files.extend(page.items.into_iter().map(|patch| File::new(patch, &mut room)));
            cursor = page.next;
            if cursor.is_none() {
                return Ok(Self::of(files));
            }
        }
    }

    fn of(mut files: Vec<File>) -> Self {
        files.sort_by(|one, another| one.change.path.cmp(&another.change.path));
        let (mut changes, mut open, mut lines) = (Self::default(), vec![], 0);
        for (index, file) in files.iter().enumerate() {
            let mut folders: Vec<_> = file.change.path.split('/').collect();
            let name = folders.pop().unwrap_or_default().to_owned();
            let shared = open.iter().zip(&folders).take_while(|(old, new)| old == new).count();
            changes.tree.extend((shared..folders.len()).map(|depth| Node {
                depth,
                name: folders[depth].into(),
                file: index,
                folder: Some(folders[..=depth].join("/") + "/"),
            }));
            changes.tree.push(Node { depth: folders.len(), name, file: index, folder: None });
            open = folders;

            lines += file.lines;
            match changes.batches.last_mut().filter(|batch| batch.len() < BATCH.0 && lines <= BATCH.1) {
                Some(batch) => batch.end += 1,
                None => {
                    lines = file.lines;
                    changes.batches.push(index..index + 1);
                }
            }
            let (added, removed) = file.change.lines.unwrap_or_default();
            (changes.added, changes.removed) = (changes.added + added, changes.removed + removed);
        }
        Self { files, ..changes }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.files.iter().map(|file| &file.version).eq(other.files.iter().map(|file| &file.version))
    }

    pub fn batch_of(&self, file: usize) -> Range<usize> {
        self.batches.get(self.batches.partition_point(|batch| batch.end <= file)).cloned().unwrap_or_default()
    }

    /// What the toolkit knows a file by. It is harmless whatever the path is, and still tells the language.
    pub fn key(&self, file: usize) -> String {
        let name = self.files[file].change.path.rsplit('/').next().unwrap_or_default();
        format!("{file}/{}", name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_"))
    }

    pub fn index(&self, key: &str) -> Option<usize> {
        key.split_once('/')?.0.parse().ok().filter(|index| *index < self.files.len())
    }

    /// Each file with `most` lines at most.
    pub fn parse(&self, batch: Range<usize>, most: usize) -> Result<Vec<DiffFile>> {
        let patch = |index: usize| {
            let (key, file) = (self.key(index), &self.files[index]);
            let old = if file.change.kind == ChangeKind::Added { "/dev/null".into() } else { format!("a/{key}") };
            let new = if file.change.kind == ChangeKind::Deleted { "/dev/null".into() } else { format!("b/{key}") };
            match file.lines {
                0 => format!("diff --git a/{key} b/{key}\n"),
                _ => format!("diff --git a/{key} b/{key}\n--- {old}\n+++ {new}\n{}", opening(&file.hunks, most)),
            }
        };
        DiffFile::parse(&batch.map(patch).collect::<String>())
            .map_err(|error| patchwright_core::Problem::new(error.to_string(), "`patchwright task diff` prints it"))
    }
}

impl File {
    fn new(FilePatch { file: change, patch }: FilePatch, room: &mut usize) -> Self {
        let (heading, all) = patch.split_at(patch.find("\n@@").map_or(patch.len(), |end| end + 1));
        let mode = |which: &str| heading.lines().find_map(|line| line.strip_prefix(which));
        let (total, is_generated) =
            (all.bytes().filter(|byte| *byte == b'\n').count(), words::changes::is_generated(&change.path));
        let lines = if all.len() <= *room { total.min(MOST_LINES) } else { 0 };
        let (mut hunks, mut cut) = (String::new(), 0);
        for line in opening(all, lines).split_terminator('\n') {
            let end = line.floor_char_boundary(LONGEST_LINE);
            hunks += &visible::text(&line[..end]);
            if end < line.len() {
                cut += 1;
                hunks += &format!(" … {} more", bytes((line.len() - end) as u64));
            }
            hunks.push('\n');
        }
        *room = room.saturating_sub(hunks.len());

        let content = match change.lines {
            None => Some(format!("{}, so it is not shown", words::capitalised(&words::changes::opacity(&change)))),
            Some(_) if total > lines => {
                Some(format!("Only the first {} of {} lines are shown", grouped(lines as u64), grouped(total as u64)))
            }
            Some(_) if total > 0 => None,
            Some(_) if matches!(change.kind, ChangeKind::Added | ChangeKind::Deleted) => Some("Empty".into()),
            Some(_) => Some("Its content is unchanged".into()),
        };
        let notes = [
            change.remark.as_deref().map(words::capitalised),
            mode("old mode ").zip(mode("new mode ")).map(|(old, new)| format!("Mode {old} → {new}")),
            is_generated.then(|| "Generated, going by its name, so it starts folded".into()),
            content,
            (cut > 0).then(|| format!("{} cut short", counted(cut, "long line"))),
        ];
        let version = Digest::of_value(&(&change, Digest::of(&patch)));
        Self { change, version, notes: notes.into_iter().flatten().collect(), is_generated, hunks, lines }
    }

    /// The lines of one side with these numbers.
    pub fn quote(&self, is_old: bool, numbers: Range<usize>) -> String {
        let (mut number, mut quoted) = (0, vec![]);
        for line in self.hunks.lines() {
            if let Some((old, new)) = starts(line) {
                number = if is_old { old } else { new };
            } else if let Some(text) = line.strip_prefix([' ', if is_old { '-' } else { '+' }]) {
                quoted.extend(numbers.contains(&number).then_some(text));
                number += 1;
            }
        }
        quoted.join("\n")
    }
}

/// Of a hunk's heading, the first line number on each side.
fn starts(line: &str) -> Option<(usize, usize)> {
    let mut ranges = line.strip_prefix("@@ -")?.split(' ').map(|range| range.split(',').next()?.parse().ok());
    ranges.next()?.zip(ranges.next()?)
}

/// The first lines of some hunks, with the last heading put right so that they still parse.
fn opening(hunks: &str, most: usize) -> std::borrow::Cow<'_, str> {
    let end: usize = hunks.split_inclusive('\n').take(most).map(str::len).sum();
    if end == hunks.len() {
        return hunks.into();
    }
    let (whole, last) = hunks[..end].split_at(hunks[..end].rfind("\n@@").map_or(0, |at| at + 1));
    let Some(((old, new), body)) =
        starts(last).zip(last.split_once('\n').map(|(_, body)| body).filter(|body| !body.is_empty()))
    else {
        return whole.into();
    };
    let range = |start: usize, sign: char| match body.lines().filter(|line| line.starts_with([' ', sign])).count() {
        // An empty range names the line before it.
        0 => format!("{},0", start.saturating_sub(1)),
        count => format!("{start},{count}"),
    };
    format!("{whole}@@ -{} +{} @@\n{body}", range(old, '-'), range(new, '+')).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HUNKS: &str = "@@ -1,2 +1,3 @@\n-a\n-b\n+c\n+d\n+e\n@@ -9,2 +10,2 @@ fn f\n x\u{202e}\r\n-y\n+z\n\\ No newline at end of file\n";

    fn file(path: &str, hunks: &str, room: &mut usize) -> File {
        let change = FileChange {
            path: path.into(),
            kind: ChangeKind::Modified,
            renamed_from: None,
            lines: Some((4, 3)),
            remark: None,
            bytes: 9,
        };
        File::new(FilePatch { file: change, patch: format!("diff --git a/x b/x\n{hunks}") }, room)
    }

    #[test]
    fn a_patch_parses_wherever_it_is_cut_and_whatever_its_path() {
        let changes = Changes::of(vec![file("we ird/\"a\nb\".rs", HUNKS, &mut 1000)]);
        let sizes = (1..=12)
            .map(|most| changes.parse(0..1, most).unwrap().remove(0))
            .map(|file| file.additions() + file.deletions());

        assert_eq!(sizes.collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5, 5, 5, 6, 7, 7, 7]);
        assert_eq!(changes.key(0), "0/_a_b_.rs");
    }

    #[test]
    fn a_quote_is_of_one_side_and_hides_nothing() {
        let file = file("a", HUNKS, &mut 1000);
        assert_eq!((file.quote(false, 3..11), file.quote(true, 10..11)), ("e\nx<U+202E>^M".into(), "y".into()));
    }

    #[test]
    fn what_is_left_out_is_said() {
        let long = format!("@@ -0,0 +1,{} @@\n+{}\n{}", MOST_LINES + 1, "é".repeat(5000), "+x\n".repeat(MOST_LINES));
        assert_eq!(
            file("a", &long, &mut { MOST_BYTES }).notes,
            ["Only the first 50,000 of 50,002 lines are shown", "1 long line cut short"]
        );
        assert_eq!(file("a", HUNKS, &mut 10).notes, ["Only the first 0 of 11 lines are shown"]);
    }
}
