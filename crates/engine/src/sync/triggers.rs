//! Makes a task for each label, assignment and command that policy lets count.
//!
//! Calls are read from snapshots alone, so it makes no difference whether a webhook or a poll caused the reading. Each is
//! recorded in the transaction that makes its task.

use std::sync::Arc;

use patchwright_core::link::Address;
use patchwright_core::queue::trigger::{Call, Trigger};
use patchwright_core::queue::{Item, Snapshot};
use patchwright_core::{Problem, Timestamp};
use patchwright_protocol::call::NewTask;
use patchwright_protocol::queue::Triggered;

use crate::admission::Cause;
use crate::engine::Engine;
use crate::failure::Result;
use crate::machine::now;
use crate::store::queue::put_calls;

const DAY_MILLIS: i64 = 86_400_000;

impl Engine {
    pub(super) async fn fire_triggers(&self, snapshots: &[Arc<Snapshot>]) -> Result<Vec<Triggered>> {
        let (triggers, mut heard) = (self.triggers()?, vec![]);
        for snapshot in snapshots {
            let address = Address::from(&snapshot.remote);
            for (index, trigger) in triggers.iter().enumerate().filter(|(_, trigger)| trigger.covers(&address)) {
                for item in snapshot.items.iter().filter(|item| !item.is_partial) {
                    let calls: Vec<_> = item.calls.iter().filter(|call| trigger.hears(call)).cloned().collect();
                    heard.extend(
                        calls
                            .iter()
                            .map(|call| call.at)
                            .min()
                            .map(|at| (at, index, snapshot.clone(), item.clone(), calls)),
                    );
                }
            }
        }
        // Under a cap, whoever asked first is served first.
        heard.sort_by_key(|(at, index, _, item, _)| (*at, item.number, *index));
        let mut triggered = vec![];
        for (_, index, snapshot, item, calls) in heard {
            let host = snapshot.remote.host.clone();
            let new = self.store.read(move |reader| {
                calls
                    .into_iter()
                    .filter_map(|call| {
                        reader.is_call_handled(&host, &call.id).map(|is| (!is).then_some(call)).transpose()
                    })
                    .collect()
            });
            let calls: Vec<_> = new.await?;
            if let Some(first) = calls.first() {
                let name = format!("{}#{}", snapshot.remote, item.number);
                let (words, task) = match self.answer_calls(&triggers[index], &snapshot, &item, &calls).await {
                    Ok(outcome) => outcome,
                    Err(problem) => (
                        format!(
                            "{}, and no task could be made yet: {}; {}",
                            first.words(),
                            problem.message,
                            problem.hint
                        ),
                        None,
                    ),
                };
                tracing::info!("trigger: {name}: {}", patchwright_core::visible::line(&words));
                triggered.push(Triggered { item: name, words, task });
            }
        }
        Ok(triggered)
    }

    /// After an error the calls still stand, and the next sync tries again.
    async fn answer_calls(
        &self,
        trigger: &Trigger,
        snapshot: &Snapshot,
        item: &Item,
        calls: &[Call],
    ) -> Result<(String, Option<patchwright_core::TaskId>)> {
        let (remote, mut ids) = (&snapshot.remote, Vec::from_iter(calls.iter().map(|call| call.id.clone())));
        let dismiss = async |ids, call: &Call, why: String| {
            self.store.apply(put_calls(&remote.host, ids, &trigger.name, false)).await?;
            Ok((format!("{}, and {why}", call.words()), None))
        };
        if let Some(task) = self.live_task(remote, item.number, None).await? {
            return dismiss(ids, &calls[0], format!("task {task} has it already")).await;
        }
        let (name, since) = (trigger.name.clone(), Timestamp::from_millis(now().millis() - DAY_MILLIS));
        if self.store.read(move |reader| reader.tasks_triggered(&name, since)).await? >= trigger.daily_cap.into() {
            return Ok((
                format!(
                    "{}; it waits, since {:?} has reached its daily cap of {}",
                    calls[0].words(),
                    trigger.name,
                    trigger.daily_cap
                ),
                None,
            ));
        }
        let (address, settings) =
            (Address { number: Some(item.number), ..remote.into() }, self.settings("/".as_ref())?);
        let (reach, mut valid) = (self.reach_anew(&address, &settings).await?, None);
        for (index, call) in calls.iter().enumerate() {
            let untold = || {
                let message = format!("GitHub does not say whether {} has write access", call.by);
                Problem::new(message, "it tells only someone who may push there, or an App")
            };
            if reach.is_writer(&remote.name, &call.by).await?.ok_or_else(untold)? {
                valid = Some(call);
                ids.swap(0, index);
                break;
            }
        }
        let Some(call) = valid else {
            return dismiss(ids, &calls[0], "has no write access".into()).await;
        };
        let wish = NewTask {
            directory: "/".into(),
            request: format!("{}#{}", address.key(), item.number),
            agent: trigger.agent.clone(),
            plan: true,
            identity: Default::default(),
            github: Default::default(),
            start: Default::default(),
        };
        let words = format!("This task was started because {}.", call.words());
        let cause = Cause { words, record: put_calls(&remote.host, ids, &trigger.name, true) };
        Ok((call.words(), Some(self.admit(wish, Some(cause)).await?.id.clone())))
    }
}
