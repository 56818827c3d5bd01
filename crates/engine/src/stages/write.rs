//! Makes one approved write, to the operator's repository or through the relay, and settles it by reading.

use std::time::Duration;

use patchwright_core::Problem;
use patchwright_core::approval::Intent;
use patchwright_core::preview::Action;
use patchwright_core::remote::Receipt;
use patchwright_core::task::{Command, Event, Report, Settlement, Stage};
use patchwright_protocol::relay::{Reply, Request, Texts};

use crate::driver::with_way_on;
use crate::failure::{Result, cannot, expected};
use crate::job::{Job, persist, stopped};
use crate::repo::write as local;

/// For a git that a dead engine left writing.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(60);

/// A fresh read, a durable intent, then the write, which nothing interrupts once it has left. The relay reads again.
pub async fn write(job: &Job, action: &Action) -> Result<()> {
    job.permit(action)?;
    if job.task.misses > 0 {
        job.activity(&format!("That had no effect; trying again: {action}"));
        job.stop
            .run_until_cancelled(tokio::time::sleep(Duration::from_millis(250) * 4u32.pow(job.task.misses.min(3) - 1)))
            .await
            .ok_or_else(stopped)?;
    }
    let (mirror, texts, is_local) = (job.mirror(), texts(job, action).await?, action.mutation().is_none());
    let _alone = if is_local { Some(mirror.writing.lock().await) } else { None };
    let why = if is_local { staleness(job, action).await? } else { super::meanwhile::staleness(job, action).await? };
    if let Some(why) = why {
        return job.report(Report::Stale(why)).await;
    }
    let uploads = action.mutation().map_or(&[][..], |mutation| mutation.uploads());
    let lfs = if uploads.is_empty() { None } else { Some(mirror.gather_lfs(&job.repository(), uploads).await?) };
    job.activity(&format!("Writing: {action}"));
    let events = job.report_with(Report::Intend, vec![]).await?;
    let Some(Event::WriteIntended(intent)) = events.into_iter().next() else { return Ok(()) };
    let (engine, intent) = (&job.engine, *intent);

    // Halted or lapsed in the last moment. The driver sees either, and does not come back here at once.
    let settlement = if engine.halt_cause().is_some() {
        Settlement::NotDone
    } else if is_local {
        let Ok(authorized) = engine.authorize(intent.clone()) else {
            return record(job, &intent, Settlement::NotDone).await;
        };
        match local::perform(engine.git(&engine.stopping), &mirror, authorized, job.task.request.working_tree.as_ref())
            .await
        {
            Ok(()) => Settlement::Done(Receipt::default()),
            Err(problem) => return read_back(job, &intent, Some(problem)).await,
        }
    } else {
        let request = |key: &patchwright_core::token::TokenKey| Request::Perform {
            token: Box::new(key.mint(intent.clone())),
            texts,
            objects: mirror.objects(),
            lfs,
        };
        let abandon = async {
            job.stop.cancelled().await;
            let _ = engine
                .github
                .relay
                .ask(engine, |_| Request::Abandon { key: intent.key.clone(), number: intent.number })
                .await;
            std::future::pending().await
        };
        let answer = tokio::select! {
            biased;
            answer = engine.github.relay.ask(engine, request) => answer,
            never = abandon => never,
        };
        match answer {
            Ok(Reply::Settled(settlement)) => settlement,
            _ => return read_back(job, &intent, None).await,
        }
    };
    record(job, &intent, settlement).await
}

pub async fn settle(job: &Job) -> Result<()> {
    read_back(job, &expected(job.task.write.as_ref(), "open write")?.intent, None).await
}

async fn texts(job: &Job, action: &Action) -> Result<Texts> {
    let digests: Vec<_> = action.texts().into_iter().cloned().collect();
    job.engine
        .store
        .read(move |texts| digests.into_iter().map(|digest| texts.text(&digest).map(|text| (digest, text))).collect())
        .await
}

/// A merge also binds the head: commits added to the task's branch would silently be left out.
async fn staleness(job: &Job, action: &Action) -> Result<Option<String>> {
    let branch = &job.contract()?.branch;
    if job.task.stage == Stage::Merging
        && let Some(tip) = job.repository().tip(branch).await?.filter(|tip| Some(tip) != job.task.delivered.as_ref())
    {
        return Ok(Some(format!("{branch} has moved to {}", tip.short())));
    }
    local::staleness(job.engine.git(&job.stop), action).await
}

/// `failure` is what a local write reported, if this engine saw it end.
async fn read_back(job: &Job, intent: &Intent, failure: Option<Problem>) -> Result<()> {
    let (engine, action) = (&job.engine, &intent.action);
    let read = async {
        if action.mutation().is_some() {
            let request = Request::Settle { intent: Box::new(intent.clone()), texts: texts(job, action).await? };
            return match engine.github.relay.ask(engine, |_| request).await? {
                Reply::Settled(settlement) => Ok(settlement),
                Reply::Error(problem) => Err(problem),
                Reply::Access(_) | Reply::Noted => Err(cannot("ask the relay", "it answered another question")),
            };
        }
        if failure.is_none() && !engine.spawner.writes_end_within(ORPHAN_PATIENCE).await {
            return Err(Problem::new("a git process of an earlier engine is still writing", "wait until it has ended"));
        }
        let is_done = local::took_effect(engine.git(&engine.stopping), action).await?;
        Ok(if is_done {
            Settlement::Done(Receipt::default())
        } else {
            failure.map_or(Settlement::NotDone, Settlement::Refused)
        })
    };
    job.activity(&format!("Finding out whether this was done: {action}"));
    match engine.stopping.run_until_cancelled(read).await.filter(|_| !engine.stopping.is_cancelled()) {
        Some(read) => record(job, intent, read.unwrap_or_else(Settlement::Unknown)).await,
        // The intent stays open for the next engine.
        None => Ok(()),
    }
}

async fn record(job: &Job, intent: &Intent, settlement: Settlement) -> Result<()> {
    let (engine, id) = (&job.engine, &job.task.id);
    let settlement = match settlement {
        Settlement::Refused(problem) => Settlement::Refused(with_way_on(problem, id)),
        Settlement::Unknown(problem) => Settlement::Unknown(with_way_on(problem, id)),
        other => other,
    };
    persist(engine, id, Command::Settle { key: intent.key.clone(), settlement }, vec![], &engine.stopping)
        .await
        .map(drop)
}
