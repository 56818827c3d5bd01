//! The calls that run something in a task's worktree for the operator.

use patchwright_core::Problem;
use patchwright_core::argv::Argv;
use patchwright_protocol::call::{Serve, Shell};
use patchwright_protocol::view::Serving;

use super::calls::{Answer, find};
use crate::chores::Kind;
use crate::engine::Engine;
use crate::failure::{Context, Result};
use crate::job::Job;
use crate::stages::hands;

impl Answer for Serve {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let task = find(engine, self.task).await?;
        let log = Some(hands::log_of(engine, &task));
        if let Some(url) = engine.chores.url(&task.id).filter(|_| !self.stop) {
            return Ok(Serving { url: Some(url), log });
        }
        engine.chores.stop(|id, kind| *id == task.id && matches!(kind, Kind::Server(_))).await;
        if self.stop {
            return Ok(Serving::default());
        }
        let (job, chore) = Job::aside(engine, task.into(), Kind::Server(None))?;
        let (listens, url) = tokio::sync::oneshot::channel();
        let serving = tokio::spawn(async move {
            let announce = |url: String| {
                chore.listens_at(url.clone());
                let _ = listens.send(url);
            };
            hands::serve(&job, announce).await
        });
        match url.await {
            Ok(url) => Ok(Serving { url: Some(url), log }),
            Err(_) => Err(serving.await.or_cannot("start the server")?),
        }
    }
}

impl Answer for Shell {
    const WAITS: bool = true;

    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let (program, arguments) =
            self.command.split_first().ok_or_else(|| Problem::new("no command was given", "name one"))?;
        let argv = Argv::new(program, arguments);
        let (job, chore) = Job::aside(engine, find(engine, self.task).await?.into(), Kind::Shell)?;
        let _with_its_client = chore.stop.clone().drop_guard();
        let running = tokio::spawn(async move {
            let _chore = chore;
            hands::shell(&job, &argv, self.streams).await
        });
        running.await.or_cannot("run the shell")?
    }
}
