//! Codex, through its App Server protocol.

mod handshake;
mod items;
mod launch;
mod rpc;
mod session;
mod trouble;
mod wire;

use std::path::Path;

use async_trait::async_trait;
use patchwright_core::Problem;
use patchwright_core::contract::AgentChoice;
use tokio::process::{ChildStdin, ChildStdout};

use super::{Agent, Fault, Session, Workspace};
use crate::failure::Result;
use crate::process::Spec;

pub struct Codex;

#[async_trait]
impl Agent for Codex {
    fn launch(&self, choice: &AgentChoice, workspace: &mut Workspace) -> Result<Spec> {
        launch::app_server(choice, workspace)
    }

    async fn connect(
        &self,
        pipes: (ChildStdin, ChildStdout),
        workspace: &Workspace,
        thread: Option<&str>,
    ) -> Result<Box<dyn Session>, Fault> {
        let mut rpc = rpc::Rpc::new(pipes, workspace.budget);
        let thread = handshake::open_thread(&mut rpc, workspace, thread).await?;
        Ok(Box::new(session::CodexSession::new(rpc, thread)))
    }

    fn explain_exit(&self, name: &str, stderr: &str) -> Problem {
        trouble::exited(name, stderr)
    }

    fn confined(&self, choice: &AgentChoice, workspace: &mut Workspace, program: &Path) -> Result<Spec> {
        launch::sandboxed(choice, workspace, program)
    }
}
