//! One turn of the agent in its worktree, on the task's own thread.

use patchwright_core::redact::redact;
use patchwright_core::task::Report;
use patchwright_core::transcript::Role;

use super::conversation::Conversation;
use crate::agent::{Fault, prompt};
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::process::output::Clip;
use crate::repo::checkout::Purpose;
use crate::store::Text;

pub async fn implement(job: &Job) -> Result<()> {
    let (checkout, base) = (job.checkout(Purpose::Work), expected(job.task.base.as_ref(), "base")?);
    super::prepare::keep_set_up(job, &checkout).await?;
    let mut conversation =
        Conversation::open(job, job.contract()?, Role::Implementer, &checkout, job.task.head().unwrap_or(base)).await?;
    let heard = turn(job, &mut conversation).await;
    // Only once its commands have ended is the worktree still.
    let (heard, last_words) = conversation.close(heard).await?;
    let summary = Text::new(&Clip::of(&redact(last_words.trim()), 16 << 10));
    job.report_with(Report::TurnEnded { heard, summary: summary.digest() }, vec![summary]).await.map(drop)
}

async fn turn(job: &Job, conversation: &mut Conversation<'_>) -> Result<(usize, String), Fault> {
    let id = conversation.thread_id();
    let resumed = job.task.thread.as_ref().filter(|thread| thread.id == id);
    if resumed.is_none() {
        job.report(Report::ThreadStarted(id)).await?;
    }
    let (task, contract, briefed) =
        (job.live.borrow().clone(), job.contract()?.clone(), resumed.is_some_and(|thread| thread.briefed));
    let told = task.inbox.len();
    let prompt = job.engine.store.read(move |texts| prompt::implementing(texts, &task, &contract, briefed)).await?;
    conversation.work(prompt, told).await
}
