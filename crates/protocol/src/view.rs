//! What the engine answers with. These are also what `--json` prints.

use std::collections::BTreeMap;
use std::path::PathBuf;

use patchwright_core::approval::Status;
use patchwright_core::contract::{Contract, Plan};
use patchwright_core::evidence::{Evidence, Review};
use patchwright_core::id::RepositoryName;
use patchwright_core::link::Link;
use patchwright_core::policy::{Capability, Sourced};
use patchwright_core::preview::{Class, Preview};
use patchwright_core::remote::Writer;
use patchwright_core::task::{Event, Stage, State};
use patchwright_core::transcript::Usage;
use patchwright_core::{ApprovalId, BranchName, CommitId, Digest, Problem, TaskId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::call::HaltCause;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, if there may be one.
    pub next: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EngineStatus {
    pub pid: u32,
    pub socket: PathBuf,
    pub database: PathBuf,
    pub version: String,
    pub halted: Option<HaltCause>,
    /// Tasks that it is working on.
    pub working: usize,
    /// How many jobs are making checkouts or builds ready for later tasks.
    #[serde(default)]
    pub warming: usize,
    /// Of the newest event.
    pub sequence: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskView {
    pub id: TaskId,
    pub title: String,
    pub state: State,
    /// Where it is in the lifecycle, also while it is held.
    pub stage: Stage,
    pub reason: Option<String>,
    /// The way out of a hold.
    pub hint: Option<String>,
    /// What the engine is doing for it at this moment.
    pub activity: Option<String>,
    pub repository: PathBuf,
    pub base_branch: BranchName,
    pub branch: Option<BranchName>,
    pub worktree: Option<PathBuf>,
    pub base: Option<CommitId>,
    pub head: Option<CommitId>,
    pub evidence: Vec<Evidence>,
    pub review: Option<Review>,
    /// The pending ones.
    pub approvals: Vec<ApprovalView>,
    pub github: Option<Link>,
    pub pull_request: Option<String>,
    /// Nothing more happens without the operator.
    pub is_at_rest: bool,
    /// A write may have taken effect, and reading has not settled it.
    #[serde(default)]
    pub is_delivery_unknown: bool,
    #[serde(default)]
    pub is_taken_over: bool,
    /// Its contract declares a development server.
    #[serde(default)]
    pub has_server: bool,
    #[serde(default)]
    pub server_url: Option<String>,
    pub repairs: u32,
    pub usage: Usage,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// A task's development server. Both are absent once it is stopped.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Serving {
    pub url: Option<String>,
    pub log: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub task: TaskView,
    pub request: String,
    pub plan: Option<Plan>,
    pub contract: Option<Contract>,
    /// Subscribe after this number to miss nothing.
    pub sequence: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalView {
    pub id: ApprovalId,
    pub task: TaskId,
    pub title: String,
    pub class: Class,
    pub digest: Digest,
    #[serde(flatten)]
    pub status: Status,
    pub requested_at: Timestamp,
}

/// A preview with everything that it names by digest or commit id.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sheet {
    #[serde(flatten)]
    pub approval: ApprovalView,
    pub preview: Preview,
    pub github: Option<Link>,
    pub texts: BTreeMap<Digest, String>,
    /// The two commits that `files` compares.
    pub range: Option<(CommitId, CommitId)>,
    pub commits: Vec<CommitView>,
    pub files: Vec<FileChange>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommitView {
    pub id: CommitId,
    pub author: String,
    pub message: String,
    pub signed: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    pub renamed_from: Option<String>,
    /// Lines added and removed. Absent for a file that is binary or too large to compare.
    pub lines: Option<(usize, usize)>,
    /// Such as "symbolic link" or "executable".
    pub remark: Option<String>,
    /// The size of its larger version.
    #[serde(default)]
    pub bytes: u64,
}

/// The lines of a larger file are not compared.
pub const LARGEST_COMPARED: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FilePatch {
    #[serde(flatten)]
    pub file: FileChange,
    pub patch: String,
}

/// A task's event, with the stored text that it refers to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub sequence: u64,
    pub task: TaskId,
    pub at: Timestamp,
    pub event: Event,
    pub text: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Update {
    Event(Box<Record>),
    /// Not stored, and dropped for a client that falls behind.
    Activity {
        task: TaskId,
        text: String,
    },
    /// Sent first, and whenever the switch moves.
    Halted(Option<HaltCause>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Explanation {
    pub repository: PathBuf,
    pub digest: Digest,
    pub capability: Option<Capability>,
    pub subject: String,
    pub decided: Option<Sourced>,
    /// Those that match; without a capability, all that apply to the repository.
    pub rules: Vec<Sourced>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RepositoryView {
    pub name: String,
    pub path: Option<String>,
    #[serde(rename = "pushTo")]
    pub push_to: Option<RepositoryName>,
    pub writer: Option<Writer>,
    #[serde(rename = "mayWrite")]
    pub may_write: Vec<String>,
    /// Why there is no writer.
    pub problem: Option<Problem>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Collection {
    pub task: TaskId,
    pub removed: bool,
    pub reason: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Audit {
    pub events: u64,
    pub tasks: u64,
    pub approvals: u64,
    pub texts: u64,
    pub head: Option<Digest>,
}

/// One line of `doctor`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Diagnosis {
    pub name: String,
    pub ok: bool,
    pub detail: String,
    pub hint: Option<String>,
}
