//! Works out a delivery to GitHub: the push, the pull request, the answers to reviewers, or a review.

use patchwright_core::contract::Plan;
use patchwright_core::evidence::{Finding, ReviewReport};
use patchwright_core::link::{Link, Source};
use patchwright_core::notice::{harmless, marked};
use patchwright_core::preview::{Action, Change};
use patchwright_core::remote::{InlineComment, Mutation, PullAt, ReviewVerdict};
use patchwright_core::task::{Proposal, Report};
use patchwright_core::{CommitId, Digest, Problem};
use patchwright_github::api::escape;
use patchwright_github::model::{Pull, State};

use super::{deliver, meanwhile};
use crate::failure::{Result, expected};
use crate::github::Reach;
use crate::github::words::{Body, template};
use crate::job::Job;
use crate::repo::remote::Cargo;
use crate::store::Text;

struct Publisher<'a> {
    job: &'a Job,
    link: &'a Link,
    change: &'a Change,
    texts: Vec<Text>,
}

pub async fn propose(job: &Job, link: &Link) -> Result<()> {
    let (task, contract, mirror) = (&job.task, job.contract()?, job.mirror());
    let change = expected(task.change.as_ref(), "commit")?;
    job.activity(&format!("Reading {}", link.remote));
    let (reach, pushing) = (job.reach_anew(&link.remote).await?, job.reach_anew(&link.push_to).await?);
    let needed =
        if task.only_reviews() { reach.writer.clone() } else { reach.writer.clone().and(pushing.writer.clone()) };
    match needed {
        Err(why) if link.has_clone && task.delivered.is_none() => {
            return deliver::propose_locally(job, Some(why)).await;
        }
        Err(why) => return Err(why),
        Ok(_) => {}
    }
    let ((remote, _), (push_to, fork)) = tokio::try_join!(reach.confirm(&link.remote), pushing.confirm(&link.push_to))?;
    let link = &Link { remote, push_to, ..link.clone() };
    let mut publisher = Publisher { job, link, change, texts: vec![] };
    if let Some(report) = publisher.overtaken(&reach, &pushing).await? {
        return job.report(report).await;
    }

    let tip = job.fetch(&link.remote, &contract.base_branch.reference()).await?;
    if task.delivered.is_none() && contract.start.is_none() && !mirror.is_ancestor(&change.base, &tip).await? {
        // Unless the base is the operator's own unpushed work, it has been taken off the branch since.
        let is_own = link.source == Source::Request
            && job.repository().branch_holds(&contract.base_branch, &change.base).await?;
        if !is_own {
            return job.report(Report::Conflict { base: tip }).await;
        }
    }
    let base = mirror.merge_base(&tip, &change.head).await?;
    let mut commits = mirror.commits_between(&tip, &change.head).await?;
    if let Some(delivered) = task.delivered.as_ref().filter(|_| !task.only_reviews()) {
        let new = mirror.commits_between(delivered, &change.head).await?;
        commits.retain(|commit| new.contains(commit));
    }

    let (mut writes, mut flags) = (vec![], vec![]);
    if task.only_reviews() {
        writes.push((&reach, &link.remote, publisher.review(&base).await?));
    } else {
        flags = deliver::flags(job, task.delivered.as_ref().unwrap_or(&base), change, &commits).await?;
        if task.delivered.as_ref() != Some(&change.head) {
            let (branch, from) = (contract.branch.clone(), task.delivered.clone());
            let Cargo { mut workflows, uploads } =
                mirror.cargo(&job.repository(), commits.clone(), &[&link.remote, &link.push_to]).await?;
            // A fork may lack workflow files that its parent has had for long.
            let own = mirror.workflows_of(&change.head).await?;
            if link.push_to.id != link.remote.id && own.is_some() && !workflows {
                workflows = own
                    != mirror.workflows_of(&job.fetch(&link.push_to, &fork.default_branch.reference()).await?).await?;
                if let Some(from) = &from {
                    workflows &= own != mirror.workflows_of(from).await?;
                }
            }
            writes.push((
                &pushing,
                &link.push_to,
                Mutation::Push { branch, from, to: change.head.clone(), rewinds: false, workflows, uploads },
            ));
        }
        let rest = match task.pull {
            None => vec![publisher.pull_request().await?],
            Some(number) => publisher.answers(&reach, number).await?,
        };
        writes.extend(rest.into_iter().map(|mutation| (&reach, &link.remote, mutation)));
    }
    flags.extend(writes.iter().filter_map(|(reach, _, mutation)| reach.warning(mutation)));
    let actions = writes
        .into_iter()
        .map(|(reach, remote, mutation)| reach.write(remote, mutation, 0))
        .collect::<Result<Vec<Action>>>()?;
    actions.iter().try_for_each(|action| job.permit(action))?;
    job.report_with(Report::Proposed(Proposal { base, commits, flags, actions }), publisher.texts).await.map(drop)
}

/// The branch's head on GitHub, as a change that can be verified.
pub async fn moved_head(job: &Job, link: &Link) -> Result<Change> {
    let (contract, mirror) = (job.contract()?, job.mirror());
    let head = job.fetch(&link.push_to, &contract.branch.reference()).await?;
    let base = mirror.merge_base(&job.fetch(&link.remote, &contract.base_branch.reference()).await?, &head).await?;
    Ok(Change { tree: mirror.tree_of(&head).await?, head, base })
}

impl Publisher<'_> {
    fn keep(&mut self, text: &str) -> Digest {
        self.texts.push(Text::new(text));
        self.texts.last().expect("pushed above").digest()
    }

    /// What other people have done meanwhile, if it changes what is to be delivered.
    async fn overtaken(&self, reach: &Reach, pushing: &Reach) -> Result<Option<Report>> {
        let (task, branch, name) = (&self.job.task, &self.job.contract()?.branch, &self.link.remote.name);
        if let Some(number) = task.pull {
            let pull = reach.api.pull(name, number).await?;
            if pull.state != State::Open {
                return meanwhile::ending(self.job, self.link, &pull).await.map(Some);
            }
            if task.only_reviews() {
                let again = format!("`patchwright task retry {} --replan` reviews the new head", task.id);
                return (pull.head.sha == self.change.head)
                    .then_some(None)
                    .ok_or_else(|| Problem::new("the pull request has new commits", again));
            }
        }
        match (pushing.api.tip(&self.link.push_to.name, branch).await?, &task.delivered) {
            (tip, delivered) if tip == *delivered => {}
            (Some(_), Some(delivered)) => {
                // The API can lag behind our own push, and git does not.
                let change = moved_head(self.job, self.link).await?;
                return Ok((change.head != *delivered).then_some(Report::HeadMoved(change)));
            }
            (Some(_), None) => {
                return Err(Problem::new(
                    format!("{} already has a branch {branch}", self.link.push_to),
                    "delete or rename it",
                ));
            }
            (None, _) => {
                return Err(Problem::new(
                    format!("{branch} has been deleted from {}", self.link.push_to),
                    "restore it",
                ));
            }
        }
        if task.pull.is_some() || task.delivered.is_none() {
            return Ok(None);
        }
        let head = escape(&format!("{}:{branch}", self.link.push_to.name.owner()));
        let open: Vec<Pull> = reach.api.all(&format!("/repos/{name}/pulls?state=open&head={head}"), None).await?;
        Ok(open.first().map(|pull| Report::PullFound(pull.number)))
    }

    async fn stored(&self) -> Result<(Option<Plan>, ReviewReport, String)> {
        let task = &self.job.task;
        let (plan, review, summary) = (
            self.job.contract()?.plan.clone(),
            expected(task.current_review(), "review")?.report.clone(),
            task.summary.clone(),
        );
        let read = self.job.engine.store.read(move |texts| {
            Ok((
                plan.map(|plan| texts.json(&plan)).transpose()?,
                texts.json(&review)?,
                summary.map(|summary| texts.text(&summary)).transpose()?.unwrap_or_default(),
            ))
        });
        read.await
    }

    fn body(&self, template: &str, summary: &str, link: Option<String>, review: &ReviewReport) -> String {
        let evidence: Vec<_> =
            self.job.task.evidence.iter().filter(|evidence| evidence.commit == self.change.head).collect();
        Body { template, summary, link, evidence: &evidence, review }.text()
    }

    async fn pull_request(&mut self) -> Result<Mutation> {
        let (job, contract, head) = (self.job, self.job.contract()?, self.change.head.clone());
        let ((plan, review, last_words), mirror) = (self.stored().await?, job.mirror());
        let (template, commits) =
            tokio::try_join!(mirror.survey(&contract.base, template), mirror.describe(vec![head.clone()]))?;
        let link = match self.link.source {
            Source::Request => None,
            Source::Issue { number } => Some(format!("Closes #{number}")),
            Source::Pull { number, .. } => Some(format!("This takes the place of #{number}, and keeps its commits.")),
        };
        let body = self.body(&template, plan.as_ref().map_or(&last_words, |plan| &plan.summary), link, &review);
        let title = match self.link.source {
            // Its head can be a merge commit.
            Source::Pull { .. } => job.task.request.title_on_github(),
            _ => commits[0].message.lines().next(),
        };
        let (title, body) = (self.keep(&harmless(title.unwrap_or_default())), self.keep(&marked(&body, &job.task.id)));
        let (source, draft) =
            (self.link.push_to.clone(), job.settings()?.config.github(&(&self.link.remote).into())?.draft);
        Ok(Mutation::CreatePull {
            source,
            branch: contract.branch.clone(),
            head,
            base: contract.base_branch.clone(),
            title,
            body,
            draft,
        })
    }

    /// A thread is resolved only if its file has changed since it was raised, and nobody has written in it since.
    async fn answers(&mut self, reach: &Reach, number: u64) -> Result<Vec<Mutation>> {
        let (job, pull, mut answers) = (self.job, PullAt { number, head: self.change.head.clone() }, vec![]);
        let comments = reach.api.review_comments(&self.link.remote.name, number).await?;
        for thread in job.task.threads.iter().filter(|thread| comments.iter().any(|comment| comment.id == thread.first))
        {
            let changed = job.mirror().changed_paths((thread.head.clone(), pull.head.clone())).await?;
            let (has_changed, answer) = (changed.contains(&thread.path), thread.answer.clone());
            let opening = match (has_changed, changed.is_empty()) {
                (true, _) => format!("Changed in {}.", pull.head.short()),
                (false, false) => format!("{} changes other files, and not this one.", pull.head.short()),
                (false, true) => "Nothing was changed for this.".into(),
            };
            let words =
                job.engine.store.read(move |texts| answer.map(|answer| texts.text(&answer)).transpose()).await?;
            let body =
                marked(&format!("{opening}\n\n{}", harmless(&words.unwrap_or_default())), &(&job.task.id, thread));
            answers.push(Mutation::Reply { pull: pull.clone(), comment: thread.first, body: self.keep(&body) });
            if has_changed && !meanwhile::has_gone_on(reach, thread, &comments) {
                answers.push(Mutation::ResolveThread { pull: pull.clone(), thread: thread.id.clone() });
            }
        }
        Ok(answers)
    }

    /// It comments. Approving or requesting changes is a person's to propose.
    async fn review(&mut self, base: &CommitId) -> Result<Mutation> {
        let (task, (_, report, _)) = (&self.job.task, self.stored().await?);
        let lines = self.job.mirror().lines_shown((base.clone(), self.change.head.clone())).await?;
        let (mut comments, mut rest) = (vec![], vec![]);
        for Finding { blocking, location, problem } in report.findings {
            let problem = if blocking { format!("**Blocking.** {problem}") } else { problem };
            // GitHub refuses a whole review over one comment outside the diff.
            let place =
                location.rsplit_once(':').and_then(|(path, line)| Some((path.to_owned(), line.parse::<u64>().ok()?)));
            match place.filter(|(path, line)| {
                lines.get(path).is_some_and(|hunks| hunks.iter().any(|hunk| hunk.contains(line)))
            }) {
                Some((path, line)) => comments.push(InlineComment { path, line, body: self.keep(&harmless(&problem)) }),
                None => rest.push(Finding { blocking, location, problem }),
            }
        }
        let body =
            marked(&self.body("", "", None, &ReviewReport { summary: report.summary, findings: rest }), &task.id);
        let pull = PullAt { number: expected(task.pull, "pull request")?, head: self.change.head.clone() };
        Ok(Mutation::Review { pull, verdict: ReviewVerdict::Comment, body: self.keep(&body), comments })
    }
}
