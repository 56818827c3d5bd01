//! What to do next, and why. The same snapshots, marks, tasks and moment always give the same list.

mod explain;
pub mod fact;
pub mod item;
mod judge;
mod rank;
pub mod reference;
mod relate;
#[cfg(test)]
mod tests;
pub mod trigger;
pub mod tuning;
pub mod view;

pub use self::explain::{Entry, Means, Next};
pub use self::fact::{Fact, Facts, Tier};
pub use self::item::{Item, ItemKey, Snapshot};
pub use self::rank::{Inputs, LiveTask, Mark, Place, Ranking};
pub use self::tuning::Tuning;
pub use self::view::View;
