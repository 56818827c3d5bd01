//! The GitHub client that the engine and the relay share. It can only read.

pub mod api;
pub mod host;
pub mod model;

pub use self::api::{Api, Failure};
pub use self::host::Host;
