//! What the engine needs of a coding agent, whatever protocol it speaks.

pub mod codex;
pub mod prompt;
pub mod running;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use patchwright_core::Problem;
use patchwright_core::contract::{AgentChoice, Budget, Capabilities};
use patchwright_core::preview::EscalationKind;
use patchwright_core::settings::Protocol;
use patchwright_core::transcript::{Entry, Usage};
use serde_json::Value;
use tokio::process::{ChildStdin, ChildStdout};

use crate::failure::Result;
use crate::process::{Environment, Spec};
use crate::sandbox::toolchains::Toolchains;
use crate::sandbox::{Backend, Jail};

/// Where an agent works, and what its commands may see.
pub struct Workspace {
    pub directory: PathBuf,
    pub jail: Jail,
    pub toolchains: Toolchains,
    /// For its commands. The agent's own process also gets what it needs to reach its provider.
    pub environment: Environment,
    /// Our sandbox around the agent's own, where one can run inside the other.
    pub outer: Option<Backend>,
    pub capabilities: Capabilities,
    pub budget: Budget,
}

impl Workspace {
    pub fn is_writable(&self) -> bool {
        self.jail.writable.contains(&self.directory)
    }

    /// Without our sandbox around it, a command let out of the agent's own could write outside the worktree.
    pub fn takes_requests(&self) -> bool {
        self.is_writable() && self.outer.is_some()
    }
}

#[async_trait]
pub trait Agent: Send + Sync {
    /// How to start it. It may add its own files to what the workspace can read.
    fn launch(&self, choice: &AgentChoice, workspace: &mut Workspace) -> Result<Spec>;

    /// Greets it, and resumes `thread` or starts a new one. Nothing goes to a model yet.
    async fn connect(
        &self,
        pipes: (ChildStdin, ChildStdout),
        workspace: &Workspace,
        thread: Option<&str>,
    ) -> Result<Box<dyn Session>, Fault>;

    /// Why it exited, from what it wrote to standard error.
    fn explain_exit(&self, name: &str, stderr: &str) -> Problem;

    /// How to run a program as the agent would run one of its commands, for `doctor`.
    fn confined(&self, choice: &AgentChoice, workspace: &mut Workspace, program: &Path) -> Result<Spec>;
}

/// Dropping it closes the agent's standard input.
#[async_trait]
pub trait Session: Send + Sync {
    fn thread(&self) -> &ThreadInfo;

    /// With a schema, the turn's answer should be JSON. The caller checks that it is.
    async fn start_turn(&mut self, prompt: &str, schema: Option<&Value>) -> Result<(), Fault>;

    /// Loses nothing if it is dropped before it is ready.
    async fn next(&mut self) -> Result<Happening, Fault>;

    fn answer(&mut self, request: &RequestId, allowed: bool);

    /// Answered by [`Happening::Steered`].
    fn steer(&mut self, text: &str);

    fn interrupt(&mut self);

    /// What had begun and not finished.
    fn unfinished(&mut self) -> Vec<Entry>;
}

pub struct ThreadInfo {
    pub id: String,
    pub provider: String,
    pub version: Option<String>,
}

/// The agent's own name for a request, as JSON.
pub type RequestId = Value;

pub enum Happening {
    Entry(Entry),
    /// One redacted line on what it is doing.
    Activity(String),
    Usage(Usage),
    Asks(RequestId, Ask),
    Withdraws(RequestId),
    /// Whether the last note reached the turn.
    Steered(bool),
    /// The turn's last message, or why it failed.
    Ended(Result<String>),
}

pub struct Ask {
    pub kind: EscalationKind,
    /// The command, or the patch.
    pub text: String,
    pub directory: String,
    /// What a patch would write.
    pub paths: Vec<String>,
    pub reason: Option<String>,
}

#[derive(Debug)]
pub enum Fault {
    /// Its output has ended. Its standard error says why.
    Exited,
    Problem(Problem),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

pub fn backend(name: &str, protocol: Protocol) -> Result<&'static dyn Agent> {
    match protocol {
        Protocol::Codex => Ok(&codex::Codex),
        Protocol::Acp => Err(Problem::new(
            format!("agent {name:?} speaks the Agent Client Protocol, which this version does not"),
            "use an agent with protocol = \"codex\"",
        )),
    }
}
