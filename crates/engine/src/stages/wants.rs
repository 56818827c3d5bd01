//! Finds what a pull request asks of the agent: failed CI, reviewers' words, and a conflict.

use std::collections::{BTreeMap, HashMap};

use patchwright_core::excerpt::excerpt;
use patchwright_core::link::{Link, Source};
use patchwright_core::pull::CheckStatus;
use patchwright_core::task::{Feedback, Mark, ReviewThread, Want};
use patchwright_core::{Digest, Timestamp};
use patchwright_github::model::{Comment, User};
use serde::Serialize;

use crate::agent::prompt::quote;
use crate::failure::Result;
use crate::github::pull::{Reported, Snapshot, reviewing_writers};
use crate::github::{Reach, seen};
use crate::job::Job;
use crate::process::output::Capture;
use crate::store::Text;

const LOG_BYTES: usize = 4 << 20;
const LOG_LINES: usize = 150;
const MOST_LOGS: usize = 6;

/// Not yet handled, and cheap to find again. [`Found::into_wants`] fetches the rest.
pub struct Found<'a> {
    failing: Option<(Mark, Vec<&'a Reported>)>,
    conflict: Option<Mark>,
    words: Vec<(Want, Text)>,
}

fn mark(once: impl Serialize, trouble: impl Serialize) -> Mark {
    Mark { key: Digest::of_value(&(once, &trouble)), trouble: Digest::of_value(&trouble), counts: true }
}

/// Only people with write access are heard, and never our own replies.
struct Audience<'a> {
    reach: &'a Reach,
    link: &'a Link,
    number: u64,
    known: HashMap<String, bool>,
}

impl Audience<'_> {
    async fn hears(&mut self, user: Option<&User>, body: Option<&str>) -> Result<Option<String>> {
        let Some(User { login }) = user.filter(|_| {
            body.is_some_and(|body| !body.trim().is_empty()) && !super::meanwhile::is_ours(self.reach, user, body)
        }) else {
            return Ok(None);
        };
        if !self.known.contains_key(login) {
            let (api, name) = (&self.reach.api, &self.link.remote.name);
            let is_writer = match self.reach.is_writer(name, login).await? {
                Some(is_writer) => is_writer,
                None => api.token.is_some() && reviewing_writers(api, name, self.number).await?.contains(login),
            };
            self.known.insert(login.clone(), is_writer);
        }
        Ok(self.known[login].then(|| login.clone()))
    }
}

pub async fn find<'a>(job: &Job, link: &Link, reach: &Reach, snapshot: &'a Snapshot) -> Result<Found<'a>> {
    let (head, is_new) = (&snapshot.pull.head.sha, |mark: &Mark| !job.task.has_handled(&mark.key));
    let failing: Vec<_> =
        snapshot.reported.iter().filter(|reported| reported.check.status == CheckStatus::Failed).collect();
    let names: Vec<_> = failing.iter().map(|reported| &reported.check.name).collect();
    let failing =
        Some((mark(head, ("ci", &names)), failing)).filter(|(mark, failing)| !failing.is_empty() && is_new(mark));
    let conflict = match snapshot.pull.mergeable {
        Some(false) => Some(mark(head, "conflict")),
        // A busy base is not the agent's failure, so it uses up no budget.
        _ => snapshot.is_behind().then(|| mark((), ("behind", head))),
    };
    let conflict = conflict.filter(is_new);
    // Words about an older head are stale only if they were there before the task. Else it has just not heard them yet.
    let is_recent =
        |at: Option<Timestamp>| !matches!(link.source, Source::Pull { .. }) || at > Some(job.task.created_at);

    let (mut audience, mut words) =
        (Audience { reach, link, number: snapshot.pull.number, known: HashMap::new() }, vec![]);
    let mut add = |mark: Mark, author, text: String, thread| {
        let text = Text::new(&text);
        words.extend(
            is_new(&mark)
                .then(|| (Want { mark, feedback: Feedback::Comment { author, text: text.digest(), thread } }, text)),
        );
    };
    for (thread, first) in snapshot.graph.open_threads().filter_map(|thread| Some((thread, thread.first_comment()?))) {
        let mut heard = vec![];
        for comment in
            snapshot.comments.iter().filter(|comment: &&Comment| comment.in_reply_to_id.unwrap_or(comment.id) == first)
        {
            heard.extend(
                audience.hears(comment.user.as_ref(), comment.body.as_deref()).await?.map(|author| (author, comment)),
            );
        }
        let Some((author, last)) =
            heard.last().filter(|(_, last)| !thread.is_outdated || last.id != first || is_recent(last.created_at))
        else {
            continue;
        };
        let place = seen::quoted_plain(
            "On",
            &format!("{}{}", thread.path, thread.line.map(|line| format!(", line {line}")).unwrap_or_default()),
        );
        let said =
            heard.iter().map(|(author, comment)| seen::quoted(&format!("{author} wrote"), comment.body.as_deref()));
        let known = ReviewThread {
            id: thread.id.clone(),
            first,
            last: last.id,
            head: head.clone(),
            path: thread.path.clone(),
            answer: None,
        };
        add(
            mark((), ("thread", &thread.id, last.id)),
            author.clone(),
            [place].into_iter().chain(said).collect::<Vec<_>>().join("\n\n"),
            Some(known),
        );
    }
    let verdicts = snapshot.reviews.iter().filter(|review| review.state != "COMMENTED" && review.state != "PENDING");
    let latest: BTreeMap<_, _> =
        verdicts.map(|review| (review.user.as_ref().map(|user| &user.login), review)).collect();
    for review in latest
        .into_values()
        .filter(|review| review.state == "CHANGES_REQUESTED")
        .filter(|review| review.commit_id.as_deref() == Some(head.as_str()) || is_recent(review.submitted_at))
    {
        if let Some(author) = audience.hears(review.user.as_ref(), review.body.as_deref()).await? {
            add(
                mark((), ("review", review.id)),
                author,
                seen::quoted("They ask for changes", review.body.as_deref()),
                None,
            );
        }
    }
    Ok(Found { failing, conflict, words })
}

impl Found<'_> {
    pub fn is_empty(&self) -> bool {
        self.failing.is_none() && self.conflict.is_none() && self.words.is_empty()
    }

    pub async fn into_wants(self, job: &Job, link: &Link, reach: &Reach) -> Result<(Vec<Want>, Vec<Text>)> {
        let (mut wants, mut texts): (Vec<_>, Vec<_>) = self.words.into_iter().unzip();
        if let Some(mark) = self.conflict {
            let base = job.fetch(&link.remote, &job.contract()?.base_branch.reference()).await?;
            wants.push(Want { mark, feedback: Feedback::BaseMoved { base } });
        }
        if let Some((mark, failing)) = self.failing {
            let logs = futures_util::future::join_all(
                failing.iter().take(MOST_LOGS).map(|reported| log(link, reach, reported)),
            )
            .await;
            let (text, names) =
                (Text::new(&logs.join("\n\n")), failing.iter().map(|reported| reported.check.name.clone()).collect());
            wants.push(Want { mark, feedback: Feedback::Ci { names, text: text.digest() } });
            texts.push(text);
        }
        Ok((wants, texts))
    }
}

async fn log(link: &Link, reach: &Reach, reported: &Reported) -> String {
    let mut capture = Capture::new(LOG_BYTES);
    let downloaded = match reported.job {
        Some(job) => reach
            .api
            .download_tail(&format!("/repos/{}/actions/jobs/{job}/logs", link.remote.name), LOG_BYTES)
            .await
            .ok(),
        None => None,
    };
    capture.push(downloaded.as_ref().unwrap_or(&reported.summary));
    // Actions puts a time before each line.
    let is_time = |word: &str| {
        word.ends_with('Z')
            && word.contains('T')
            && word.trim_start_matches('\u{feff}').starts_with(|c: char| c.is_ascii_digit())
    };
    let log = capture.finish().0;
    let lines: Vec<_> = log
        .lines()
        .map(|line| line.split_once(' ').filter(|(first, _)| is_time(first)).map_or(line, |(_, rest)| rest))
        .collect();
    let source = if downloaded.is_some() { "From its log" } else { "It has no log to read, and says" };
    format!(
        "{}\n{source}:\n{}",
        seen::quoted_plain("This check", &reported.check.name),
        quote(&excerpt(&lines.join("\n"), LOG_LINES))
    )
}
