//! An agent's process, from its start to the end of all that it started.

use std::process::Stdio;
use std::time::Duration;

use tokio::task::JoinHandle;

use super::{Agent, Fault, Session, Workspace};
use crate::failure::{Context, Result};
use crate::process::output::Capture;
use crate::process::{MARK, Process, Spawner, Spec};

/// For it to exit once its standard input is closed.
const PATIENCE: Duration = Duration::from_secs(2);
const STDERR_BYTES: usize = 2 << 10;

pub struct Running {
    agent: &'static dyn Agent,
    name: String,
    process: Process,
    stderr: JoinHandle<String>,
}

impl Running {
    pub fn start(spawner: &Spawner, agent: &'static dyn Agent, name: &str, spec: Spec) -> Result<Self> {
        let mut process = spawner.spawn(spec, [(); 3].map(|()| Stdio::piped())).or_cannot(format!("start {name}"))?;
        let pipe = process.child.stderr.take().expect("piped above");
        let stderr = tokio::spawn(async move {
            let mut capture = Capture::new(STDERR_BYTES);
            capture.read(pipe, |_| {}).await;
            capture.finish().0
        });
        Ok(Self { agent, name: name.into(), process, stderr })
    }

    pub async fn connect(
        &mut self,
        workspace: &mut Workspace,
        thread: Option<&str>,
    ) -> Result<Box<dyn Session>, Fault> {
        workspace.environment.insert(MARK.into(), self.process.mark().into());
        let pipes = self.process.child.stdin.take().zip(self.process.child.stdout.take());
        self.agent.connect(pipes.expect("connected only once"), workspace, thread).await
    }

    /// Drop the session first. Passes `result` on, with an exit explained.
    pub async fn end<T>(mut self, result: Result<T, Fault>) -> Result<T> {
        let status = self.process.end(PATIENCE).await;
        let stderr = tokio::time::timeout(PATIENCE, &mut self.stderr).await.ok().and_then(Result::ok);
        self.stderr.abort();
        result.map_err(|fault| match fault {
            Fault::Problem(problem) => problem,
            Fault::Exited => {
                let said = stderr.filter(|text| !text.trim().is_empty()).or(status.map(|status| status.to_string()));
                self.agent.explain_exit(&self.name, said.unwrap_or_default().trim())
            }
        })
    }
}
