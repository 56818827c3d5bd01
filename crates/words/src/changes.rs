//! Changed files, and comments on their lines.

use patchwright_protocol::view::{ChangeKind, FileChange, LARGEST_COMPARED};
use serde::{Deserialize, Serialize};

use crate::outline::Span;
use crate::outline::Tone::*;

pub fn kind(kind: ChangeKind) -> Span {
    match kind {
        ChangeKind::Added => Good.say("added"),
        ChangeKind::Modified => Plain.say("changed"),
        ChangeKind::Deleted => Bad.say("deleted"),
        ChangeKind::Renamed => Accent.say("renamed"),
    }
}

pub fn path(file: &FileChange) -> String {
    file.renamed_from.as_ref().map_or(file.path.clone(), |old| format!("{old} → {}", file.path))
}

pub fn file_row(file: &FileChange) -> Vec<Span> {
    let size = match file.lines {
        Some((added, removed)) => Dim.say(format!("+{added} -{removed}")),
        None => Warning.say(format!("{}, not shown", opacity(file))),
    };
    let remark = file.remark.as_ref().map(|remark| Warning.say(remark));
    [kind(file.kind), Plain.code(path(file)), size].into_iter().chain(remark).collect()
}

/// Why a file has no lines to show.
pub fn opacity(file: &FileChange) -> String {
    let what = if file.bytes > LARGEST_COMPARED { "too large to compare" } else { "binary" };
    format!("{what} ({})", crate::quantity::bytes(file.bytes))
}

/// By its name alone. A marker in a file or in `.gitattributes` is the agent's to write, so neither may fold a file.
pub fn is_generated(path: &str) -> bool {
    const NAMES: [&str; 4] = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum"];
    const ENDINGS: [&str; 7] = [".lock", ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py"];
    NAMES.contains(&path.rsplit('/').next().unwrap_or(path)) || ENDINGS.iter().any(|ending| path.ends_with(ending))
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineComment {
    pub path: String,
    pub first: usize,
    pub last: usize,
    /// Whether the numbers are those of the file before the change.
    pub is_on_old: bool,
    /// The lines as the operator saw them, which still find the place after the numbers have moved.
    pub quote: String,
    pub text: String,
}

impl LineComment {
    /// "src/a.rs:12-14"
    pub fn place(&self) -> String {
        let rest = if self.last > self.first { format!("-{}", self.last) } else { String::new() };
        format!("{}:{}{rest}{}", self.path, self.first, if self.is_on_old { " (before the change)" } else { "" })
    }
}

/// One note for the agent. Empty if there is nothing to say.
pub fn request(note: &str, comments: &[LineComment]) -> String {
    let mut comments: Vec<_> = comments.iter().collect();
    comments.sort_by_key(|comment| (&comment.path, comment.first));
    let opening = (!comments.is_empty()).then(|| "Please address these comments on the diff.".to_owned());
    let comments = comments.iter().map(|comment| {
        let quote: String = comment.quote.lines().map(|line| format!("> {line}\n")).collect();
        format!("{}\n{quote}\n{}", comment.place(), comment.text.trim())
    });
    let note = Some(note.trim().to_owned()).filter(|note| !note.is_empty());
    note.into_iter().chain(opening).chain(comments).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_become_one_request_in_the_order_of_the_files() {
        let comment = |path: &str, first, last, is_on_old, text: &str| LineComment {
            path: path.into(),
            first,
            last,
            is_on_old,
            quote: "x\ny".into(),
            text: text.into(),
        };
        let comments = [comment("b.rs", 3, 3, true, "Keep it."), comment("a.rs", 1, 2, false, "Why?\n")];

        assert_eq!(
            request(" Close. ", &comments),
            "Close.\n\nPlease address these comments on the diff.\n\na.rs:1-2\n> x\n> y\n\nWhy?\n\n\
             b.rs:3 (before the change)\n> x\n> y\n\nKeep it."
        );
        assert_eq!(request(" \n", &[]), "");
    }
}
