//! Has a new, read-only thread judge the change. It knows the contract, and nothing of how the work was done.

use patchwright_core::evidence::{Review, ReviewReport};
use patchwright_core::task::Report;
use patchwright_core::transcript::Role;

use super::conversation::Conversation;
use crate::agent::prompt;
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::store::Text;

pub async fn review(job: &Job) -> Result<()> {
    let (contract, change) = (job.contract()?, expected(job.task.change.as_ref(), "commit")?);
    let prompt = async {
        let patches = job.mirror().patches((change.base.clone(), change.head.clone()), 0).await?;
        let diff: String = patches.items.into_iter().map(|file| file.patch).collect();
        let evidence: Vec<_> =
            job.task.evidence.iter().filter(|evidence| evidence.commit == change.head).cloned().collect();
        let (id, terms) = (job.task.id.clone(), contract.clone());
        job.engine.store.read(move |texts| prompt::reviewing(texts, &terms, &evidence, &texts.notes(&id)?, &diff)).await
    };
    let answer: ReviewReport =
        Conversation::consult(job, contract, Role::Reviewer, (&change.head, &change.base), prompt).await?;
    let (text, blocking) = (Text::json(&answer), answer.findings.iter().filter(|finding| finding.blocking).count());
    let review =
        Review { commit: change.head.clone(), report: text.digest(), findings: answer.findings.len(), blocking };
    job.report_with(Report::Reviewed(review), vec![text]).await.map(drop)
}
