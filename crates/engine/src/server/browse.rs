//! The answers that a window needs and a terminal does not: slices, counts, and GitHub as it is now.

use patchwright_core::Problem;
use patchwright_core::link::Address;
use patchwright_github::model::{Comment, State};
use patchwright_protocol::browse::{PullState, PullView, TaskSlice, ThreadView};
use patchwright_protocol::call::{BrowseTasks, CountTasks, ShowPull, ShowRepository};
use patchwright_protocol::view::RepositoryView;

use super::{Answer, views};
use crate::engine::Engine;
use crate::failure::Result;
use crate::github::pull::{Snapshot, Thread};

impl Answer for BrowseTasks {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let (tasks, total) =
            engine.store.read(move |reader| reader.browse_tasks(&self.query, self.offset, self.limit)).await?;
        Ok(TaskSlice { items: tasks.iter().map(|task| views::task(engine, task)).collect(), total })
    }
}

impl Answer for CountTasks {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        engine.store.read(|reader| reader.count_tasks()).await
    }
}

fn thread(thread: &Thread, all: &[Comment]) -> ThreadView {
    let own = all.iter().filter(|comment| Some(comment.in_reply_to_id.unwrap_or(comment.id)) == thread.first_comment());
    let said = |comment: &Comment| {
        let author = comment.user.as_ref().map_or("a deleted user", |user| &user.login);
        (author.to_owned(), comment.body.clone().unwrap_or_default())
    };
    ThreadView {
        path: thread.path.clone(),
        line: thread.line,
        is_resolved: thread.is_resolved,
        comments: own.map(said).collect(),
    }
}

impl Answer for ShowPull {
    const WAITS: bool = true;

    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let task = engine.store.read(move |reader| reader.task(&self.task)).await?;
        let none = || Problem::new(format!("task {} has no pull request", task.id), "its delivery opens one");
        let (link, number) = task.request.github.as_ref().zip(task.pull).ok_or_else(none)?;
        let reach = engine.reach(&(&link.remote).into(), &engine.settings(&task.request.repository)?).await?;
        let snapshot = Snapshot::read(&reach.api, &link.remote.name, number, None).await?;
        let (facts, pull) = (snapshot.facts(false, snapshot.pull.state != State::Open), &snapshot.pull);
        Ok(PullView {
            number,
            url: pull.html_url.clone(),
            title: pull.title.clone(),
            body: pull.body.clone().unwrap_or_default(),
            state: match pull.state {
                State::Closed if pull.merged_at.is_some() => PullState::Merged,
                State::Closed => PullState::Closed,
                State::Open if pull.draft => PullState::Draft,
                State::Open => PullState::Open,
            },
            head: pull.head.sha.clone(),
            is_behind: snapshot.is_behind(),
            checks: facts.checks(),
            review: facts.review_decision,
            threads: snapshot.graph.threads.iter().map(|found| thread(found, &snapshot.comments)).collect(),
        })
    }
}

impl Answer for ShowRepository {
    const WAITS: bool = true;

    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let (address, settings): (Address, _) = (self.name.parse()?, engine.settings(engine.home.path())?);
        let own = settings.config.github(&address)?;
        let access =
            engine.reach_anew(&address, &settings).await.and_then(|reach| Ok((reach.writer?, reach.may_write)));
        let ((writer, may_write), problem) = (access.clone().ok().unzip(), access.err());
        let may_write = may_write.unwrap_or_default();
        Ok(RepositoryView { name: address.key(), path: own.path, push_to: own.push_to, writer, may_write, problem })
    }
}
