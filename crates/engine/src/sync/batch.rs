//! Packs whatever is being asked, for any repository, into as few GraphQL queries as GitHub answers in time.

use std::collections::VecDeque;
use std::time::Duration;

use patchwright_github::Failure;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::documents;
use super::line::Wire;
use super::quota::{Miss, Resource};
use crate::machine::now;

/// What one query carries, counted in listed pull requests. It is halved, down to the least, when one is too much for GitHub.
const CAPACITY: usize = 100;
const LEAST_CAPACITY: usize = 12;
const HALVED_FOR: Duration = Duration::from_secs(60 * 60);
/// After each so many failed queries in a row, the smallest possible one shows whether it is an outage.
const SUSPECT_AFTER: usize = 4;
/// In one round. Past this, what fails is not tried again.
const MOST_FAILURES: usize = 40;

/// One field at the root of a query.
pub struct Part {
    /// It is given the largest page that it may ask for.
    field: Box<dyn Fn(usize) -> String + Send>,
    weight: usize,
    is_optional: bool,
    /// It has failed among others at the least capacity.
    goes_alone: bool,
    was_refused: bool,
}

impl Part {
    pub fn required(weight: usize, field: impl Fn(usize) -> String + Send + 'static) -> Self {
        Self { field: Box::new(field), weight, is_optional: false, goes_alone: false, was_refused: false }
    }

    /// The budget or the quota can cut it off.
    pub fn optional(weight: usize, field: impl Fn(usize) -> String + Send + 'static) -> Self {
        Self { is_optional: true, ..Self::required(weight, field) }
    }
}

type Reply = Result<Option<Value>, Miss>;

pub struct Asked(Part, oneshot::Sender<Reply>);

impl Asked {
    pub fn new(part: Part) -> (Self, oneshot::Receiver<Reply>) {
        let (sender, reply) = oneshot::channel();
        (Self(part, sender), reply)
    }

    fn answer(self, reply: Reply) {
        let _ = self.1.send(reply);
    }
}

/// Ends with its line.
pub async fn serve(wire: Wire, mut asked: mpsc::UnboundedReceiver<Vec<Asked>>) {
    let learnt = wire
        .account
        .tally()
        .meters
        .get(&wire.owner)
        .and_then(|meter| meter.capacity)
        .filter(|(_, until)| *until > now());
    let (mut waiting, mut capacity, mut failures, mut in_all) =
        (VecDeque::new(), learnt.map_or(CAPACITY, |(capacity, _)| capacity), 0, 0);
    loop {
        if waiting.is_empty() {
            let Some(more) = asked.recv().await else { return };
            waiting.extend(more);
        }
        let _turn = wire.account.graphql.lock().await;
        waiting.extend(std::iter::from_fn(|| asked.try_recv().ok()).flatten());
        let batch = pack(&wire, &mut waiting, capacity);
        if batch.is_empty() {
            continue;
        }
        let fields =
            batch.iter().enumerate().map(|(index, Asked(part, _))| format!("p{index}: {}\n", (part.field)(capacity)));
        let document = documents::query(&fields.collect::<String>());
        let (mut sent, is_shared, mut again) = (send(&wire, &document).await, batch.len() > 1, vec![]);
        let was_too_much = sent
            .as_ref()
            .ok()
            .is_none_or(|(_, failed)| failed.iter().any(|(_, it)| matches!(it, Failure::Unavailable(_))));
        if !was_too_much && failures > 1 {
            wire.account.tally().meters.entry(wire.owner.clone()).or_default().capacity =
                Some((capacity, now().plus(HALVED_FOR)));
        }
        failures = if was_too_much { failures + 1 } else { 0 };
        in_all += usize::from(was_too_much);
        let is_suspect = matches!(sent, Err(Failure::Unavailable(_))) && failures % SUSPECT_AFTER == 0;
        let is_outage = is_suspect && send(&wire, &documents::query("")).await.is_err();
        for (index, mut asked) in batch.into_iter().enumerate() {
            let alias = format!("p{index}");
            let (failure, is_its_own) = match &mut sent {
                Err(failure) => (failure.clone(), matches!(failure, Failure::Unavailable(_)) && !is_outage),
                Ok((data, failed)) => match failed.iter().find(|(field, _)| *field == alias) {
                    Some((_, failure)) => (failure.clone(), !matches!(failure, Failure::Limited { .. })),
                    None => {
                        asked.answer(Ok(Some(data.get_mut(&alias).map(Value::take).unwrap_or_default())));
                        continue;
                    }
                },
            };
            match failure {
                Failure::Unavailable(_)
                    if is_its_own
                        && in_all < MOST_FAILURES
                        && (capacity > LEAST_CAPACITY || is_shared || !asked.0.goes_alone) =>
                {
                    asked.0.goes_alone = capacity <= LEAST_CAPACITY;
                    again.push(asked);
                }
                // No single failure makes an item partial.
                Failure::Refused { .. } if is_its_own && asked.0.is_optional && !asked.0.was_refused => {
                    asked.0.was_refused = true;
                    again.push(asked);
                }
                failure if is_its_own => asked.answer(Err(Miss::Alone(failure))),
                failure => asked.answer(Err(wire.missed(failure))),
            }
        }
        if is_outage {
            let miss = Miss::Github(sent.expect_err("it has failed"));
            waiting.drain(..).for_each(|asked| asked.answer(Err(miss.clone())));
        }
        // Once can be chance.
        capacity = if failures > 1 && !again.is_empty() { LEAST_CAPACITY.max(capacity / 2) } else { capacity };
        again.into_iter().rev().for_each(|asked| waiting.push_front(asked));
    }
}

/// Answers at once what may not be sent, and drops what nobody waits for any more.
fn pack(wire: &Wire, waiting: &mut VecDeque<Asked>, capacity: usize) -> Vec<Asked> {
    let (mut batch, mut weight, has_budget) = (Vec::<Asked>::new(), 0, wire.account.tally().budget > 0);
    let [required, optional] = [false, true].map(|is_optional| wire.permit(Resource::Graphql, is_optional));
    while let Some(asked) = waiting.pop_front_if(|next| {
        batch.first().is_none_or(|first| {
            !first.0.goes_alone && !next.0.goes_alone && (next.0.weight == 0 || weight + next.0.weight <= capacity)
        })
    }) {
        match if asked.0.is_optional { &optional } else { &required } {
            _ if asked.1.is_closed() => {}
            Err(Miss::Spent(_)) if asked.0.is_optional => asked.answer(Ok(None)),
            Err(miss) => asked.answer(Err(miss.clone())),
            Ok(()) if asked.0.is_optional && !has_budget => asked.answer(Ok(None)),
            Ok(()) => {
                weight += asked.0.weight;
                batch.push(asked);
            }
        }
    }
    let mut tally = wire.account.tally();
    tally.budget = tally.budget.saturating_sub(batch.iter().any(|asked| asked.0.is_optional).into());
    batch
}

async fn send(wire: &Wire, document: &str) -> Result<(Value, Vec<(String, Failure)>), Failure> {
    wire.account.advance(|progress| progress.requests += 1);
    let answer = wire.api.send_query(document, Value::Null).await;
    let parts = answer.as_ref().map_err(Failure::clone).and_then(|answer| answer.data_by_field());
    let cost = parts.as_ref().ok().and_then(|(data, _)| data["rateLimit"]["cost"].as_u64());
    wire.record(Resource::Graphql, answer.as_ref().ok(), cost.unwrap_or(1));
    parts
}
