//! Turns a write that the operator wishes for into an exact one, bound to what is on GitHub now.

use std::collections::HashSet;

use patchwright_core::link::{Address, Link, Source};
use patchwright_core::notice::marked;
use patchwright_core::policy::Capability;
use patchwright_core::preview::Errand;
use patchwright_core::remote::{InlineComment, Mutation, PullAt, Remote};
use patchwright_core::task::Request;
use patchwright_core::{CommitId, Digest, Problem};
use patchwright_github::model::{Pull, Repository as Described};
use patchwright_protocol::call::Propose;
use patchwright_protocol::wish::Wish;

use super::place::{Place, remotes};
use super::{Reach, merging, pull};
use crate::engine::Engine;
use crate::failure::Result;
use crate::machine::unique_name;
use crate::repo::mirror::Mirror;
use crate::repo::operator::Repository;
use crate::repo::remote::Cargo;
use crate::store::Text;

const LONGEST_TEXT: usize = 65_000;

struct Resolver<'a> {
    engine: &'a Engine,
    place: Place,
    reach: Reach,
    remote: Remote,
    described: Described,
    number: Option<u64>,
    mirror: Mirror,
    texts: Vec<Text>,
    range: Option<(CommitId, CommitId)>,
    flags: Vec<String>,
}

impl Engine {
    /// The request for a task that is only this write, its policy's digest, and its texts.
    pub async fn errand(&self, Propose { directory, target, wish }: Propose) -> Result<(Request, Digest, Vec<Text>)> {
        let target = target.unwrap_or_default();
        let bare_number = target.trim_start_matches('#').parse().ok();
        let address = if target.is_empty() || bare_number.is_some() {
            let here =
                remotes(&Repository::discover(&directory, self.git(&self.stopping)).await?.path).into_iter().next();
            let unnamed =
                || Problem::new("this checkout has no remote on GitHub", "name the repository, as in OWNER/NAME#12");
            Address { number: bare_number, ..here.ok_or_else(unnamed)?.1 }
        } else {
            target.parse()?
        };
        let place = self.place_of(&address, &directory).await?;
        let reach = self.reach_anew(&address, &place.settings).await?;
        reach.writer.clone()?;
        let ((remote, described), mirror) = (reach.repository(&address).await?, self.mirrors.of(&place.path));
        let mut resolver = Resolver {
            engine: self,
            place,
            reach,
            remote,
            described,
            number: address.number,
            mirror,
            texts: vec![],
            range: None,
            flags: vec![],
        };
        let mutation = resolver.resolve(wish).await?;

        let Resolver { place, reach, remote, described, mirror, mut texts, range, flags, .. } = resolver;
        mutation
            .capabilities()
            .iter()
            .try_for_each(|(capability, subject)| place.settings.policy.permit(*capability, subject).map(drop))?;
        // Writing to the default branch is a merge by another road.
        if matches!(&mutation, Mutation::Push { branch, .. } | Mutation::DeleteBranch { branch, .. } if *branch == described.default_branch)
        {
            place.settings.policy.permit(Capability::Merge, described.default_branch.as_str())?;
        }
        let commits = match &range {
            Some((from, to)) => mirror.commits_between(from, to).await?,
            None => vec![],
        };
        let unverified = range.as_ref().map(|_| "Patchwright has not checked or reviewed these commits".to_owned());
        let (title, flags) =
            (mutation.to_string(), reach.warning(&mutation).into_iter().chain(unverified).chain(flags).collect());
        let reported = match range.as_ref().filter(|_| mutation.is_merge()) {
            Some((_, head)) => Some(pull::reported(&reach.api, &remote.name, head).await?),
            None => None,
        };
        let remote_checks = reported.map(|all| all.into_iter().map(|reported| reported.check).collect());
        let errand = Errand { action: reach.write(&remote, mutation, 0)?, commits, range, flags, remote_checks };
        let (goal, link) = (
            Text::new(&title),
            Link { push_to: remote.clone(), remote, source: Source::Request, has_clone: place.is_clone },
        );
        let request = Request {
            folder: String::new(),
            working_tree: None,
            repository: place.path,
            base_branch: described.default_branch,
            title: goal.content().into(),
            goal: goal.digest(),
            agent: None,
            plan: false,
            identity: Default::default(),
            github: Some(link),
            errand: Some(Box::new(errand)),
        };
        texts.push(goal);
        Ok((request, place.settings.policy.digest(), texts))
    }
}

impl Resolver<'_> {
    fn text(&mut self, text: &str) -> Result<Digest> {
        if text.chars().count() > LONGEST_TEXT + 100 {
            return Err(Problem::new("the text is longer than the 65,000 characters that GitHub takes", "shorten it"));
        }
        self.texts.push(Text::new(&text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n")));
        Ok(self.texts.last().expect("pushed above").digest())
    }

    fn body(&mut self, text: &str) -> Result<Digest> {
        self.text(&marked(text, &unique_name()))
    }

    fn number(&self) -> Result<u64> {
        self.number.ok_or_else(|| {
            Problem::new("this needs the number of an issue or a pull request", "give it as 12, OWNER/NAME#12 or a URL")
        })
    }

    async fn pull(&self) -> Result<(PullAt, Pull)> {
        let pull = self.reach.api.pull(&self.remote.name, self.number()?).await?;
        Ok((PullAt { number: pull.number, head: pull.head.sha.clone() }, pull))
    }

    /// The head, if the number is a pull request's.
    async fn head(&self) -> Result<Option<CommitId>> {
        let is_pull = self.reach.api.issue(&self.remote.name, self.number()?).await?.pull_request.is_some();
        Ok(if is_pull { Some(self.pull().await?.0.head) } else { None })
    }

    async fn tip(&self, branch: &patchwright_core::BranchName) -> Result<CommitId> {
        self.reach
            .api
            .tip(&self.remote.name, branch)
            .await?
            .ok_or_else(|| Problem::new(format!("{} has no branch {branch}", self.remote), "check its name"))
    }

    /// Brings a ref from GitHub into the mirror.
    async fn fetch(&self, reference: &str) -> Result<CommitId> {
        self.mirror
            .fetch_remote(
                &self.engine.git(&self.engine.stopping),
                &self.reach.api,
                &self.remote.name,
                reference,
                "errands",
            )
            .await
    }

    /// `base` itself, for a history that has nothing in common with it.
    async fn fork_point(&self, base: &CommitId, head: &CommitId) -> CommitId {
        self.mirror.merge_base(base, head).await.unwrap_or_else(|_| base.clone())
    }

    async fn show(&mut self, base: &CommitId, head: &CommitId) {
        self.range = Some((self.fork_point(base, head).await, head.clone()));
    }

    async fn resolve(&mut self, wish: Wish) -> Result<Mutation> {
        let default = self.described.default_branch.clone();
        Ok(match wish {
            Wish::CreateBranch { branch, from } => {
                Mutation::CreateBranch { at: self.tip(&from.unwrap_or(default)).await?, branch }
            }
            Wish::DeleteBranch { branch } => Mutation::DeleteBranch { at: self.tip(&branch).await?, branch },
            Wish::Push { branch, rewind } => {
                let clone = Repository::new(&self.place.path, self.engine.git(&self.engine.stopping));
                let (to, from) = (
                    self.mirror.fetch(&clone, &branch, "errands").await?,
                    self.reach.api.tip(&self.remote.name, &branch).await?,
                );
                let known = self.fetch(&if from.is_some() { &branch } else { &default }.reference()).await?;
                let rewinds = from.is_some() && !self.mirror.is_ancestor(&known, &to).await?;
                if rewinds && !rewind {
                    return Err(Problem::new(
                        format!("{branch} on GitHub has commits that yours lacks"),
                        "pull them first; or drop them with --rewind",
                    ));
                }
                // What the default branch has is not new to GitHub, and has been through policy or past it.
                let trunk = if from.is_some() && branch != default {
                    self.fetch(&default.reference()).await?
                } else {
                    known.clone()
                };
                let (mut commits, unmerged) = tokio::try_join!(
                    self.mirror.commits_between(&known, &to),
                    self.mirror.commits_between(&trunk, &to)
                )?;
                let unmerged: HashSet<_> = unmerged.into_iter().collect();
                commits.retain(|commit| unmerged.contains(commit));
                self.show(&known, &to).await;
                let since = async |base: CommitId| {
                    self.mirror.changed_paths((self.fork_point(&base, &to).await, to.clone())).await
                };
                let (mut paths, own) = (since(known.clone()).await?, HashSet::<String>::from_iter(since(trunk).await?));
                paths.retain(|path| own.contains(path));
                self.flags = self.place.settings.policy.permit_changes(paths)?;
                let harmless = &self.place.settings.config.harmless_secrets;
                self.flags.extend(crate::concerns::secrets::screen(&self.mirror, commits.clone(), harmless).await?);
                let Cargo { workflows, uploads } = self.mirror.cargo(&clone, commits, &[&self.remote]).await?;
                Mutation::Push { branch, from: from.map(|_| known), to, rewinds, workflows, uploads }
            }
            Wish::CreatePull { branch, base, title, body, draft } => {
                let (head, base, source) = (self.tip(&branch).await?, base.unwrap_or(default), self.remote.clone());
                Mutation::CreatePull {
                    source,
                    branch,
                    head,
                    base,
                    title: self.text(&title)?,
                    body: self.body(&body)?,
                    draft,
                }
            }
            Wish::EditPull { title, body } => {
                let (pull, now) = self.pull().await?;
                let (was, old_title, old_body) = (now.wording(), now.title, now.body.unwrap_or_default());
                Mutation::EditPull {
                    pull,
                    was,
                    title: self.text(&title.unwrap_or(old_title))?,
                    body: self.text(&body.unwrap_or(old_body))?,
                }
            }
            Wish::MarkReady => Mutation::MarkReady { pull: self.pull().await?.0 },
            Wish::ConvertToDraft => Mutation::ConvertToDraft { pull: self.pull().await?.0 },
            Wish::ClosePull => Mutation::ClosePull { pull: self.pull().await?.0 },
            Wish::UpdateBranch => {
                let (pull, _, base) = self.both_ends().await?;
                Mutation::UpdateBranch { workflows: self.mirror.brings_workflows(&pull.head, &base).await?, pull }
            }
            Wish::CloseIssue { reason } => Mutation::CloseIssue { number: self.number()?, reason },
            Wish::Comment { body } => {
                Mutation::Comment { number: self.number()?, head: self.head().await?, body: self.body(&body)? }
            }
            Wish::Label { label, remove } => {
                Mutation::Label { number: self.number()?, head: self.head().await?, label, remove }
            }
            Wish::RequestReviewers { users, teams } => {
                Mutation::RequestReviewers { pull: self.pull().await?.0, users, teams }
            }
            Wish::Reply { comment, body } => Mutation::Reply {
                pull: self.pull().await?.0,
                comment: self.first_of_thread(comment).await?,
                body: self.body(&body)?,
            },
            Wish::ResolveThread { comment } => {
                let (first, threads) = (
                    self.first_of_thread(comment).await?,
                    pull::graph(&self.reach.api, &self.remote.name, self.number()?).await?.threads,
                );
                let thread = threads
                    .into_iter()
                    .find(|thread| thread.first_comment() == Some(first))
                    .ok_or_else(|| no_such_comment(comment))?;
                Mutation::ResolveThread { pull: self.pull().await?.0, thread: thread.id }
            }
            Wish::Review { verdict, body, comments } => {
                let comments = comments
                    .into_iter()
                    .map(|(path, line, text)| Ok(InlineComment { path, line, body: self.text(&text)? }))
                    .collect::<Result<_>>()?;
                Mutation::Review { pull: self.pull().await?.0, verdict, body: self.body(&body)?, comments }
            }
            Wish::CheckRun { name, conclusion, summary } => Mutation::CheckRun {
                head: self.pull().await?.0.head,
                title: self.text(&name)?,
                name,
                conclusion,
                summary: self.text(&summary)?,
            },
            Wish::RerunFailed { run } => {
                let head = self.pull().await?.0.head;
                let runs = pull::workflow_runs(&self.reach.api, &self.remote.name, &head).await?;
                let failed = runs.iter().filter(|found| {
                    !matches!(found["conclusion"].as_str(), None | Some("success" | "skipped" | "neutral"))
                });
                let failed: Vec<_> = failed
                    .filter_map(|found| found["id"].as_u64().zip(found["run_attempt"].as_u64()))
                    .filter(|(id, _)| run.is_none_or(|run| run == *id))
                    .collect();
                let [(run, attempt)] = failed[..] else {
                    let ids: Vec<_> = failed.iter().map(|(id, _)| id).collect();
                    return Err(Problem::new(
                        format!("the failed runs on {} are {ids:?}", head.short()),
                        "there must be just one; --run chooses it",
                    ));
                };
                Mutation::RerunFailed { run, attempt, head }
            }
            Wish::Merge { method } => {
                let (pull, now, base_commit, workflows) = self.landing().await?;
                let (wording, base) = (now.wording(), now.base.branch);
                let chosen = method.or(self.place.settings.config.github(&(&self.remote).into())?.merge_method);
                let method = merging::method(&self.reach.api, &self.remote.name, &base, chosen).await?;
                Mutation::Merge { pull, base, base_commit: Some(base_commit), method, wording, workflows }
            }
            Wish::Enqueue => {
                let (pull, now, _, workflows) = self.landing().await?;
                Mutation::Enqueue { pull, wording: now.wording(), base: now.base.branch, workflows }
            }
        })
    }

    /// The pull request and the tip of its base, both in the mirror.
    async fn both_ends(&self) -> Result<(PullAt, Pull, CommitId)> {
        let (mut pull, now) = self.pull().await?;
        let base = self.fetch(&now.base.branch.reference()).await?;
        pull.head = self.fetch(&format!("refs/pull/{}/head", pull.number)).await?;
        Ok((pull, now, base))
    }

    /// Also says whether it changes workflow files.
    async fn landing(&mut self) -> Result<(PullAt, Pull, CommitId, bool)> {
        let (pull, now, base) = self.both_ends().await?;
        self.show(&base, &pull.head).await;
        self.flags = merging::flags(&self.place.settings.policy, &self.mirror, &now, &base, &pull.head).await?;
        let workflows = self.mirror.brings_workflows(&base, &pull.head).await?;
        Ok((pull, now, base, workflows))
    }

    async fn first_of_thread(&self, comment: u64) -> Result<u64> {
        let all = self.reach.api.review_comments(&self.remote.name, self.number()?).await?;
        all.iter()
            .find(|found| found.id == comment)
            .map(|found| found.in_reply_to_id.unwrap_or(comment))
            .ok_or_else(|| no_such_comment(comment))
    }
}

fn no_such_comment(comment: u64) -> Problem {
    Problem::new(
        format!("the pull request has no review comment {comment}"),
        "its id is the number after `#discussion_r` in its link",
    )
}
