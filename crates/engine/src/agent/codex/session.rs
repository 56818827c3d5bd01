//! One thread's turns. Only messages about this thread and its active turn count.

use async_trait::async_trait;
use patchwright_core::Problem;
use patchwright_core::transcript::{ChecklistItem, Entry, Usage};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::handshake::ask;
use super::items::Items;
use super::rpc::{Rpc, misbehaved};
use super::trouble;
use super::wire::{Message, Params, Turn, TurnStarted};
use crate::agent::{Fault, Happening, RequestId, Session, ThreadInfo};

pub struct CodexSession {
    rpc: Rpc,
    thread: ThreadInfo,
    turn: String,
    items: Items,
    /// The id of the `turn/steer` that is not yet answered.
    steering: Option<Value>,
    /// Set by a completion that is not ours. Ours must show life by then.
    doubt: Option<Instant>,
}

fn input(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

fn notice(text: String) -> Option<Happening> {
    Some(Happening::Entry(Entry::Notice { text }))
}

impl CodexSession {
    pub fn new(rpc: Rpc, thread: ThreadInfo) -> Self {
        Self { rpc, thread, turn: String::new(), items: Items::default(), steering: None, doubt: None }
    }

    fn interpret(&mut self, message: Message) -> Option<Happening> {
        let Some(method) = message.method else {
            return self
                .steering
                .take_if(|id| Some(&*id) == message.id.as_ref())
                .map(|_| Happening::Steered(message.error.is_none()));
        };
        let params: Params =
            message.params.and_then(|params| serde_json::from_str(params.get()).ok()).unwrap_or_default();
        let turn = params.turn_id.as_ref().or(params.turn.as_ref().map(|turn| &turn.id));
        let is_our_thread = params.thread_id == self.thread.id;
        let is_ours = is_our_thread && turn == Some(&self.turn);
        if is_ours {
            self.doubt = None;
        }
        if let Some(id) = message.id {
            return self.requested(id, &method, params, is_ours);
        }
        match method.as_str() {
            "serverRequest/resolved" if is_our_thread => params.request_id.map(Happening::Withdraws),
            "turn/completed" if !is_ours => {
                self.doubt.get_or_insert(Instant::now() + self.rpc.budget.reply_time);
                None
            }
            _ if !is_ours => None,
            "turn/completed" => params.turn.map(|turn| Happening::Ended(self.ending(turn))),
            "item/started" => self.items.started(params.item?),
            "item/completed" => self.items.completed(params.item?).map(Happening::Entry),
            "item/agentMessage/delta" | "item/commandExecution/outputDelta" => {
                self.items.delta(&params.item_id, &params.delta)
            }
            "thread/tokenUsage/updated" => {
                let last = params.token_usage?.last;
                Some(Happening::Usage(Usage {
                    input: last.input_tokens,
                    cached: last.cached_input_tokens,
                    output: last.output_tokens,
                }))
            }
            "turn/plan/updated" => {
                let items = params
                    .plan
                    .into_iter()
                    .map(|step| ChecklistItem { done: step.status == "completed", text: step.step });
                Some(Happening::Entry(Entry::Checklist { items: items.collect() }))
            }
            "error" if params.will_retry => notice(format!("The agent is retrying: {}", params.error?.message)),
            _ => None,
        }
    }

    /// Every request gets an answer, or Codex would wait for ever.
    fn requested(&mut self, id: Value, method: &str, params: Params, is_ours: bool) -> Option<Happening> {
        let asked = match method {
            "item/commandExecution/requestApproval" => Items::command_request(params),
            "item/fileChange/requestApproval" => self.items.edit_request(params),
            _ => {
                self.rpc.send(&json!({ "id": id, "error": { "code": -32601, "message": "Patchwright does not take this request" } }));
                return notice(format!("Refused the agent's request `{method}`, which Patchwright does not take."));
            }
        };
        match asked.filter(|_| is_ours) {
            Some(asked) => Some(Happening::Asks(id, asked)),
            None => {
                self.answer(&id, false);
                notice("Declined a request that could not be shown exactly, or was for another turn.".into())
            }
        }
    }

    fn ending(&mut self, turn: Turn) -> Result<String, Problem> {
        if turn.status != "completed" {
            let cut_short = || Problem::new("the agent's turn was interrupted", "its work so far is kept");
            return Err(turn.error.as_ref().map_or_else(cut_short, trouble::turn_failed));
        }
        turn.items.into_iter().for_each(|item| drop(self.items.completed(item)));
        Ok(std::mem::take(&mut self.items.last_message))
    }
}

#[async_trait]
impl Session for CodexSession {
    fn thread(&self) -> &ThreadInfo {
        &self.thread
    }

    async fn start_turn(&mut self, prompt: &str, schema: Option<&Value>) -> Result<(), Fault> {
        let mut params = json!({ "threadId": self.thread.id, "input": input(prompt) });
        if let Some(schema) = schema {
            params["outputSchema"] = schema.clone();
        }
        self.turn = ask::<TurnStarted>(&mut self.rpc, "turn/start", params).await?.turn.id;
        Ok(())
    }

    async fn next(&mut self) -> Result<Happening, Fault> {
        loop {
            let message = match self.doubt {
                Some(deadline) => timeout_at(deadline, self.rpc.receive())
                    .await
                    .map_err(|_| misbehaved("completed a turn that it was never given, and fell silent".into()))?,
                None => self.rpc.receive().await,
            };
            if let Some(happening) = self.interpret(message?) {
                return Ok(happening);
            }
        }
    }

    /// Never a wider answer: those save a rule under which later commands run unconfined and unasked.
    fn answer(&mut self, request: &RequestId, allowed: bool) {
        self.rpc.send(&json!({ "id": request, "result": { "decision": if allowed { "accept" } else { "decline" } } }));
    }

    fn steer(&mut self, text: &str) {
        let params = json!({ "threadId": self.thread.id, "expectedTurnId": self.turn, "input": input(text) });
        self.steering = Some(self.rpc.post("turn/steer", params));
    }

    fn interrupt(&mut self) {
        self.rpc.post("turn/interrupt", json!({ "threadId": self.thread.id, "turnId": self.turn }));
    }

    fn unfinished(&mut self) -> Vec<Entry> {
        self.items.unfinished()
    }
}
