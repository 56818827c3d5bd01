//! Repositories on GitHub, and every write that Patchwright can make to one.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::id::{HostName, RepositoryName};
use crate::policy::Capability;
use crate::{BranchName, CommitId, Digest};

/// The id is what counts. A name can pass to another repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub host: HostName,
    pub name: RepositoryName,
    pub id: u64,
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.is_public() { write!(f, "{}", self.name) } else { write!(f, "{}/{}", self.host, self.name) }
    }
}

/// Whom GitHub sees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Writer {
    /// The operator's App. Its login is `SLUG[bot]`.
    App { login: String },
    /// The operator's own `gh` login. It never merges, and never pushes to a base branch.
    Login { login: String },
}

impl Writer {
    pub fn login(&self) -> &str {
        let (Self::App { login } | Self::Login { login }) = self;
        login
    }
}

/// A pull request, with the head that the operator was shown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullAt {
    pub number: u64,
    pub head: CommitId,
}

/// The content behind a Git LFS pointer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    pub path: String,
    pub oid: Digest,
    pub size: u64,
}

impl Upload {
    /// `None` if the file is no pointer.
    pub fn of_pointer(path: String, content: &str) -> Option<Self> {
        let field = |name| content.lines().find_map(|line| line.strip_prefix(name));
        content.starts_with("version https://git-lfs.github.com/spec/").then_some(())?;
        Some(Self { path, oid: field("oid sha256:")?.parse().ok()?, size: field("size ")?.parse().ok()? })
    }

    /// Where Git LFS keeps it, given its directory in a repository.
    pub fn file_in(&self, store: &Path) -> PathBuf {
        let oid = self.oid.as_str();
        store.join("objects").join(&oid[..2]).join(&oid[2..4]).join(oid)
    }
}

/// A `Digest` names a stored text, which is sent byte for byte. The body of a new pull request, comment, reply or
/// review ends in a marker that no other write has, so that reading can find it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Mutation {
    /// At a commit that GitHub already has.
    CreateBranch {
        branch: BranchName,
        at: CommitId,
    },
    /// With a lease: `from` is where the branch must be, or absent if it must not exist. Unless it `rewinds`, `from`
    /// is an ancestor of `to`. `workflows` says that the commits change `.github/workflows`.
    Push {
        branch: BranchName,
        from: Option<CommitId>,
        to: CommitId,
        rewinds: bool,
        workflows: bool,
        /// What the commits add to Git LFS. Whatever of it GitHub lacks is uploaded first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        uploads: Vec<Upload>,
    },
    DeleteBranch {
        branch: BranchName,
        at: CommitId,
    },
    /// `source` holds `branch`, and is another repository for a fork.
    CreatePull {
        source: Remote,
        branch: BranchName,
        head: CommitId,
        base: BranchName,
        title: Digest,
        body: Digest,
        draft: bool,
    },
    /// `was` is the [`wording`] that it replaces.
    EditPull {
        pull: PullAt,
        was: Digest,
        title: Digest,
        body: Digest,
    },
    MarkReady {
        pull: PullAt,
    },
    ConvertToDraft {
        pull: PullAt,
    },
    ClosePull {
        pull: PullAt,
    },
    CloseIssue {
        number: u64,
        reason: CloseReason,
    },
    /// `head` is there if the number is a pull request's.
    Comment {
        number: u64,
        head: Option<CommitId>,
        body: Digest,
    },
    /// `comment` is the first of its thread.
    Reply {
        pull: PullAt,
        comment: u64,
        body: Digest,
    },
    Review {
        pull: PullAt,
        verdict: ReviewVerdict,
        body: Digest,
        comments: Vec<InlineComment>,
    },
    /// `thread` is its GraphQL id.
    ResolveThread {
        pull: PullAt,
        thread: String,
    },
    RequestReviewers {
        pull: PullAt,
        users: Vec<String>,
        teams: Vec<String>,
    },
    Label {
        number: u64,
        head: Option<CommitId>,
        label: String,
        remove: bool,
    },
    CheckRun {
        head: CommitId,
        name: String,
        conclusion: Conclusion,
        title: Digest,
        summary: Digest,
    },
    /// `attempt` is the one that failed.
    RerunFailed {
        run: u64,
        attempt: u64,
        head: CommitId,
    },
    /// Here and below, `workflows` says that the commits which it brings in change `.github/workflows`.
    UpdateBranch {
        pull: PullAt,
        workflows: bool,
    },
    /// `base_commit` is where `base` stood when the result was worked out. It is absent where policy waives that.
    /// The [`wording`] can become the commit's message, and says which issues the merge closes.
    Merge {
        pull: PullAt,
        base: BranchName,
        base_commit: Option<CommitId>,
        method: MergeMethod,
        wording: Digest,
        workflows: bool,
    },
    Enqueue {
        pull: PullAt,
        base: BranchName,
        wording: Digest,
        workflows: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloseReason {
    Completed,
    NotPlanned,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewVerdict {
    Comment,
    Approve,
    RequestChanges,
}

/// On a line of the head's version of the file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlineComment {
    pub path: String,
    pub line: u64,
    pub body: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Failure,
    Neutral,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

/// What may be done when a write's outcome is not known. Either way, the first step is to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Recovery {
    /// GitHub refuses or ignores a second one, so it may be sent again once a read shows no effect.
    SafeToRepeat,
    /// A second one would take effect again. Only several spaced reads that agree show that the first did not.
    ReconcileByReading,
}

/// What GitHub calls the result of a write.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// Of a new pull request, its number; else the id of the comment, review or check run.
    pub id: Option<u64>,
    pub url: Option<String>,
    /// What a push, a branch update or a merge left at the top of the branch.
    pub commit: Option<CommitId>,
    /// What changed between the reads before and after a write that GitHub has no compare-and-swap for.
    pub race: Option<String>,
}

/// The digest of a pull request's title and body.
pub fn wording(title: &str, body: &str) -> Digest {
    Digest::of_value(&(title, body))
}

impl Mutation {
    /// The stored texts that it sends.
    pub fn texts(&self) -> Vec<&Digest> {
        match self {
            Self::CreatePull { title, body, .. } | Self::EditPull { title, body, .. } => vec![title, body],
            Self::CheckRun { title, summary, .. } => vec![title, summary],
            Self::Comment { body, .. } | Self::Reply { body, .. } => vec![body],
            Self::Review { body, comments, .. } => {
                [body].into_iter().chain(comments.iter().map(|comment| &comment.body)).collect()
            }
            _ => vec![],
        }
    }

    pub fn is_merge(&self) -> bool {
        matches!(self, Self::Merge { .. } | Self::Enqueue { .. })
    }

    /// The title and body that a merge is bound to.
    pub fn wording(&self) -> Option<&Digest> {
        if let Self::Merge { wording, .. } | Self::Enqueue { wording, .. } = self { Some(wording) } else { None }
    }

    pub fn uploads(&self) -> &[Upload] {
        if let Self::Push { uploads, .. } = self { uploads } else { &[] }
    }

    /// The pull request and head that it is bound to.
    pub fn pull(&self) -> Option<PullAt> {
        match self {
            Self::EditPull { pull, .. }
            | Self::MarkReady { pull }
            | Self::ConvertToDraft { pull }
            | Self::ClosePull { pull }
            | Self::Reply { pull, .. }
            | Self::Review { pull, .. }
            | Self::ResolveThread { pull, .. }
            | Self::RequestReviewers { pull, .. }
            | Self::UpdateBranch { pull, .. }
            | Self::Merge { pull, .. }
            | Self::Enqueue { pull, .. } => Some(pull.clone()),
            Self::Comment { number, head, .. } | Self::Label { number, head, .. } => {
                head.clone().map(|head| PullAt { number: *number, head })
            }
            _ => None,
        }
    }

    /// What policy must permit, each with its subject.
    pub fn capabilities(&self) -> Vec<(Capability, String)> {
        let write = |name: &str| vec![(Capability::Github, name.to_owned())];
        match self {
            Self::Push { branch, rewinds, workflows, .. } => {
                let more = [rewinds.then_some(Capability::Rewind), workflows.then_some(Capability::Workflows)];
                [Capability::Deliver]
                    .into_iter()
                    .chain(more.into_iter().flatten())
                    .map(|wanted| (wanted, branch.to_string()))
                    .chain(write("push"))
                    .collect()
            }
            Self::Merge { base, workflows, .. } | Self::Enqueue { base, workflows, .. } => {
                let wanted = [Capability::Merge].into_iter().chain(workflows.then_some(Capability::Workflows));
                wanted.map(|wanted| (wanted, base.to_string())).chain(write(self.name())).collect()
            }
            _ => write(self.name()),
        }
    }

    /// As in `patchwright github NAME`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::CreateBranch { .. } => "create-branch",
            Self::Push { .. } => "push",
            Self::DeleteBranch { .. } => "delete-branch",
            Self::CreatePull { .. } => "create-pr",
            Self::EditPull { .. } => "edit-pr",
            Self::MarkReady { .. } => "ready",
            Self::ConvertToDraft { .. } => "draft",
            Self::ClosePull { .. } => "close-pr",
            Self::CloseIssue { .. } => "close-issue",
            Self::Comment { .. } => "comment",
            Self::Reply { .. } => "reply",
            Self::Review { .. } => "review",
            Self::ResolveThread { .. } => "resolve",
            Self::RequestReviewers { .. } => "request-review",
            Self::Label { .. } => "label",
            Self::CheckRun { .. } => "check-run",
            Self::RerunFailed { .. } => "rerun",
            Self::UpdateBranch { .. } => "update-branch",
            Self::Merge { .. } => "merge",
            Self::Enqueue { .. } => "enqueue",
        }
    }

    /// The App permissions that its token needs at write level.
    pub fn permissions(&self) -> &'static [&'static str] {
        match self {
            Self::Push { workflows: true, .. } | Self::Merge { workflows: true, .. } => &["contents", "workflows"],
            Self::UpdateBranch { workflows: true, .. } | Self::Enqueue { workflows: true, .. } => {
                &["contents", "pull_requests", "workflows"]
            }
            Self::CreateBranch { .. } | Self::Push { .. } | Self::DeleteBranch { .. } | Self::Merge { .. } => {
                &["contents"]
            }
            Self::MarkReady { .. }
            | Self::ConvertToDraft { .. }
            | Self::ResolveThread { .. }
            | Self::UpdateBranch { .. }
            | Self::Enqueue { .. } => &["contents", "pull_requests"],
            Self::CloseIssue { .. } | Self::Comment { head: None, .. } | Self::Label { head: None, .. } => &["issues"],
            Self::CheckRun { .. } => &["checks"],
            Self::RerunFailed { .. } => &["actions"],
            _ => &["pull_requests"],
        }
    }

    pub fn recovery(&self) -> Recovery {
        match self {
            Self::CreateBranch { .. }
            | Self::Push { .. }
            | Self::DeleteBranch { .. }
            | Self::UpdateBranch { .. }
            | Self::Merge { .. } => Recovery::SafeToRepeat,
            _ => Recovery::ReconcileByReading,
        }
    }
}

impl fmt::Display for Mutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = |pull: &PullAt| format!("#{} at {}", pull.number, pull.head.short());
        match self {
            Self::CreateBranch { branch, at } => write!(f, "create branch {branch} at {}", at.short()),
            Self::Push { branch, from: None, to, .. } => write!(f, "push {} to the new branch {branch}", to.short()),
            Self::Push { branch, from: Some(from), to, rewinds: false, .. } => {
                write!(f, "push {branch} from {} to {}", from.short(), to.short())
            }
            Self::Push { branch, from: Some(from), to, .. } => {
                write!(f, "rewind {branch} from {} to {}, which drops commits", from.short(), to.short())
            }
            Self::DeleteBranch { branch, at } => write!(f, "delete branch {branch} at {}", at.short()),
            Self::CreatePull { source, branch, base, draft, .. } => {
                write!(
                    f,
                    "open a {}pull request from {}:{branch} into {base}",
                    if *draft { "draft " } else { "" },
                    source.name.owner()
                )
            }
            Self::EditPull { pull, .. } => write!(f, "replace the title and body of {}", at(pull)),
            Self::MarkReady { pull } => write!(f, "mark {} ready for review", at(pull)),
            Self::ConvertToDraft { pull } => write!(f, "make {} a draft", at(pull)),
            Self::ClosePull { pull } => write!(f, "close {} without merging", at(pull)),
            Self::CloseIssue { number, reason: CloseReason::Completed } => {
                write!(f, "close issue #{number} as completed")
            }
            Self::CloseIssue { number, .. } => write!(f, "close issue #{number} as not planned"),
            Self::Comment { number, .. } => write!(f, "comment on #{number}"),
            Self::Reply { pull, comment, .. } => write!(f, "reply to comment {comment} on #{}", pull.number),
            Self::Review { pull, verdict: ReviewVerdict::Approve, .. } => write!(f, "approve {}", at(pull)),
            Self::Review { pull, verdict: ReviewVerdict::RequestChanges, .. } => {
                write!(f, "request changes to {}", at(pull))
            }
            Self::Review { pull, .. } => write!(f, "submit a review of {}", at(pull)),
            Self::ResolveThread { pull, thread } => write!(f, "resolve thread {thread} on #{}", pull.number),
            Self::RequestReviewers { pull, users, teams } => {
                let names: Vec<_> =
                    users.iter().cloned().chain(teams.iter().map(|team| format!("team {team}"))).collect();
                write!(f, "ask {} to review #{}", names.join(", "), pull.number)
            }
            Self::Label { number, label, remove: false, .. } => write!(f, "label #{number} {label:?}"),
            Self::Label { number, label, .. } => write!(f, "take the label {label:?} off #{number}"),
            Self::CheckRun { head, name, conclusion, .. } => {
                write!(
                    f,
                    "report the check {name:?} on {} as {}",
                    head.short(),
                    format!("{conclusion:?}").to_lowercase()
                )
            }
            Self::RerunFailed { run, attempt, .. } => {
                write!(f, "run the failed jobs of run {run}, attempt {attempt}, again")
            }
            Self::UpdateBranch { pull, .. } => write!(f, "merge the base into {}", at(pull)),
            Self::Merge { pull, base, method, .. } => {
                write!(f, "{} {} into {base}", format!("{method:?}").to_lowercase(), at(pull))
            }
            Self::Enqueue { pull, base, .. } => write!(f, "add {} to the merge queue of {base}", at(pull)),
        }
    }
}

/// One mutation, with all that identifies it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    pub remote: Remote,
    pub writer: Writer,
    pub mutation: Mutation,
    /// Above zero when the operator repeats a finished write on purpose. It gives the write another key.
    pub repeat: u32,
}
