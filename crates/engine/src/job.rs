//! One run of one effect: the task as it stood, and the means to report, to ask and to be stopped.

use std::sync::Arc;
use std::time::Duration;

use patchwright_core::contract::Contract;
use patchwright_core::policy::Capability;
use patchwright_core::preview::{Action, Launch};
use patchwright_core::remote::Remote;
use patchwright_core::task::{Command, Event, Report, Task};
use patchwright_core::{ApprovalId, CommitId, Problem, TaskId};
use tokio_util::sync::CancellationToken;

use crate::board::Live;
use crate::chores::{self, Chore};
use crate::engine::Engine;
use crate::failure::{Result, expected};
use crate::github::Reach;
use crate::machine::user_home;
use crate::repo::checkout::{Checkout, Purpose};
use crate::repo::mirror::Mirror;
use crate::repo::operator::Repository;
use crate::sandbox::toolchains::Toolchains;
use crate::settings::Settings;
use crate::store::{Committed, Text, WriteError};

pub const RETRY: Duration = Duration::from_secs(1);

pub struct Job {
    pub engine: Arc<Engine>,
    pub task: Arc<Task>,
    pub live: Live,
    pub stop: CancellationToken,
    /// It is outside the lifecycle, so it shows, reports and asks nothing.
    pub is_chore: bool,
    settings: Result<Settings>,
}

/// What a stopped effect returns. Nobody is shown it.
pub fn stopped() -> Problem {
    Problem::new("the step was stopped", "")
}

/// While the disk is full, holds on to the command and says so, since it may be an outcome that cannot be had again.
pub async fn persist(
    engine: &Engine,
    task: &TaskId,
    command: Command,
    texts: Vec<Text>,
    stop: &CancellationToken,
) -> Result<Committed> {
    loop {
        match engine.store.submit(task, command.clone(), texts.clone()).await {
            Err(WriteError::Storage(problem)) => {
                engine.board.set_activity(task, &format!("Waiting for room or repair: {problem}"));
                stop.run_until_cancelled(tokio::time::sleep(RETRY)).await.ok_or(problem)?;
            }
            answer => return Ok(answer?),
        }
    }
}

/// The approval that these events ask for.
pub fn requested(events: &[Event]) -> Option<ApprovalId> {
    events
        .iter()
        .find_map(|event| if let Event::ApprovalRequested { id, .. } = event { Some(id.clone()) } else { None })
}

impl Job {
    pub fn begin(engine: Arc<Engine>, task: Arc<Task>, live: Live, stop: CancellationToken) -> Self {
        Self { settings: engine.settings(&task.request.repository), engine, task, live, stop, is_chore: false }
    }

    /// For work outside the task's lifecycle.
    pub fn aside(engine: &Engine, task: Arc<Task>, kind: chores::Kind) -> Result<(Self, Chore)> {
        // Before the switch is read, so that a halt is sure to find it or to be seen here.
        let chore = engine.chores.begin(&task.id, kind, engine.stopping.child_token());
        engine.refuse_if_halted()?;
        let (_, live) = tokio::sync::watch::channel(task.clone());
        Ok((Self { is_chore: true, ..Self::begin(engine.shared(), task, live, chore.stop.clone()) }, chore))
    }

    /// Starts work for later tasks, which outlasts this effect.
    pub fn warm_up<F: Future<Output = Result<()>> + Send + 'static>(&self, work: impl FnOnce(Self) -> F) {
        let task = self.live.borrow().clone();
        let Ok((job, chore)) = Self::aside(&self.engine, task, chores::Kind::Warming) else { return };
        if self.stop.is_cancelled() {
            return;
        }
        let (id, work) = (self.task.id.clone(), work(job));
        tokio::spawn(async move {
            if let Some(problem) = work.await.err().filter(|_| !chore.stop.is_cancelled()) {
                tracing::warn!("task {id}, warming up: {}", problem.redacted());
            }
            drop(chore);
        });
    }

    /// As they were when the effect began.
    pub fn settings(&self) -> Result<&Settings> {
        self.settings.as_ref().map_err(Problem::clone)
    }

    pub fn contract(&self) -> Result<&Contract> {
        expected(self.task.contract.as_ref(), "contract")
    }

    pub fn repository(&self) -> Repository {
        let mut repository = Repository::new(&self.task.request.repository, self.engine.git(&self.stop));
        repository.identity.clone_from(&self.task.request.identity);
        repository
    }

    pub fn mirror(&self) -> Mirror {
        self.engine.mirrors.of(&self.task.request.repository)
    }

    pub fn checkout(&self, purpose: Purpose) -> Checkout {
        self.engine.checkout(&self.task, purpose)
    }

    pub fn toolchains(&self) -> Result<Toolchains> {
        let (settings, repository) = (self.settings()?, &self.task.request.repository);
        let mut found = Toolchains::find(&user_home(), self.engine.home.path(), repository, &settings.readable);
        found.chosen.clone_from(&settings.repository.versions);
        Ok(found)
    }

    pub async fn reach(&self, remote: &Remote) -> Result<Reach> {
        self.engine.reach(&remote.into(), self.settings()?).await
    }

    pub async fn reach_anew(&self, remote: &Remote) -> Result<Reach> {
        self.engine.reach_anew(&remote.into(), self.settings()?).await
    }

    /// Brings a ref from GitHub into the mirror. A second try has a new token, and the repository's present name.
    pub async fn fetch(&self, remote: &Remote, reference: &str) -> Result<CommitId> {
        let (mirror, git, owner) = (self.mirror(), self.engine.git(&self.stop), self.task.id.as_str());
        if let Ok(tip) = mirror.fetch_remote(&git, &self.reach(remote).await?.api, &remote.name, reference, owner).await
        {
            return Ok(tip);
        }
        let reach = self.reach_anew(remote).await?;
        mirror.fetch_remote(&git, &reach.api, &reach.confirm(remote).await?.0.name, reference, owner).await
    }

    /// Refuses a write that policy denies.
    pub fn permit(&self, action: &Action) -> Result<()> {
        let wanted = match action {
            Action::Github(write) => write.mutation.capabilities(),
            Action::AdvanceBranch { branch, .. } if *branch == self.task.request.base_branch => {
                vec![(Capability::Merge, branch.to_string())]
            }
            Action::AdvanceBranch { branch, .. } => vec![(Capability::Deliver, branch.to_string())],
        };
        wanted
            .iter()
            .try_for_each(|(capability, subject)| self.settings()?.policy.permit(*capability, subject).map(drop))
    }

    pub fn activity(&self, text: &str) {
        if !self.is_chore {
            self.engine.board.set_activity(&self.task.id, text);
        }
    }

    pub async fn send(&self, command: Command, texts: Vec<Text>) -> Result<Committed> {
        persist(&self.engine, &self.task.id, command, texts, &self.stop).await
    }

    /// A stopped effect reports nothing: what it saw may be the work of the stop itself.
    pub async fn report_with(&self, report: Report, texts: Vec<Text>) -> Result<Vec<Event>> {
        if self.stop.is_cancelled() || self.is_chore {
            return Err(stopped());
        }
        Ok(self.send(Command::Report { step: self.task.step, report }, texts).await?.events)
    }

    pub async fn report(&self, report: Report) -> Result<()> {
        self.report_with(report, vec![]).await.map(drop)
    }

    /// Returns once the operator has approved this run, and the approval is used. A decline stops the job.
    pub async fn confirm(&self, launch: Launch) -> Result<()> {
        if self.is_chore {
            let message = format!(
                "{} needs an approval for each run ({}), and only a task's own steps can ask",
                launch.name, launch.why
            );
            return Err(Problem::new(message, "start it yourself in the worktree, or change the policy"));
        }
        let mut events = self.report_with(Report::AskCommand(launch), vec![]).await?;
        // A grant that has lapsed is asked for again.
        while let Some(id) = requested(&events) {
            let mut live = self.live.clone();
            let decided =
                async { live.wait_for(|task| task.pending().all(|approval| approval.id != id)).await.is_ok() };
            self.stop.run_until_cancelled(decided).await;
            events = self.report_with(Report::Use(id), vec![]).await?;
        }
        Ok(())
    }
}
