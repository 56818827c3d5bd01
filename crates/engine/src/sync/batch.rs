//! Packs whatever is being asked, for any repository, into as few GraphQL queries as GitHub answers in time.

use std::collections::VecDeque;

use patchwright_github::Failure;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::documents;
use super::line::Wire;
use super::quota::{Miss, Resource};

/// What one query carries, counted in listed pull requests. It is halved, down to the least, when one times out.
const CAPACITY: usize = 100;
const LEAST_CAPACITY: usize = 12;

/// One field at the root of a query.
pub struct Part {
    /// It is given the largest page that it may ask for.
    field: Box<dyn Fn(usize) -> String + Send>,
    weight: usize,
    is_optional: bool,
}

impl Part {
    pub fn required(weight: usize, field: impl Fn(usize) -> String + Send + 'static) -> Self {
        Self { field: Box::new(field), weight, is_optional: false }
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
    let (mut waiting, mut capacity) = (VecDeque::new(), CAPACITY);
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
        match send(&wire, &document).await {
            Err(Failure::Unavailable(_)) if capacity > LEAST_CAPACITY => {
                capacity /= 2;
                batch.into_iter().rev().for_each(|asked| waiting.push_front(asked));
            }
            Err(failure) => {
                let miss = wire.missed(failure);
                batch.into_iter().for_each(|asked| asked.answer(Err(miss.clone())));
            }
            Ok((mut data, failures)) => {
                for (index, asked) in batch.into_iter().enumerate() {
                    let alias = format!("p{index}");
                    asked.answer(match failures.iter().find(|(field, _)| *field == alias) {
                        Some((_, failure)) => Err(wire.missed(failure.clone())),
                        None => Ok(Some(data.get_mut(&alias).map(Value::take).unwrap_or_default())),
                    });
                }
            }
        }
    }
}

/// Answers at once what may not be sent, and drops what nobody waits for any more.
fn pack(wire: &Wire, waiting: &mut VecDeque<Asked>, capacity: usize) -> Vec<Asked> {
    let (mut batch, mut weight, has_budget) = (Vec::<Asked>::new(), 0, wire.account.tally().budget > 0);
    let [required, optional] = [false, true].map(|is_optional| wire.permit(Resource::Graphql, is_optional));
    while let Some(asked) =
        waiting.pop_front_if(|next| batch.is_empty() || next.0.weight == 0 || weight + next.0.weight <= capacity)
    {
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
    let answer = wire.api.send_query(document, Value::Null).await?;
    let parts = answer.data_by_field();
    let cost = parts.as_ref().ok().and_then(|(data, _)| data["rateLimit"]["cost"].as_u64());
    wire.record(Resource::Graphql, &answer, cost.unwrap_or(1));
    parts
}
