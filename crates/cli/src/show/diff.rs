//! Patches, and the list of changed files.

use patchwright_protocol::view::{ChangeKind, FileChange, FilePatch};

use super::document::{Document, Span, accent, bad, bold, dim, good, plain, warning};

pub fn patches(files: &[FilePatch]) -> Document {
    let mut document = Document::default();
    for file in files {
        let mut in_hunk = false;
        for line in file.patch.split_inclusive('\n') {
            in_hunk |= line.starts_with("@@");
            let style = match line.as_bytes()[0] {
                _ if !in_hunk => bold,
                b'@' => accent,
                b'+' => good,
                b'-' => bad,
                _ => plain,
            };
            // Without its newline, so that a carriage return before it shows.
            document.verbatim(&plain(""), style, line.trim_end_matches('\n'));
        }
    }
    document
}

pub fn file_row(file: &FileChange) -> Vec<Span> {
    let kind = match file.kind {
        ChangeKind::Added => good("added"),
        ChangeKind::Modified => plain("changed"),
        ChangeKind::Deleted => bad("deleted"),
        ChangeKind::Renamed => accent("renamed"),
    };
    let path = file.renamed_from.as_ref().map_or(file.path.clone(), |old| format!("{old} → {}", file.path));
    let size =
        file.lines.map_or(warning("binary or huge, not shown"), |(added, removed)| dim(format!("+{added} -{removed}")));
    [kind, plain(path), size].into_iter().chain(file.remark.as_ref().map(warning)).collect()
}
