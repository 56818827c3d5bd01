//! Every request, each with the type of its reply.

use std::collections::BTreeMap;
use std::path::PathBuf;

use patchwright_core::approval::Scope;
use patchwright_core::id::RepositoryName;
use patchwright_core::link::PullMode;
use patchwright_core::policy::Capability;
use patchwright_core::queue::Entry;
use patchwright_core::queue::tuning::Preset;
use patchwright_core::queue::view::Sort;
use patchwright_core::{ApprovalId, BranchName, CommitId, Digest, Problem};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::browse::{PullView, TaskCount, TaskQuery, TaskSlice};
use crate::home::HALT_VARIABLE;
use crate::init::{SettingsFile, Tryout};
use crate::queue::{Delivery, Followed, GhVariables, ItemView, Marking, QueuePage, QueueStatus, SyncReport};
use crate::view::{
    ApprovalView, Collection, EngineStatus, Explanation, FilePatch, Page, Record, RepositoryView, Serving, Sheet,
    TaskDetail, TaskView, Update,
};
use crate::wish::Wish;

pub trait Call: Clone + Into<Request> {
    type Reply: Serialize + DeserializeOwned;
    /// Whether it may be sent again when its reply was lost.
    const REPEATABLE: bool;
}

macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? } -> $reply:ty, $repeatable:expr;)*) => {
        #[derive(Debug, Clone, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Request {
            $($name($name),)*
        }

        $(
            $(#[$doc])*
            #[derive(Debug, Clone, Serialize, Deserialize)]
            #[serde(rename_all = "camelCase", deny_unknown_fields)]
            pub struct $name {
                $($(#[$field_doc])* pub $field: $type,)*
            }

            impl From<$name> for Request {
                fn from(call: $name) -> Self {
                    Self::$name(call)
                }
            }

            impl Call for $name {
                type Reply = $reply;
                const REPEATABLE: bool = $repeatable;
            }
        )*
    };
}

/// They are the client's, since one engine serves shells with different ones.
pub const IDENTITY_VARIABLES: [&str; 4] =
    ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];

const REPEATABLE: bool = true;
const ONCE: bool = false;

// A `task` is an id, or the start of one that only one task has.
calls! {
    /// Answered in every version of the protocol.
    Status {} -> EngineStatus, REPEATABLE;
    /// Answered in every version of the protocol, once all processes have ended.
    Stop {} -> EngineStatus, ONCE;
    /// Answered once all processes have ended.
    Halt { cause: HaltCause } -> EngineStatus, REPEATABLE;
    Release {} -> EngineStatus, REPEATABLE;

    NewTask { directory: PathBuf, request: String, agent: Option<String>, plan: bool, #[doc = "The values of [`IDENTITY_VARIABLES`]."] identity: BTreeMap<String, String>, github: GithubOptions, #[serde(default)] start: Start } -> TaskView, ONCE;
    ShowTask { task: String } -> TaskDetail, REPEATABLE;
    /// Answered when the task needs the operator or has ended.
    WaitTask { task: String, timeout_millis: Option<u64> } -> TaskView, REPEATABLE;
    /// Newest first.
    ListTasks { limit: usize, cursor: Option<u64> } -> Page<TaskView>, REPEATABLE;
    /// At most 200 at a time.
    BrowseTasks { query: TaskQuery, offset: usize, limit: usize } -> TaskSlice, REPEATABLE;
    CountTasks {} -> Vec<TaskCount>, REPEATABLE;
    /// It asks GitHub.
    ShowPull { task: String } -> PullView, REPEATABLE;
    /// Oldest first.
    TaskLog { task: String, cursor: Option<u64> } -> Page<Record>, REPEATABLE;
    /// Without a range: the task's change, with what the agent has not finished.
    TaskDiff { task: String, range: Option<(CommitId, CommitId)>, cursor: Option<u64> } -> Page<FilePatch>, REPEATABLE;
    /// Starts the development server unless it runs. Answered once it listens, or has ended.
    Serve { task: String, stop: bool } -> Serving, REPEATABLE;
    /// Runs a command in the task's worktree and sandbox, and is answered by its exit code. It ends with its client.
    Shell { task: String, command: Vec<String>, streams: Streams } -> u8, ONCE;
    ControlTask { task: String, control: Control } -> TaskView, ONCE;

    /// The pending ones, oldest first.
    ListApprovals { cursor: Option<u64> } -> Page<ApprovalView>, REPEATABLE;
    ShowApproval { id: ApprovalId } -> Sheet, REPEATABLE;
    /// Voids a pending merge whose base has moved, so that the merged result is checked and asked for again.
    RecheckBase { id: ApprovalId } -> (), REPEATABLE;
    Approve { id: ApprovalId, digest: Digest, scope: Scope } -> TaskView, ONCE;
    Decline { id: ApprovalId, note: Option<String> } -> TaskView, ONCE;
    /// Voids a delivery that opens a pull request, and asks for it again with this text.
    RewordPull { id: ApprovalId, title: String, body: String } -> TaskView, ONCE;

    /// `target` is a number, a name or a URL. Without a name, the repository is the clone's.
    Propose { directory: PathBuf, target: Option<String>, wish: Wish } -> TaskView, ONCE;
    AddRepository { directory: PathBuf, name: String, push_to: Option<RepositoryName>, use_login: bool, account: Option<String> } -> RepositoryView, REPEATABLE;
    /// It asks GitHub about each.
    ListRepositories { directory: PathBuf } -> Vec<RepositoryView>, REPEATABLE;
    /// Who would write to it. It need not be in the settings.
    ShowRepository { name: String } -> RepositoryView, REPEATABLE;

    /// Keeps it out of the queue. Answered with its name.
    IgnoreRepository { name: String } -> String, REPEATABLE;

    /// Without names, all that is followed. With `waits`, it is answered by the report; the sync goes on without its client.
    StartSync { repositories: Vec<String>, is_full: bool, waits: bool, variables: GhVariables } -> Option<SyncReport>, REPEATABLE;
    /// Says whether one was running.
    CancelSync {} -> bool, REPEATABLE;
    /// Answered as soon as the revision is another than `after`.
    WatchQueue { after: Option<u64> } -> QueueStatus, REPEATABLE;
    /// `filter` also holds the words to search for.
    ListQueue { preset: Option<String>, filter: String, sort: Vec<Sort>, offset: usize, limit: usize } -> QueuePage, REPEATABLE;
    /// `item` is a number, `OWNER/NAME#12` or a URL.
    ShowItem { directory: PathBuf, item: String } -> ItemView, REPEATABLE;
    MarkItem { directory: PathBuf, item: String, marking: Marking } -> Entry, REPEATABLE;
    ListPresets {} -> Vec<Preset>, REPEATABLE;
    /// From the snapshots, without asking GitHub.
    ListFollowed {} -> Vec<Followed>, REPEATABLE;
    /// From the relay. Answered once they are durable.
    Deliver { deliveries: Vec<Delivery> } -> (), REPEATABLE;

    /// Writes a `.patchwright.toml` for the project that holds `directory`, unless it has one.
    WriteSettings { directory: PathBuf } -> SettingsFile, REPEATABLE;
    /// Runs that file's commands in the sandbox. They end with the client.
    TrySettings { path: PathBuf } -> Tryout, ONCE;
    ExplainPolicy { directory: PathBuf, capability: Option<Capability>, subject: String } -> Explanation, REPEATABLE;
    /// Lets secrets with these fingerprints be delivered. Answered with all that may be.
    MarkHarmless { fingerprints: Vec<String> } -> Vec<String>, REPEATABLE;
    Collect {} -> Vec<Collection>, REPEATABLE;

    /// Every event after a sequence number, then each new one. It takes over the connection.
    Subscribe { after: u64, task: Option<String> } -> Update, ONCE;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HaltCause {
    /// Lasts until it is released, across restarts.
    Operator,
    /// Lasts until it is released or the engine stops.
    Environment,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GithubOptions {
    /// Keeps a request in a clone away from GitHub.
    pub is_local: bool,
    pub mode: PullMode,
    pub includes_outsiders: bool,
}

/// What a new task starts from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Start {
    /// Absent means the branch that is checked out, or for an issue the default one.
    pub base: Option<BranchName>,
    pub from_working_tree: bool,
}

impl HaltCause {
    pub fn problem(self) -> Problem {
        match self {
            Self::Operator => Problem::new("Patchwright is halted", "`patchwright halt --release` lets it go on"),
            Self::Environment => Problem::new(
                format!("Patchwright is halted by {HALT_VARIABLE}"),
                "unset the variable, then `patchwright halt --release`",
            ),
        }
    }
}

/// Where a shell reads and writes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Streams {
    /// A pseudo-terminal that no session controls, and its `TERM`.
    Terminal { path: PathBuf, kind: String },
    /// A Unix socket, to which the engine connects three times: for input, output and errors.
    Socket(PathBuf),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Control {
    Steer {
        note: String,
    },
    Pause,
    /// Answered once the agent has stopped.
    TakeOver,
    HandBack {
        note: Option<String>,
    },
    Resume,
    Cancel,
    Retry {
        replan: bool,
    },
}
