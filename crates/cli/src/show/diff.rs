//! Patches.

use patchwright_protocol::view::FilePatch;

use super::document::{Document, accent, bad, bold, good, plain};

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
