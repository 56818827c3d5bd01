//! The command line. The doc comments are its help.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueHint};
use patchwright_core::policy::Capability;

use crate::commands::github::{GithubCommand, RepoCommand};
use crate::commands::queue::Queue;
use crate::commands::sync::SyncOptions;

/// Has a coding agent work in an isolated worktree, and writes nothing that you have not approved.
#[derive(Parser)]
#[command(
    name = "patchwright",
    version,
    after_help = "Start with `patchwright demo`, or in a repository: patchwright run \"what to do\""
)]
pub struct Arguments {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Take a request, an issue or a pull request to a merge, asking you at each decision
    Run(Request),
    /// Write a .patchwright.toml from what is detected, and try its commands in the sandbox
    Init {
        /// The repository, or a project's folder in it [default: the current directory]
        #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath)]
        repo: Option<PathBuf>,
        /// Only write it
        #[arg(long)]
        no_try: bool,
    },
    /// Read your repositories from GitHub, for the queue
    Sync(SyncOptions),
    /// List what to do next, and why
    Queue(Queue),
    /// Start, watch and control tasks
    #[command(subcommand)]
    Task(TaskCommand),
    /// See and decide what waits for you
    #[command(subcommand)]
    Approval(ApprovalCommand),
    /// Set up your GitHub App, or propose a single write to GitHub
    #[command(subcommand)]
    Github(GithubCommand),
    /// Add and list repositories on GitHub
    #[command(subcommand)]
    Repo(RepoCommand),
    /// Stop all agents, commands and writes at once
    Halt {
        /// Let them go on
        #[arg(long)]
        release: bool,
    },
    /// Let a token or a key that blocks a delivery go out
    Harmless {
        /// As the blocked task gives it
        #[arg(required = true, value_name = "FINGERPRINT")]
        fingerprints: Vec<String>,
    },
    /// Remove the worktrees of tasks that are merged and clean
    Gc,
    /// See which rule decides
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Check the event log
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Control the background process that does the work
    #[command(subcommand)]
    Engine(EngineCommand),
    /// Check git, the settings and the agent, and prove that the sandbox holds
    Doctor,
    /// Try the whole flow on a sample repository, with a scripted agent and a practice GitHub
    Demo(Demo),
    /// Open the console, a window on the queue, the tasks and their approvals
    Console,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// The demo's agent
    #[command(hide = true)]
    ScriptedAgent {
        script: PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        for_codex: Vec<String>,
    },
}

#[derive(Args)]
pub struct Request {
    /// The repository, or a project's folder in it [default: the current directory]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath)]
    pub repo: Option<PathBuf>,
    /// The branch to start from and merge into [default: the one that is checked out]
    #[arg(long, value_name = "BRANCH")]
    pub base: Option<patchwright_core::BranchName>,
    /// Start from a copy of your uncommitted work, which becomes part of the change
    #[arg(long)]
    pub from_working_tree: bool,
    /// An agent from config.toml [default: codex]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Skip the planning turn; you still approve the commands
    #[arg(long)]
    pub no_plan: bool,
    /// Deliver to this clone, even if it has a remote on GitHub
    #[arg(long)]
    pub local: bool,
    /// Only review the pull request, and propose that review
    #[arg(long, conflicts_with = "replace")]
    pub review: bool,
    /// Open a new pull request on top of this one's commits
    #[arg(long)]
    pub replace: bool,
    /// Give the agent the comments of people without write access too
    #[arg(long)]
    pub include_outsiders: bool,
    /// What to do, in words or as the URL of an issue or pull request; `-` reads it from standard input
    #[arg(required = true)]
    pub request: Vec<String>,
}

#[derive(Args)]
pub struct Demo {
    /// Take a request to a local merge, without GitHub
    #[arg(long, conflicts_with_all = ["serve", "console"])]
    pub local: bool,
    /// Open the console on a queue and on tasks in every stage
    #[arg(long, conflicts_with = "serve")]
    pub console: bool,
    /// Print one line of JSON, and keep the engine and the practice GitHub up until stopped
    #[arg(long)]
    pub serve: bool,
    /// Fill the repository with this many pull requests
    #[arg(long, value_name = "N", default_value_t = 0, requires = "serve")]
    pub pull_requests: usize,
    /// Stage the queue and the tasks that --console shows
    #[arg(long, requires = "serve")]
    pub showcase: bool,
    /// Start this many tasks
    #[arg(long, value_name = "N", default_value_t = 0, requires = "serve")]
    pub tasks: usize,
}

#[derive(Args)]
pub struct Id {
    /// The task's id, or its first characters
    pub id: String,
}

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Start a task in the background
    New(Request),
    /// List tasks, newest first
    List {
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// Show where a task stands
    Show(Id),
    /// Watch a task and answer its approvals, as `run` does
    Attach(Id),
    /// Wait until a task needs you or has ended
    Wait {
        #[command(flatten)]
        task: Id,
        /// Give up, with an error, after this long
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<Duration>,
    },
    /// Show a task's change
    Diff(Id),
    /// Show what has happened
    Log {
        #[command(flatten)]
        task: Id,
        /// Include prompts, reasoning and all output
        #[arg(long)]
        full: bool,
    },
    /// Send the agent a note
    Steer {
        #[command(flatten)]
        task: Id,
        /// `-` reads it from standard input
        #[arg(required = true)]
        note: Vec<String>,
    },
    /// Stop the agent, and have its worktree to yourself
    TakeOver(Id),
    /// Have your edits committed, checked and reviewed; with a note, the agent goes on from them
    HandBack {
        #[command(flatten)]
        task: Id,
        /// `-` reads it from standard input
        note: Vec<String>,
    },
    /// Open your shell in a task's worktree and sandbox, with its services
    Shell {
        #[command(flatten)]
        task: Id,
        /// Run this instead
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Start a task's development server, and print its URL
    Serve {
        #[command(flatten)]
        task: Id,
        /// Stop it instead
        #[arg(long)]
        stop: bool,
    },
    /// Stop a task for now
    Pause(Id),
    /// Carry on with a paused or blocked task
    Resume(Id),
    /// Stop a task, and keep its work
    Cancel(Id),
    /// Take up a stopped task again, with new repair rounds
    Retry {
        #[command(flatten)]
        task: Id,
        /// Make a new contract from today's base and settings, and keep the work
        #[arg(long)]
        replan: bool,
    },
}

#[derive(Subcommand)]
pub enum ApprovalCommand {
    /// List the pending approvals
    List,
    /// Show exactly what an approval covers
    Show { id: String },
    /// Approve; without a terminal this needs the digest
    Approve {
        id: String,
        /// The digest of the preview that you have read
        #[arg(long)]
        digest: Option<String>,
        /// Allow this exact agent command for the rest of the task
        #[arg(long)]
        for_task: bool,
    },
    /// Decline; a note sends the work back to the agent
    Decline {
        id: String,
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Say which rule decides, or list all rules
    Explain {
        #[arg(value_parser = capability())]
        capability: Option<Capability>,
        /// A program, path, branch, agent, provider or MCP server
        subject: Option<String>,
        /// The repository [default: the current one]
        #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath)]
        repo: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Verify the hash chain and the projections; needs no engine
    Verify,
}

#[derive(Subcommand)]
pub enum EngineCommand {
    /// Show the engine's process, socket and database
    Status,
    /// Stop the engine; its tasks carry on when it next starts
    Stop,
    /// Run the engine in the foreground
    Serve {
        #[arg(long, hide = true)]
        detached: bool,
    },
    /// What `doctor` runs inside the sandbox
    #[command(hide = true)]
    Probe { argument: String },
    /// What carries a sandbox's ports, from inside it
    #[command(hide = true)]
    Bridge {
        plan: String,
        #[arg(last = true)]
        command: Vec<std::ffi::OsString>,
    },
}

fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| "give a number of seconds".into())
}

fn capability() -> impl TypedValueParser<Value = Capability> {
    PossibleValuesParser::new(Capability::ALL.map(Capability::name)).map(|name| {
        Capability::ALL.into_iter().find(|capability| capability.name() == name).expect("one of the possible values")
    })
}
