//! `github …` and `repo …`. The doc comments are their help.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use patchwright_core::id::RepositoryName;
use patchwright_core::remote::{CloseReason, Conclusion, MergeMethod, ReviewVerdict};
use patchwright_core::{BranchName, Problem};
use patchwright_protocol::call::{AddRepository, IgnoreRepository, ListRepositories, Propose};
use patchwright_protocol::relay::PROGRAM;
use patchwright_protocol::view::RepositoryView;
use patchwright_protocol::wish::Wish;
use patchwright_words::queue::access;
use serde::de::DeserializeOwned;

use super::task::text;
use crate::show::document::{Document, bad, bold, dim, good, plain};
use crate::{Context, Result};

#[derive(Args)]
pub struct Numbered {
    /// 12, OWNER/NAME#12 or a URL
    target: String,
}

#[derive(Args)]
pub struct OnBranch {
    branch: BranchName,
    /// The repository [default: this clone's]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
}

#[derive(Args)]
pub struct Body {
    /// `-` reads it from standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: String,
}

#[derive(Subcommand)]
pub enum GithubCommand {
    /// Create your own GitHub App, or import one with --app-id and --key
    #[command(disable_help_flag = true)]
    Setup {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Create a branch from another
    CreateBranch {
        #[command(flatten)]
        on: OnBranch,
        #[arg(long, value_name = "BRANCH")]
        from: Option<BranchName>,
    },
    /// Push one of your clone's branches
    Push {
        #[command(flatten)]
        on: OnBranch,
        /// Drop the commits that only GitHub's branch has
        #[arg(long)]
        rewind: bool,
    },
    /// Delete a branch
    DeleteBranch(OnBranch),
    /// Open a pull request
    CreatePr {
        #[command(flatten)]
        on: OnBranch,
        #[arg(long, value_name = "BRANCH")]
        base: Option<BranchName>,
        #[arg(long)]
        title: String,
        #[command(flatten)]
        body: Body,
        #[arg(long)]
        draft: bool,
    },
    /// Change a pull request's title or body
    EditPr {
        #[command(flatten)]
        on: Numbered,
        #[arg(long, required_unless_present = "body")]
        title: Option<String>,
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        body: Option<String>,
    },
    /// Mark a draft ready for review
    Ready(Numbered),
    /// Make a pull request a draft
    Draft(Numbered),
    /// Close a pull request without merging
    ClosePr(Numbered),
    /// Close an issue
    CloseIssue {
        #[command(flatten)]
        on: Numbered,
        #[arg(long)]
        not_planned: bool,
    },
    /// Comment on an issue or a pull request
    Comment {
        #[command(flatten)]
        on: Numbered,
        #[command(flatten)]
        body: Body,
    },
    /// Reply in the review thread of a comment
    Reply {
        #[command(flatten)]
        on: Numbered,
        comment: u64,
        #[command(flatten)]
        body: Body,
    },
    /// Submit a review
    Review {
        #[command(flatten)]
        on: Numbered,
        #[command(flatten)]
        body: Body,
        #[arg(long, conflicts_with = "request_changes")]
        approve: bool,
        #[arg(long)]
        request_changes: bool,
        /// An inline comment; may be repeated
        #[arg(long, value_name = "PATH:LINE:TEXT", value_parser = inline)]
        line: Vec<(String, u64, String)>,
    },
    /// Resolve the review thread of a comment
    Resolve {
        #[command(flatten)]
        on: Numbered,
        comment: u64,
    },
    /// Ask people or teams for a review
    RequestReview {
        #[command(flatten)]
        on: Numbered,
        #[arg(required_unless_present = "team")]
        users: Vec<String>,
        #[arg(long)]
        team: Vec<String>,
    },
    /// Add or remove a label
    Label {
        #[command(flatten)]
        on: Numbered,
        label: String,
        #[arg(long)]
        remove: bool,
    },
    /// Report a check on a pull request's head
    CheckRun {
        #[command(flatten)]
        on: Numbered,
        name: String,
        /// success, failure or neutral
        #[arg(value_parser = word::<Conclusion>)]
        conclusion: Conclusion,
        #[command(flatten)]
        body: Body,
    },
    /// Run a pull request's failed jobs again
    Rerun {
        #[command(flatten)]
        on: Numbered,
        #[arg(long, value_name = "ID")]
        run: Option<u64>,
    },
    /// Merge the base into a pull request's branch
    UpdateBranch(Numbered),
    /// Merge a pull request
    Merge {
        #[command(flatten)]
        on: Numbered,
        /// merge, squash or rebase
        #[arg(long, value_parser = word::<MergeMethod>)]
        method: Option<MergeMethod>,
    },
    /// Add a pull request to the merge queue
    Enqueue(Numbered),
}

#[derive(Subcommand)]
pub enum RepoCommand {
    /// Add a repository on GitHub, or change its settings
    Add {
        /// OWNER/NAME, HOST/OWNER/NAME or a URL
        name: String,
        /// Your clone [default: the current directory, if it is one]
        #[arg(long)]
        path: Option<PathBuf>,
        /// The fork that gets the tasks' branches
        #[arg(long, value_name = "OWNER/NAME")]
        push_to: Option<RepositoryName>,
        /// Where no App is installed, write as your `gh` login; it never merges
        #[arg(long)]
        use_login: bool,
        /// Which of your `gh` logins reads it [default: the active one]
        #[arg(long, value_name = "LOGIN")]
        account: Option<String>,
    },
    /// Keep a repository out of the queue
    Ignore { name: String },
    /// List the repositories, and who writes to each
    List,
}

fn word<T: DeserializeOwned>(word: &str) -> std::result::Result<T, String> {
    serde_json::from_value(word.into()).map_err(|error| error.to_string())
}

fn inline(text: &str) -> std::result::Result<(String, u64, String), &'static str> {
    let mut parts = text.splitn(3, ':');
    let mut read = || Some((parts.next()?.into(), parts.next()?.parse().ok()?, parts.next()?.trim().into()));
    read().ok_or("write it as PATH:LINE:TEXT")
}

impl Body {
    fn read(self) -> Result<String> {
        text(vec![self.body])
    }
}

/// Each write becomes a task of its own, with one approval.
pub fn dispatch(context: &Context<'_>, command: GithubCommand) -> Result<ExitCode> {
    use GithubCommand::*;
    let numbered = |on: Numbered, wish| (Some(on.target), wish);
    let (target, wish) = match command {
        Setup { arguments } => {
            // Only the relay touches the key.
            let relay = crate::own_program()?.with_file_name(PROGRAM);
            let error = std::process::Command::new(&relay)
                .arg("setup")
                .args(context.json.then_some("--json"))
                .args(arguments)
                .exec();
            return Err(Problem::new(
                format!("cannot start {}: {error}", relay.display()),
                "install Patchwright again; it has two programs",
            ));
        }
        CreateBranch { on, from } => (on.repo, Wish::CreateBranch { branch: on.branch, from }),
        Push { on, rewind } => (on.repo, Wish::Push { branch: on.branch, rewind }),
        DeleteBranch(on) => (on.repo, Wish::DeleteBranch { branch: on.branch }),
        CreatePr { on, base, title, body, draft } => {
            (on.repo, Wish::CreatePull { branch: on.branch, base, title, body: body.read()?, draft })
        }
        EditPr { on, title, body } => {
            numbered(on, Wish::EditPull { title, body: body.map(|body| Body { body }.read()).transpose()? })
        }
        Ready(on) => numbered(on, Wish::MarkReady),
        Draft(on) => numbered(on, Wish::ConvertToDraft),
        ClosePr(on) => numbered(on, Wish::ClosePull),
        CloseIssue { on, not_planned } => numbered(
            on,
            Wish::CloseIssue { reason: if not_planned { CloseReason::NotPlanned } else { CloseReason::Completed } },
        ),
        Comment { on, body } => numbered(on, Wish::Comment { body: body.read()? }),
        Reply { on, comment, body } => numbered(on, Wish::Reply { comment, body: body.read()? }),
        Review { on, body, approve, request_changes, line } => {
            let verdict =
                approve.then_some(ReviewVerdict::Approve).or(request_changes.then_some(ReviewVerdict::RequestChanges));
            numbered(
                on,
                Wish::Review { verdict: verdict.unwrap_or(ReviewVerdict::Comment), body: body.read()?, comments: line },
            )
        }
        Resolve { on, comment } => numbered(on, Wish::ResolveThread { comment }),
        RequestReview { on, users, team } => numbered(on, Wish::RequestReviewers { users, teams: team }),
        Label { on, label, remove } => numbered(on, Wish::Label { label, remove }),
        CheckRun { on, name, conclusion, body } => {
            numbered(on, Wish::CheckRun { name, conclusion, summary: body.read()? })
        }
        Rerun { on, run } => numbered(on, Wish::RerunFailed { run }),
        UpdateBranch(on) => numbered(on, Wish::UpdateBranch),
        Merge { on, method } => numbered(on, Wish::Merge { method }),
        Enqueue(on) => numbered(on, Wish::Enqueue),
    };
    let mut client = context.client()?;
    let task = client.call(Propose { directory: crate::directory(None)?, target, wish })?;
    super::run::watch(context, &mut client, &task, 0)
}

pub fn repo(context: &Context<'_>, command: RepoCommand) -> Result<ExitCode> {
    let mut client = context.client()?;
    Ok(match command {
        RepoCommand::Ignore { name } => context.print(&client.call(IgnoreRepository { name })?, |name| {
            Document::of([plain(format!("{name} stays out of the queue, until `patchwright repo add {name}`."))])
        }),
        RepoCommand::Add { name, path, push_to, use_login, account } => {
            let added =
                client.call(AddRepository { directory: crate::directory(path)?, name, push_to, use_login, account })?;
            context.print(&added, |added| repositories(std::slice::from_ref(added)))
        }
        RepoCommand::List => context
            .print(&client.call(ListRepositories { directory: crate::directory(None)? })?, |all| repositories(all)),
    })
}

fn repositories(all: &[RepositoryView]) -> Document {
    let mut document = if all.is_empty() {
        Document::of([plain("None yet. Add one with: patchwright repo add OWNER/NAME")])
    } else {
        Document::default()
    };
    for repository in all {
        document.line([bold(&repository.name)]);
        repository.path.as_ref().inspect(|path| document.field("Clone", [plain(path)]));
        repository.push_to.as_ref().inspect(|fork| document.field("Pushes to", [plain(fork)]));
        match access(repository) {
            Ok(words) => document.paragraph("Writes", good, &words),
            Err(problem) => {
                document.paragraph("Only reads", bad, &problem.message);
                document.paragraph("", dim, &problem.hint);
            }
        }
    }
    document
}
