//! The order of steps that makes a write happen at most once.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use patchwright_core::approval::Intent;
use patchwright_core::id::HostName;
use patchwright_core::preview::Action;
use patchwright_core::remote::{Receipt, Remote, Write};
use patchwright_core::task::Settlement;
use patchwright_core::token::{Authorized, Rejection, Token, TokenKey};
use patchwright_core::{Digest, Problem, Timestamp};
use patchwright_protocol::Home;
use patchwright_protocol::home::{HALT_VARIABLE, automation_is_disabled};
use patchwright_protocol::relay::Texts;
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::time::Instant;

use crate::credentials::Credentials;
use crate::ledger::{Attempt, Ledger, State, Trace};
use crate::now;
use crate::pace::Pace;
use crate::write::{Check, Job, Order, Purpose, Sent, sweep};

const LONGEST_TEXT: usize = 65_536;
/// For this long after our own push, a read that shows another head may only be behind.
const FRESH_MILLIS: i64 = 60_000;

/// Holds the moment from which the repository may be written to again.
type Turn = Arc<tokio::sync::Mutex<Instant>>;

pub struct Relay {
    pub credentials: Credentials,
    key: TokenKey,
    ledger: Ledger,
    turns: Mutex<HashMap<(HostName, u64), Turn>>,
    stops: watch::Sender<Stops>,
}

#[derive(Default)]
struct Stops {
    is_closed: bool,
    /// By key and number.
    abandoned: HashSet<(Digest, u32)>,
}

impl Stops {
    fn has(&self, intent: &Intent) -> bool {
        self.abandoned.contains(&(intent.key.clone(), intent.number))
    }
}

fn github_write(intent: &Intent) -> Result<&Write, Problem> {
    match &intent.action {
        Action::Github(write) if intent.key == intent.action.key(&intent.approval.task()) => Ok(write),
        Action::Github(_) => Err(Problem::new("the idempotency key is not this action's", "report this as a bug")),
        _ => Err(Problem::new("the action is not a write to GitHub", "report this as a bug")),
    }
}

fn order<'a>(intent: &'a Intent, texts: &'a Texts) -> Result<Order<'a>, Problem> {
    let write = github_write(intent)?;
    for digest in write.mutation.texts() {
        let Some(text) = texts.get(digest).filter(|text| Digest::of(text) == *digest) else {
            let message = format!("the text {} is missing, or is not the one that was approved", digest.short());
            return Err(Problem::new(message, "propose the write again"));
        };
        if text.chars().count() > LONGEST_TEXT {
            return Err(Problem::new("a text is longer than GitHub's 65,536 characters", "shorten it"));
        }
    }
    Ok(Order { write, key: &intent.key, texts })
}

impl Relay {
    pub fn new(home: Home, key: TokenKey) -> Result<Self, Problem> {
        let (ledger, credentials) = (Ledger::open(&home.relay().join("ledger.db"))?, Credentials::new(home.clone())?);
        sweep(&home);
        Ok(Self { credentials, key, ledger, turns: Mutex::default(), stops: watch::Sender::default() })
    }

    /// The engine has gone. What is already sent is seen through, and nothing more is sent.
    pub fn close(&self) {
        self.stops.send_modify(|stops| stops.is_closed = true);
    }

    pub fn abandon(&self, key: Digest, number: u32) {
        self.stops.send_modify(|stops| _ = stops.abandoned.insert((key, number)));
    }

    /// Resolves once [`Self::may_send`] would refuse, or the write is abandoned.
    async fn lapse(&self, intent: &Intent) {
        let mut stops = self.stops.subscribe();
        while self.may_send(intent).is_ok() && !stops.borrow_and_update().has(intent) {
            let _ = tokio::time::timeout(std::time::Duration::from_secs(1), stops.changed()).await;
        }
    }

    async fn turn(&self, remote: &Remote) -> OwnedMutexGuard<Instant> {
        let (place, free) = ((remote.host.clone(), remote.id), || Arc::new(Instant::now().into()));
        let turn = self.turns.lock().expect("not poisoned").entry(place).or_insert_with(free).clone();
        turn.lock_owned().await
    }

    pub async fn perform(&self, token: Token, texts: &Texts, objects: &Path, lfs: &Path) -> Settlement {
        match self.ledger.redeem(&self.key, token) {
            Ok(authorized) => {
                self.carry_out(&authorized, texts, objects, lfs).await.unwrap_or_else(Settlement::Refused)
            }
            Err(problem) => Settlement::Refused(problem),
        }
    }

    /// An error means that nothing was sent.
    async fn carry_out(
        &self,
        authorized: &Authorized,
        texts: &Texts,
        objects: &Path,
        lfs: &Path,
    ) -> Result<Settlement, Problem> {
        let intent = authorized.intent();
        let order = order(intent, texts)?;
        let mut turn = self.turn(&order.write.remote).await;
        match self.settle_earlier(intent, texts).await {
            Ok(None) => {}
            Ok(Some(receipt)) => return Ok(Settlement::Done(receipt)),
            Err(problem) => return Ok(Settlement::Unknown(problem)),
        }
        let earlier = self.ledger.attempts(&intent.key)?;
        if earlier.iter().any(|attempt| attempt.number >= intent.number) {
            return Err(Problem::new("this attempt was already settled as not done", "approve the action again"));
        }
        self.may_send(intent)?;
        tokio::time::sleep_until(*turn).await;

        let mut job = Job::open(&self.credentials, order, Purpose::Write).await?;
        job.just_pushed = self.ledger.commits_since(Timestamp::from_millis(now().millis() - FRESH_MILLIS))?;
        job.stage(objects).await?;
        let unsent = |receipt| self.conclude(intent, intent.number, None, Settlement::Done(receipt));
        // An attempt that was given up for lost may have arrived since.
        if let Some(trace) = earlier.iter().find_map(|attempt| attempt.trace.as_ref()) {
            job.is_repeat = true;
            if let Some(receipt) = job.look(trace).await? {
                return Ok(unsent(receipt));
            }
        }
        let mut trace = job.trace().await?;
        let mut check = job.precondition().await?;
        // Uploads can take minutes, so they give way to a stop, and the precondition is read again after them.
        if matches!(check, Check::Go(_)) && !order.write.mutation.uploads().is_empty() {
            tokio::select! {
                biased;
                () = self.lapse(intent) => return Ok(Settlement::NotDone),
                uploaded = job.upload(lfs) => uploaded?,
            }
            check = job.precondition().await?;
        }
        let call = match check {
            Check::Go(call) => call,
            Check::Already(receipt) => return Ok(unsent(receipt)),
            Check::Stale(why) | Check::Behind(why) => return Ok(Settlement::Stale(why)),
        };
        self.may_send(intent)?;
        if self.stops.borrow().has(intent) {
            return Ok(Settlement::NotDone);
        }
        let sending =
            |trace: &Trace| Attempt { number: intent.number, state: State::Sending, trace: Some(trace.clone()) };
        self.ledger.record(&intent.key, &sending(&trace))?;

        let sent = job.send(authorized, call).await;
        *turn = Instant::now() + Pace::of(&order.write.remote.host).between_writes;
        if let Sent::Accepted { ticket: ticket @ Some(_) } = &sent {
            trace.ticket.clone_from(ticket);
            let _ = self.ledger.record(&intent.key, &sending(&trace));
        }
        let settlement = job.outcome(sent, &trace).await;
        Ok(self.conclude(intent, intent.number, Some(trace), settlement))
    }

    /// Asked again just before sending, since waiting for a turn and reading take time.
    fn may_send(&self, intent: &Intent) -> Result<(), Problem> {
        if automation_is_disabled() {
            return Err(Problem::new("automation is disabled", format!("unset {HALT_VARIABLE}")));
        }
        if self.stops.borrow().is_closed {
            return Err(Problem::new("the engine stopped before the write was sent", "start it again"));
        }
        if !intent.validity.covers(now()) {
            return Err(Problem::new(Rejection::Expired.to_string(), "approve the action again"));
        }
        Ok(())
    }

    /// If the record fails, the attempt stays open and is settled by reading before anything else is sent.
    fn conclude(&self, intent: &Intent, number: u32, trace: Option<Trace>, settlement: Settlement) -> Settlement {
        let state = match &settlement {
            Settlement::Done(receipt) => State::Done(receipt.clone()),
            Settlement::Unknown(_) => return settlement,
            _ => State::NotDone,
        };
        let _ = self.ledger.record(&intent.key, &Attempt { number, state, trace });
        settlement
    }

    /// The receipt, if any attempt under the key took effect. An error means that this is not known.
    async fn settle_earlier(&self, intent: &Intent, texts: &Texts) -> Result<Option<Receipt>, Problem> {
        for Attempt { number, state, trace } in self.ledger.attempts(&intent.key)? {
            match state {
                State::Done(receipt) => return Ok(Some(receipt)),
                State::NotDone => {}
                State::Sending => {
                    let mut job = Job::open(&self.credentials, order(intent, texts)?, Purpose::Read).await?;
                    let settlement = job.reconcile(&trace.clone().unwrap_or_default()).await;
                    match self.conclude(intent, number, trace, settlement) {
                        Settlement::Done(receipt) => return Ok(Some(receipt)),
                        Settlement::Unknown(problem) => return Err(problem),
                        _ => {}
                    }
                }
            }
        }
        Ok(None)
    }

    pub async fn settle(&self, intent: &Intent, texts: &Texts) -> Settlement {
        let settle = async {
            let _turn = self.turn(&github_write(intent)?.remote).await;
            if let Some(receipt) = self.settle_earlier(intent, texts).await? {
                return Ok(Settlement::Done(receipt));
            }
            // From here on its token is refused, even if it is still on its way.
            let number = intent.number;
            if self.ledger.attempts(&intent.key)?.iter().all(|attempt| attempt.number != number) {
                self.ledger.record(&intent.key, &Attempt { number, state: State::NotDone, trace: None })?;
            }
            Ok(Settlement::NotDone)
        };
        settle.await.unwrap_or_else(Settlement::Unknown)
    }
}
