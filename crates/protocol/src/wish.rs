//! A write to GitHub as the operator asks for it. The engine binds it to what is there, and shows the result.

use patchwright_core::BranchName;
use patchwright_core::remote::{CloseReason, Conclusion, MergeMethod, ReviewVerdict};
use serde::{Deserialize, Serialize};

/// A branch that is absent means the default one. A `comment` is any comment's id in a review thread.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wish {
    CreateBranch {
        branch: BranchName,
        from: Option<BranchName>,
    },
    /// The clone's branch, to the one of the same name.
    Push {
        branch: BranchName,
        rewind: bool,
    },
    DeleteBranch {
        branch: BranchName,
    },
    CreatePull {
        branch: BranchName,
        base: Option<BranchName>,
        title: String,
        body: String,
        draft: bool,
    },
    EditPull {
        title: Option<String>,
        body: Option<String>,
    },
    MarkReady,
    ConvertToDraft,
    ClosePull,
    CloseIssue {
        reason: CloseReason,
    },
    Comment {
        body: String,
    },
    Reply {
        comment: u64,
        body: String,
    },
    /// Each comment is a path, a line and a text.
    Review {
        verdict: ReviewVerdict,
        body: String,
        comments: Vec<(String, u64, String)>,
    },
    ResolveThread {
        comment: u64,
    },
    RequestReviewers {
        users: Vec<String>,
        teams: Vec<String>,
    },
    Label {
        label: String,
        remove: bool,
    },
    CheckRun {
        name: String,
        conclusion: Conclusion,
        summary: String,
    },
    RerunFailed {
        run: Option<u64>,
    },
    UpdateBranch,
    Merge {
        method: Option<MergeMethod>,
    },
    Enqueue,
}
