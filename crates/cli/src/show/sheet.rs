//! An approval sheet.

use patchwright_protocol::view::Sheet;

use super::document::{Document, bold};

pub fn sheet(sheet: &Sheet) -> Document {
    let mut document = Document::of([bold(format!("Approval {}: {}", sheet.approval.id, sheet.approval.class))]);
    document.outline(patchwright_words::sheet::whole(sheet));
    document
}
