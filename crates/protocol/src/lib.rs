//! What clients and the engine say to each other over the control socket, and the client that says it.
//!
//! Each message is one line of JSON. `docs/protocol.md` describes the wire.

pub mod browse;
pub mod call;
pub mod client;
pub mod home;
pub mod init;
pub mod queue;
pub mod relay;
pub mod view;
pub mod wire;
pub mod wish;

pub use client::Client;
pub use home::Home;
