//! What writing and trying a `.patchwright.toml` answers with.

use std::path::PathBuf;

use patchwright_core::CommitId;
use patchwright_core::argv::Argv;
use patchwright_core::evidence::Status;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SettingsFile {
    pub path: PathBuf,
    /// Otherwise it was there already, and is untouched.
    pub is_new: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tryout {
    pub commit: CommitId,
    /// Setup, then the checks, then the formatters.
    pub results: Vec<Attempt>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub name: String,
    pub run: Argv,
    /// It is from `config.toml`, which wins over the file.
    pub is_operators: bool,
    pub status: Status,
    pub millis: Option<u64>,
    /// Why it could not run, or the part of its output that says what failed.
    pub cause: Option<String>,
}
