//! The conversation with the engine, on standard input and output.

use std::fs::OpenOptions;
use std::io::{self, BufRead, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use patchwright_core::Problem;
use patchwright_core::task::Settlement;
use patchwright_core::token::TokenKey;
use patchwright_protocol::Home;
use patchwright_protocol::relay::{Hello, Numbered, Reply, Request};
use patchwright_protocol::wire::VERSION;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::file_problem;
use crate::relay::Relay;

/// Says nothing of the line itself, which may hold the token key.
fn not_understood(what: &str) -> Problem {
    let hint = "install `patchwright` and `patchwright-relay` from the same release, and run `patchwright engine stop`";
    Problem::new(format!("the relay does not understand the engine's {what}"), hint)
}

pub async fn serve(home: Home) -> Result<(), Problem> {
    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line).ok())
    });
    let Some(hello) = lines.recv().await else { return Ok(()) };
    let hello = serde_json::from_str::<Hello>(&hello).ok().filter(|hello| hello.version == VERSION);
    let key = TokenKey::new(hello.ok_or_else(|| not_understood("greeting"))?.key);

    // The last relay may still be finishing a write, and what it records must be seen here.
    let path = home.relay().join("relay.lock");
    let lock = OpenOptions::new().append(true).create(true).mode(0o600).open(&path).map_err(file_problem(&path))?;
    lock.lock().map_err(file_problem(&path))?;

    let (relay, mut running, mut ending) = (Arc::new(Relay::new(home, key)?), JoinSet::new(), Ok(()));
    while let Some(line) = lines.recv().await {
        while running.try_join_next().is_some() {}
        let Ok(Numbered { id, body }) = serde_json::from_str::<Numbered<Value>>(&line) else {
            ending = Err(not_understood("request"));
            break;
        };
        let answering = tokio::spawn(answer(relay.clone(), body));
        running.spawn(async move {
            let crashed =
                |_| Reply::Error(Problem::new("the relay failed in the middle of a request", "see engine.log"));
            say(&Numbered { id, body: answering.await.unwrap_or_else(crashed) });
        });
    }
    relay.close();
    running.join_all().await;
    ending
}

async fn answer(relay: Arc<Relay>, request: Value) -> Reply {
    let settlement = match serde_json::from_value(request) {
        Ok(Request::Access { host, name, as_login, account }) => {
            let access = relay.credentials.access(&host, &name, as_login, account.as_deref()).await;
            return access.map_or_else(|failure| Reply::Error(Problem::from(failure).redacted()), Reply::Access);
        }
        Ok(Request::Perform { token, texts, objects, lfs }) => {
            relay.perform(*token, &texts, &objects, &lfs.unwrap_or_default()).await
        }
        Ok(Request::Abandon { key, number }) => {
            relay.abandon(key, number);
            return Reply::Noted;
        }
        Ok(Request::Settle { intent, texts }) => relay.settle(&intent, &texts).await,
        Err(_) => return Reply::Error(not_understood("request")),
    };
    // These quote GitHub and git, and the engine stores them.
    Reply::Settled(match settlement {
        Settlement::Stale(why) => Settlement::Stale(patchwright_core::redact::redact(&why)),
        Settlement::Refused(problem) => Settlement::Refused(problem.redacted()),
        Settlement::Unknown(problem) => Settlement::Unknown(problem.redacted()),
        plain => plain,
    })
}

/// An engine that has gone gets the outcome from the ledger when it is back.
fn say(reply: &Numbered<Reply>) {
    let line = serde_json::to_string(reply).expect("replies have string keys");
    let _ = writeln!(io::stdout().lock(), "{line}");
}
