//! The effects, one file for each part of the lifecycle.

mod assess;
mod bench;
mod blame;
mod command;
mod commit;
mod contents;
mod conversation;
mod copies;
pub mod deliver;
mod escalation;
mod files;
mod format;
pub mod hands;
mod implement;
pub mod init;
mod meanwhile;
mod monitor;
mod prepare;
mod presets;
mod proof;
mod publish;
mod recorder;
mod review;
mod seed;
mod services;
mod setup;
mod spares;
mod step;
mod verify;
mod wants;
mod write;

use patchwright_core::task::{Command, Effect, Report};

pub use self::conversation::workspace;
use crate::failure::Result;
use crate::job::Job;
use crate::repo::checkout::Purpose;

/// Each effect may be run again after a crash at any point within it.
pub async fn perform(job: Job, effect: Effect) -> Result<()> {
    let job = &job;
    if !matches!(effect, Effect::Settle(_)) {
        // Either of these may change what comes next, so the driver looks again.
        let policy = job.settings()?.policy.digest();
        if policy != job.task.policy {
            return job.send(Command::SeePolicy(policy), vec![]).await.map(drop);
        }
        if job.task.approvals.iter().any(|approval| approval.class().is_in_flight()) {
            return job.send(Command::Interrupt, vec![]).await.map(drop);
        }
    }
    let needs_worktree =
        matches!(effect, Effect::SetUp | Effect::MergeBase | Effect::ApplyBase | Effect::Implement | Effect::Commit);
    if needs_worktree && job.task.worktree.is_some() && job.checkout(Purpose::Work).is_lost() {
        return job.report(Report::WorktreeLost).await;
    }
    match effect {
        Effect::Assess => assess::assess(job).await,
        Effect::CheckOut => prepare::check_out(job).await,
        Effect::SetUp => prepare::set_up(job).await,
        Effect::MergeBase => prepare::merge_base(job).await,
        Effect::ApplyBase => prepare::apply_base(job).await,
        Effect::Implement => implement::implement(job).await,
        Effect::Commit => commit::commit(job).await,
        Effect::Verify(commit) => verify::verify(job, &commit).await,
        Effect::Review => review::review(job).await,
        Effect::Propose => match &job.task.request.github {
            Some(link) => publish::propose(job, link).await,
            None => deliver::propose_locally(job, None).await,
        },
        Effect::Inspect | Effect::Watch => match &job.task.request.github {
            Some(link) => monitor::follow(job, link).await,
            None => deliver::inspect(job).await,
        },
        Effect::Write(action) => write::write(job, &action).await,
        Effect::Settle(_) => write::settle(job).await,
    }
}
