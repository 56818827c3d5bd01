//! Has a new, read-only thread judge the change. It knows the contract, and nothing of how the work was done.

use patchwright_core::evidence::{Review, ReviewReport};
use patchwright_core::task::Report;
use patchwright_core::transcript::Role;

use super::conversation::Conversation;
use crate::agent::prompt;
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;
use crate::store::Text;

pub async fn review(job: &Job) -> Result<()> {
    let (contract, change) = (job.contract()?, expected(job.task.change.as_ref(), "commit")?);
    let (checkout, repository, mirror) = (job.checkout(Purpose::Read), job.repository(), job.mirror());
    job.activity("Checking out the change");
    let created = checkout.create(&repository, &change.head, (&contract.base_branch, &change.base));
    let ((), patches) = tokio::try_join!(created, mirror.patches((change.base.clone(), change.head.clone()), 0))?;
    let diff: String = patches.items.into_iter().map(|file| file.patch).collect();
    let (id, terms) = (job.task.id.clone(), contract.clone());
    let prompt =
        job.engine.store.read(move |texts| prompt::reviewing(texts, &terms, &texts.notes(&id)?, &diff)).await?;

    let mut conversation = Conversation::open(job, contract, Role::Reviewer, &checkout, &change.head).await?;
    let answer = conversation.answer::<ReviewReport>(prompt).await;
    let answer = conversation.close(answer).await?;
    let (text, blocking) = (Text::json(&answer), answer.findings.iter().filter(|finding| finding.blocking).count());
    let review =
        Review { commit: change.head.clone(), report: text.digest(), findings: answer.findings.len(), blocking };
    job.report_with(Report::Reviewed(review), vec![text]).await.map(drop)
}
