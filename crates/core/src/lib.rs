//! The rules of Patchwright. Nothing here does I/O or reads a clock or a random source.

pub mod approval;
pub mod argv;
pub mod contract;
pub mod evidence;
pub mod excerpt;
pub mod globs;
pub mod id;
pub mod link;
pub mod network;
pub mod notice;
pub mod policy;
pub mod preview;
pub mod problem;
pub mod pull;
pub mod queue;
pub mod recipe;
pub mod redact;
pub mod remote;
pub mod service;
pub mod settings;
pub mod task;
pub mod timestamp;
pub mod token;
pub mod toml_file;
pub mod transcript;
pub mod visible;

pub use id::{ApprovalId, BranchName, CommitId, Digest, TaskId, TreeId};
pub use problem::Problem;
pub use timestamp::Timestamp;
