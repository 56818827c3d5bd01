//! Stand-ins for the demo and the tests. The engine and the core know nothing of them.

pub mod agent;
pub mod github;
pub mod model;
pub mod sample;
pub mod showcase;
