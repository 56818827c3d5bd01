//! Starts the relay when it is needed, and again when it has died. Each start has a new token key.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use patchwright_core::Problem;
use patchwright_core::token::TokenKey;
use patchwright_protocol::home::HOME_VARIABLE;
use patchwright_protocol::relay::{Hello, Numbered, PROGRAM, Reply, Request};
use patchwright_protocol::wire::VERSION;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdin;
use tokio::sync::oneshot;

use crate::engine::Engine;
use crate::failure::{Context, Result};
use crate::machine::random;
use crate::process::output::Capture;
use crate::process::{Kind, MARK, Spec};

/// Absent once the relay has died.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Result<Reply>>>>>>;

#[derive(Default)]
pub struct Relay(tokio::sync::Mutex<Option<Running>>);

struct Running {
    input: ChildStdin,
    key: TokenKey,
    waiting: Waiting,
    last_id: u64,
}

fn died(said: &str) -> Problem {
    Problem::new(format!("the relay has stopped: {}", said.trim()), "it starts again when it is needed")
}

impl Relay {
    /// An error means that there was no answer, so a write may or may not have been made.
    pub async fn ask(&self, engine: &Engine, request: impl FnOnce(&TokenKey) -> Request) -> Result<Reply> {
        let (reply, answer) = oneshot::channel();
        let mut slot = self.0.lock().await;
        // A relay is out of the slot while it is written to, so half a line is never followed by another.
        let mut running = match slot.take().filter(|running| running.waiting.lock().expect("not poisoned").is_some()) {
            Some(running) => running,
            None => Running::start(engine).await?,
        };
        running.last_id += 1;
        let id = running.last_id;
        running.waiting.lock().expect("not poisoned").as_mut().map(|waiting| waiting.insert(id, reply));
        if running.send(&Numbered { id, body: request(&running.key) }).await.is_ok() {
            *slot = Some(running);
        }
        drop(slot);
        answer.await.unwrap_or_else(|_| Err(died("")))
    }
}

impl Running {
    async fn start(engine: &Engine) -> Result<Self> {
        let mut environment: crate::process::Environment =
            std::env::vars_os().filter(|(name, _)| name != MARK).collect();
        environment.insert(HOME_VARIABLE.into(), engine.home.path().into());
        let program = std::env::current_exe().or_cannot("find the relay")?.with_file_name(PROGRAM);
        let missing = |error| {
            Problem::new(
                format!("cannot start {}: {error}", program.display()),
                "install Patchwright again; it has two programs",
            )
        };
        let spec = Spec {
            program: program.clone(),
            arguments: vec!["engine".into()],
            directory: "/".into(),
            environment,
            jail: None,
            kind: Kind::Operator,
        };
        let mut process = engine.spawner.spawn(spec, [(); 3].map(|()| Stdio::piped())).map_err(missing)?;
        let child = &mut process.child;
        let ((input, output), errors) =
            child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take()).expect("piped above");

        let (key, waiting): ([u8; 32], Waiting) = (random(), Arc::new(Mutex::new(Some(HashMap::new()))));
        let answered = waiting.clone();
        tokio::spawn(async move {
            let (mut lines, mut said) = (BufReader::new(output).lines(), Capture::new(2 << 10));
            let replies = async {
                while let Ok(Some(line)) = lines.next_line().await {
                    let Ok(Numbered { id, body }) = serde_json::from_str::<Numbered<Reply>>(&line) else { continue };
                    let asker = answered.lock().expect("not poisoned").as_mut().and_then(|waiting| waiting.remove(&id));
                    asker.map(|asker| asker.send(Ok(body)));
                }
            };
            tokio::join!(replies, said.read(errors, |line| tracing::warn!("relay: {line}")));
            let (problem, left) = (died(&said.finish().0), answered.lock().expect("not poisoned").take());
            left.into_iter().flatten().for_each(|(_, asker)| drop(asker.send(Err(problem.clone()))));
            process.end(std::time::Duration::from_secs(2)).await;
        });
        let mut running = Self { input, key: TokenKey::new(key), waiting, last_id: 0 };
        // If it is dead already, the first request finds that out, with its last words.
        let _ = running.send(&Hello { version: VERSION, key }).await;
        Ok(running)
    }

    async fn send(&mut self, message: &impl Serialize) -> std::io::Result<()> {
        self.input.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await
    }
}
