//! How replies look to a person.

pub mod diff;
pub mod document;
pub mod outline;
pub mod record;
pub mod sheet;
pub mod task;

use patchwright_core::Problem;
pub use patchwright_words::quantity::{age, duration};
pub use patchwright_words::word;

use self::document::{Document, bad, dim, plain};

pub fn problem(problem: &Problem) -> Document {
    let mut document = Document::default();
    document.prose(vec![bad("error: ")], plain, &problem.message);
    document.prose(vec![dim("hint: ")], plain, &problem.hint);
    document
}
