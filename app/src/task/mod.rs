//! One task: its page, and what the inspector and the sheets need of it.

mod checks;
mod composer;
pub mod controls;
mod model;
mod page;
mod pull;
mod server;
pub mod standing;
mod story;
mod timeline;
mod transcript;

pub use self::model::{TaskModel, detail};
pub use self::page::{Tab, TaskPage};
