//! The envelopes around calls and replies.

use patchwright_core::Problem;
use serde::{Deserialize, Serialize};

/// Rises when a change would make an older client or engine misread a message.
pub const VERSION: u32 = 1;

/// The longest line that the engine reads.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<R> {
    pub version: u32,
    pub request: R,
}

/// Requests on one connection are answered in order. A subscription is answered again and again.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply<T> {
    Ok(T),
    Error(Problem),
}

/// The one line that a detached engine writes to whoever started it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Startup {
    Ready,
    /// Another engine holds the home. It may be starting or stopping.
    Taken,
    Failed(Problem),
}
