//! The few pieces that every view is made of.

mod controls;
mod facts;
mod notice;
mod scroll;
mod text;

pub use self::controls::*;
pub use self::facts::*;
pub use self::notice::*;
pub use self::scroll::*;
pub use self::text::*;
