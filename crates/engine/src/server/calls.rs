//! The answer to each request.

use std::time::Duration;

use patchwright_core::notice;
use patchwright_core::task::{Command, Order, Stage, Task};
use patchwright_core::{ApprovalId, Problem};
use patchwright_protocol::call::*;
use patchwright_protocol::view::{Explanation, Page, TaskDetail, TaskView};

use super::views;
use crate::admission::written;
use crate::engine::Engine;
use crate::failure::Result;
use crate::repo::checkout::Purpose;
use crate::repo::operator::Repository;
use crate::store::Text;

pub trait Answer: Call {
    /// Whether it may take for ever, and so must end with its client or the engine.
    const WAITS: bool = false;

    fn answer(self, engine: &Engine) -> impl Future<Output = Result<Self::Reply>> + Send;
}

pub(super) async fn find(engine: &Engine, name: String) -> Result<Task> {
    engine.store.read(move |reader| reader.task(&name)).await
}

async fn order(engine: &Engine, task: &Task, order: Order, note: Option<Text>) -> Result<TaskView> {
    Ok(views::task(
        engine,
        &engine.store.submit(&task.id, Command::Order(order), note.into_iter().collect()).await?.task,
    ))
}

/// The task that waits for this approval, or what became of the approval.
async fn waiting_task(engine: &Engine, id: &ApprovalId) -> Result<Task> {
    let id = id.clone();
    let (approval, task) =
        engine.store.read(move |reader| Ok((reader.approval(&id)?, reader.task(id.task().as_str())?))).await?;
    let hint = format!("`patchwright task show {}` says what the task waits for", task.id);
    approval
        .is_pending()
        .then_some(task)
        .ok_or_else(|| Problem::new(format!("approval {} is {}", approval.id, approval.status.words()), hint))
}

impl Answer for Status {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        Ok(views::status(engine))
    }
}

impl Answer for Stop {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine.stopping.cancel();
        engine.come_to_rest().await;
        Ok(views::status(engine))
    }
}

impl Answer for Halt {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine.halt(self.cause).await.map(|()| views::status(engine))
    }
}

impl Answer for Release {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine.release().await.map(|()| views::status(engine))
    }
}

impl Answer for NewTask {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        Ok(views::task(engine, &*engine.admit(self, None).await?))
    }
}

impl Answer for WriteSettings {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        crate::stages::init::write(engine, &self.directory).await
    }
}

impl Answer for Propose {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let (request, policy, texts) = engine.errand(self).await?;
        Ok(views::task(engine, &*engine.admit_errand(request, policy, texts).await?))
    }
}

impl Answer for AddRepository {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine.add_repository(self).await
    }
}

impl Answer for ListRepositories {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine.list_repositories(&self.directory).await
    }
}

impl Answer for ShowTask {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let read = engine.store.read(move |reader| {
            let task = reader.task(&self.task)?;
            let plan = task
                .contract
                .as_ref()
                .and_then(|contract| contract.plan.as_ref())
                .map(|plan| reader.json(plan))
                .transpose()?;
            Ok((reader.text(&task.request.goal)?, plan, reader.sequence()?, task))
        });
        let (request, plan, sequence, task) = read.await?;
        Ok(TaskDetail { task: views::task(engine, &task), request, plan, contract: task.contract, sequence })
    }
}

impl Answer for WaitTask {
    const WAITS: bool = true;

    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let limit = self.timeout_millis.map_or(Duration::MAX, Duration::from_millis);
        let (mut changes, mut halted, mut expiry) =
            (engine.board.changes(), engine.halted.subscribe(), std::pin::pin!(tokio::time::sleep(limit)));
        loop {
            let task = find(engine, self.task.clone()).await?;
            let is_still = !engine.board.is_busy(&task.id) && (task.is_at_rest() || engine.halt_cause().is_some());
            let view = views::task(engine, &task);
            if is_still || task.needs_operator() {
                return Ok(view);
            }
            tokio::select! {
                _ = changes.changed() => {}
                _ = halted.changed() => {}
                () = &mut expiry => {
                    let activity = engine.board.activity(&task.id).map(|activity| format!(" ({activity})")).unwrap_or_default();
                    let message = format!("task {} is still {} after {}{activity}", task.id, task.state(), humantime::format_duration(limit));
                    return Err(Problem::new(message, format!("wait again, or watch it with `patchwright task attach {}`", task.id)));
                }
            }
        }
    }
}

impl Answer for ListTasks {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let Page { items, next } = engine.store.read(move |reader| reader.tasks(self.cursor, self.limit)).await?;
        Ok(Page { items: items.iter().map(|task| views::task(engine, task)).collect(), next })
    }
}

impl Answer for TaskLog {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine
            .store
            .read(move |reader| reader.records(Some(&reader.task(&self.task)?.id), self.cursor.unwrap_or(0)))
            .await
    }
}

impl Answer for TaskDiff {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let (task, cursor) = (find(engine, self.task).await?, self.cursor.unwrap_or(0));
        let worktree = engine.checkout(&task, Purpose::Work);
        let is_being_edited = task.stage <= Stage::Implementing || task.taken_over;
        let unfinished =
            task.worktree.as_ref().filter(|_| self.range.is_none() && !worktree.is_lost() && is_being_edited);
        let change =
            task.change.filter(|_| !matches!(task.ending, Some(patchwright_core::task::Ending::NoChange { .. })));
        match (unfinished, self.range.or(change.map(|change| (change.base, change.head)))) {
            (Some(unfinished), _) => worktree.patches(unfinished.base.clone(), cursor).await,
            (None, Some(range)) => worktree.mirror.patches(range, cursor).await,
            (None, None) => Ok(Page { items: vec![], next: None }),
        }
    }
}

impl Answer for ControlTask {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let (wanted, note) = match self.control {
            Control::Steer { note } => {
                written(&note, "note").map(|note| (Order::Steer { note: note.digest() }, Some(note)))?
            }
            Control::TakeOver => (Order::TakeOver, None),
            Control::HandBack { note } => {
                let note = note.map(|note| written(&note, "note")).transpose()?;
                (Order::HandBack { note: note.as_ref().map(Text::digest) }, note)
            }
            Control::Pause => (Order::Pause, None),
            Control::Resume => (Order::Resume, None),
            Control::Cancel => (Order::Cancel, None),
            Control::Retry { replan } => (Order::Retry { replan }, None),
        };
        let (task, alone) = (find(engine, self.task).await?, engine.admitting.lock().await);
        let takes_over = wanted == Order::TakeOver;
        if takes_over || matches!(wanted, Order::Retry { .. }) {
            engine.refuse_twin(&task.request, Some(&task.id)).await?;
        }
        let (view, mut changes) = (order(engine, &task, wanted, note).await?, engine.board.changes());
        drop(alone);
        while takes_over && engine.board.is_stopping(&task.id) {
            let _ = changes.changed().await;
        }
        Ok(view)
    }
}

impl Answer for ListApprovals {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let read = engine.store.read(move |reader| {
            let Page { items, next } = reader.pending_approvals(self.cursor)?;
            let items =
                items.iter().map(|approval| Ok(views::approval(&reader.task(approval.id.task().as_str())?, approval)));
            Ok(Page { items: items.collect::<Result<_>>()?, next })
        });
        read.await
    }
}

impl Answer for ShowApproval {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        views::sheet(engine, self.id).await
    }
}

impl Answer for Approve {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine.refuse_if_halted()?;
        let task = waiting_task(engine, &self.id).await?;
        let policy = engine.settings(&task.request.repository)?.policy.digest();
        if policy != task.policy {
            engine.store.submit(&task.id, Command::SeePolicy(policy), vec![]).await?;
            waiting_task(engine, &self.id).await?;
        }
        order(engine, &task, Order::Approve { id: self.id, digest: self.digest, scope: self.scope }, None).await
    }
}

impl Answer for Decline {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let task = waiting_task(engine, &self.id).await?;
        let note = self.note.filter(|note| !note.trim().is_empty()).map(|note| written(&note, "note")).transpose()?;
        order(engine, &task, Order::Decline { id: self.id, note: note.as_ref().map(Text::digest) }, note).await
    }
}

impl Answer for RewordPull {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        const LONGEST_TITLE: usize = 256;
        let (task, title, body) =
            (waiting_task(engine, &self.id).await?, self.title.trim(), self.body.replace("\r\n", "\n"));
        if title.is_empty() || title.contains(['\n', '\r']) || title.chars().count() > LONGEST_TITLE {
            return Err(Problem::new("a title is one line of 1 to 256 characters", "correct it"));
        }
        if body.chars().count() > notice::LONGEST {
            return Err(Problem::new("the body is longer than GitHub takes", "shorten it to 65,000 characters"));
        }
        let texts = vec![Text::new(title), Text::new(&notice::marked(notice::unmarked(&body), &task.id))];
        let reword = Order::Reword { id: self.id, title: texts[0].digest(), body: texts[1].digest() };
        Ok(views::task(engine, &engine.store.submit(&task.id, Command::Order(reword), texts).await?.task))
    }
}

impl Answer for ExplainPolicy {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let found = Repository::discover(&self.directory, engine.git(&engine.stopping)).await;
        let repository = found.map_or(self.directory, |repository| repository.path);
        let policy = engine.settings(&repository)?.policy;
        let (decided, rules) = match self.capability {
            Some(capability) => (
                Some(policy.decide(capability, &self.subject).clone()),
                policy.matching(capability, &self.subject).cloned().collect(),
            ),
            None => (None, policy.rules().cloned().collect()),
        };
        Ok(Explanation {
            repository,
            digest: policy.digest(),
            capability: self.capability,
            subject: self.subject,
            decided,
            rules,
        })
    }
}

impl Answer for MarkHarmless {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        crate::concerns::secrets::mark_harmless(&engine.home, self.fingerprints)
    }
}

impl Answer for Collect {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        crate::gc::collect(engine).await
    }
}
