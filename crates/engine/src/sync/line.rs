//! Reading with one token, within a round's budget and that token's quota.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use patchwright_github::api::Answer;
use patchwright_github::{Api, Failure};
use patchwright_protocol::queue::Progress;
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore, mpsc};

use super::batch::{self, Asked, Part};
use super::quota::{Meter, Miss, Resource, share};
use crate::machine::now;
use crate::queue::Queue;

const REST_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Tally {
    pub meters: BTreeMap<String, Meter>,
    /// What is left for requests that can be cut off.
    pub budget: u32,
    pub not_modified: u64,
    pub progress: Progress,
    pub is_closed: bool,
}

/// What all lines of a round share.
pub struct Account {
    tally: Mutex<Tally>,
    queue: Arc<Queue>,
    is_asked_for: bool,
    rest: Semaphore,
    /// One query at a time can never reach GitHub's limit on computing time.
    pub graphql: tokio::sync::Mutex<()>,
}

impl Account {
    pub fn new(tally: Tally, queue: Arc<Queue>, is_asked_for: bool) -> Arc<Self> {
        Arc::new(Self {
            tally: tally.into(),
            queue,
            is_asked_for,
            rest: Semaphore::new(REST_AT_ONCE),
            graphql: Default::default(),
        })
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("not poisoned")
    }

    pub fn advance(&self, step: impl FnOnce(&mut Progress)) {
        let mut tally = self.tally();
        step(&mut tally.progress);
        self.announce(&tally);
    }

    /// A query that was on its way when the round was cancelled may still end, and must not bring it back.
    pub fn close(&self) {
        let mut tally = self.tally();
        self.queue.status.send_modify(|status| (status.revision, status.sync) = (status.revision + 1, None));
        tally.is_closed = true;
    }

    fn announce(&self, tally: &Tally) {
        if !tally.is_closed {
            self.queue
                .status
                .send_modify(|status| (status.revision, status.sync) = (status.revision + 1, Some(tally.progress)));
        }
    }
}

/// A token, and whose quota it spends.
#[derive(Clone)]
pub struct Wire {
    pub api: Api,
    pub owner: String,
    pub account: Arc<Account>,
}

impl Wire {
    pub fn permit(&self, resource: Resource, is_optional: bool) -> Result<(), Miss> {
        let (tally, share) = (self.account.tally(), share(self.account.is_asked_for, is_optional));
        tally.meters.get(&self.owner).map_or(Ok(()), |meter| meter.permit(resource, share, now()))
    }

    pub fn record(&self, resource: Resource, answer: Option<&Answer>, cost: u64) {
        self.account.tally().meters.entry(self.owner.clone()).or_default().record(
            resource,
            answer.and_then(Answer::quota),
            cost,
            now(),
        );
    }

    /// After a rate limit, nothing more is sent until it lifts.
    pub fn missed(&self, failure: Failure) -> Miss {
        if let Failure::Limited { wait } = failure {
            self.account.tally().meters.entry(self.owner.clone()).or_default().hold(wait, now());
        }
        Miss::Github(failure)
    }
}

pub struct Line {
    wire: Wire,
    parts: mpsc::UnboundedSender<Vec<Asked>>,
    login: OnceCell<Option<String>>,
}

impl Line {
    pub fn new(wire: Wire) -> Arc<Self> {
        let (parts, asked) = mpsc::unbounded_channel();
        tokio::spawn(batch::serve(wire.clone(), asked));
        Arc::new(Self { wire, parts, login: OnceCell::new() })
    }

    /// `None` if it still has this ETag. `target` is a path, or the URL of a next page.
    pub async fn get(&self, target: &str, tag: Option<&str>) -> Result<Option<Answer>, Miss> {
        let (wire, _turn) = (&self.wire, self.wire.account.rest.acquire().await);
        wire.permit(Resource::Rest, false)?;
        wire.account.advance(|progress| progress.requests += 1);
        let answer = wire.api.get_unless(target, tag).await.map_err(|failure| wire.missed(failure))?;
        let is_same = answer.status.as_u16() == 304;
        wire.record(Resource::Rest, Some(&answer), u64::from(!is_same));
        wire.account.tally().not_modified += u64::from(is_same);
        Ok((!is_same).then_some(answer))
    }

    /// Each part's data, or `None` where it was cut off. So is a part that fails by itself, whose failure is put in `unreadable`.
    pub async fn ask_each(
        &self,
        parts: Vec<Part>,
        unreadable: &mut Option<Failure>,
    ) -> Result<Vec<Option<Value>>, Miss> {
        let (asked, replies): (Vec<_>, Vec<_>) = parts.into_iter().map(Asked::new).unzip();
        let _ = self.parts.send(asked);
        let mut data = Vec::with_capacity(replies.len());
        for reply in replies {
            data.push(
                match reply
                    .await
                    .unwrap_or_else(|_| Err(Miss::Github(Failure::Unavailable("the query was dropped".into()))))
                {
                    Err(Miss::Alone(failure)) => {
                        unreadable.get_or_insert(failure);
                        None
                    }
                    reply => reply?,
                },
            );
        }
        Ok(data)
    }

    /// Fails if any part does.
    pub async fn ask(&self, parts: Vec<Part>) -> Result<Vec<Option<Value>>, Miss> {
        let mut failure = None;
        let data = self.ask_each(parts, &mut failure).await?;
        failure.map_or(Ok(data), |failure| Err(Miss::Github(failure)))
    }

    /// Also says whose token this is, which costs no request of its own.
    pub async fn ask_first(&self, part: Part) -> Result<(Value, Option<String>), Miss> {
        let viewer = self.login.get().is_none().then(|| Part::required(0, |_| "viewer { login }".into()));
        let mut data =
            self.ask([part].into_iter().chain(viewer).collect()).await?.into_iter().map(Option::unwrap_or_default);
        let first = data.next().unwrap_or_default();
        let _ = data.next().map(|viewer| self.login.set(viewer["login"].as_str().map(String::from)));
        Ok((first, self.login.get().cloned().flatten()))
    }
}
