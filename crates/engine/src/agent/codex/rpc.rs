//! One JSON object per line, within the contract's budgets for lines, messages, bytes and time.

use std::collections::VecDeque;

use futures_util::StreamExt;
use patchwright_core::Problem;
use patchwright_core::contract::Budget;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use super::wire::Message;
use crate::agent::Fault;

/// Messages that may come before the reply to one request.
const LONGEST_BACKLOG: usize = 10_000;

pub struct Rpc {
    lines: FramedRead<ChildStdout, AnyDelimiterCodec>,
    /// A task of its own writes these, so an agent that does not read cannot stall us.
    outbox: mpsc::UnboundedSender<String>,
    backlog: VecDeque<Message>,
    last_id: u64,
    pub budget: Budget,
    events: u64,
    bytes: u64,
}

pub fn over_budget(what: String, key: &str) -> Fault {
    let hint = format!(
        "if that is as it should be, raise `{key}` under [budget] in config.toml and retry the task with --replan; else just resume it"
    );
    Fault::Problem(Problem::new(format!("the agent {what}"), hint))
}

pub fn misbehaved(what: String) -> Fault {
    Fault::Problem(Problem::new(format!("the agent {what}"), "`patchwright doctor` checks the agent"))
}

impl Rpc {
    pub fn new((mut stdin, stdout): (ChildStdin, ChildStdout), budget: Budget) -> Self {
        let (outbox, mut queued) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(line) = queued.recv().await {
                if stdin.write_all(line.as_bytes()).await.is_err() {
                    break;
                }
            }
        });
        let codec = AnyDelimiterCodec::new_with_max_length(
            b"\n".into(),
            vec![],
            budget.line_bytes.try_into().unwrap_or(usize::MAX),
        );
        Self {
            lines: FramedRead::new(stdout, codec),
            outbox,
            backlog: VecDeque::new(),
            last_id: 0,
            budget,
            events: 0,
            bytes: 0,
        }
    }

    pub fn send(&self, message: &Value) {
        let _ = self.outbox.send(format!("{message}\n"));
    }

    /// Sends a request and returns its id, without waiting.
    pub fn post(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(&json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id.into()
    }

    /// The inner error is Codex's refusal. Other messages wait for [`Self::receive`].
    pub async fn request<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<Result<T, String>, Fault> {
        (self.events, self.bytes) = (0, 0);
        let (id, limit) = (self.post(method, params), self.budget.reply_time);
        let reply = tokio::time::timeout(limit, async {
            while self.backlog.len() < LONGEST_BACKLOG {
                let message = self.read().await?;
                match &message.method {
                    None if message.id.as_ref() == Some(&id) => return Ok(message),
                    None => {}
                    Some(_) => self.backlog.push_back(message),
                }
            }
            Err(misbehaved(format!("sent {LONGEST_BACKLOG} messages without answering `{method}`")))
        });
        let late = |_| {
            over_budget(format!("did not answer `{method}` within {}", humantime::format_duration(limit)), "reply_time")
        };
        let reply = reply.await.map_err(late)??;
        if let Some(failure) = reply.error {
            return Ok(Err(failure.message));
        }
        let parsed = serde_json::from_str(reply.result.as_ref().map_or("{}", |result| result.get()));
        parsed
            .map(Ok)
            .map_err(|error| misbehaved(format!("answered `{method}` in a form that is not understood: {error}")))
    }

    pub async fn receive(&mut self) -> Result<Message, Fault> {
        match self.backlog.pop_front() {
            Some(message) => Ok(message),
            None => self.read().await,
        }
    }

    /// A line that is no message, such as a wrapper's banner, only counts against the budget.
    async fn read(&mut self) -> Result<Message, Fault> {
        loop {
            tokio::task::coop::consume_budget().await;
            let line = match self.lines.next().await {
                Some(Ok(line)) => line,
                Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                    return Err(over_budget(
                        format!("sent a line longer than {} bytes", self.budget.line_bytes),
                        "line_bytes",
                    ));
                }
                Some(Err(AnyDelimiterCodecError::Io(_))) | None => return Err(Fault::Exited),
            };
            self.events += 1;
            self.bytes += line.len() as u64;
            if self.events > self.budget.turn_events {
                return Err(over_budget(
                    format!("sent more than {} messages in one turn", self.budget.turn_events),
                    "turn_events",
                ));
            }
            if self.bytes > self.budget.turn_bytes {
                return Err(over_budget(
                    format!("sent more than {} bytes in one turn", self.budget.turn_bytes),
                    "turn_bytes",
                ));
            }
            if let Ok(message) = serde_json::from_slice(&line) {
                return Ok(message);
            }
        }
    }
}
