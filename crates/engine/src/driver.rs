//! One loop per task: ask the core what is next, do it, and stop doing it when it loses its purpose.

use std::sync::Arc;

use patchwright_core::Problem;
use patchwright_core::task::{Command, Effect, Report, Task};

use crate::board::Live;
use crate::engine::Engine;
use crate::failure::{Context, Result};
use crate::job::{Job, persist};
use crate::stages;

pub async fn drive(engine: Arc<Engine>, mut live: Live) {
    let (id, mut halted) = (live.borrow().id.clone(), engine.halted.subscribe());
    loop {
        // Before the switch is read, so that a halt that finds nothing busy is sure to be seen here.
        engine.board.set_busy(&id, true);
        let task = live.borrow_and_update().clone();
        let is_halted = halted.borrow_and_update().is_some();
        match task.next() {
            _ if engine.stopping.is_cancelled() => return engine.board.set_busy(&id, false),
            None if engine.board.leave_if_done(&id) => return,
            None => {}
            // Settling only reads.
            Some(effect) if !is_halted || matches!(effect, Effect::Settle(_)) => {
                attempt(&engine, task, effect, &live).await
            }
            Some(_) => {
                engine.board.set_busy(&id, false);
                tokio::select! {
                    _ = halted.changed() => {}
                    _ = live.changed() => {}
                    () = engine.stopping.cancelled() => {}
                }
            }
        }
    }
}

/// Returns when the effect and all its processes have ended.
async fn attempt(engine: &Arc<Engine>, task: Arc<Task>, effect: Effect, live: &Live) {
    let (id, step, stop) = (task.id.clone(), task.step, engine.stopping.child_token());
    let is_reading = matches!(effect, Effect::Settle(_));
    let (mut watched, mut halted) = (live.clone(), engine.halted.subscribe());
    let job = Job::begin(engine.clone(), task, live.clone(), stop.clone());
    // In a task of its own, so that a panic harms nothing else.
    let mut work = tokio::spawn(async move { stages::perform(job, effect).await });
    let superseded = async {
        tokio::select! {
            _ = watched.wait_for(|task| task.step != step) => {}
            _ = halted.wait_for(Option::is_some), if !is_reading => {}
        }
        stop.cancel();
    };
    let ended = tokio::select! {
        ended = &mut work => ended,
        () = superseded => work.await,
    };
    let outcome: Result<()> = ended.or_cannot("go on after a fault in Patchwright itself").flatten();
    if let Err(problem) = outcome
        && !stop.is_cancelled()
    {
        tracing::warn!("task {id}: {}", problem.redacted());
        let report = Report::Stuck(with_way_on(problem, &id));
        if persist(engine, &id, Command::Report { step, report }, vec![], &stop).await.is_err()
            && live.borrow().step == step
        {
            // Nothing has changed, so the same effect comes next.
            stop.run_until_cancelled(tokio::time::sleep(crate::job::RETRY)).await;
        }
    }
    if live.borrow().approvals.iter().any(|approval| approval.class().is_in_flight()) {
        let _ = persist(engine, &id, Command::Interrupt, vec![], &engine.stopping).await;
    }
}

/// A problem from deep down knows its cause, but not how this task goes on.
pub fn with_way_on(problem: Problem, id: &patchwright_core::TaskId) -> Problem {
    let Problem { message, mut hint, .. } = problem.redacted();
    if !hint.contains("patchwright task resume") {
        hint += &format!("\nthen `patchwright task resume {id}`");
    }
    Problem::new(message, hint)
}
