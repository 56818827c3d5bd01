//! One client. It has a task of its own, so however slowly it reads, it stalls only itself.

use std::io;
use std::sync::Arc;

use futures_util::StreamExt;
use patchwright_core::Problem;
use patchwright_protocol::call::{Call, Request};
use patchwright_protocol::wire::{Envelope, MAX_REQUEST_BYTES, Reply, VERSION};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::calls::Answer;
use super::subscription;
use crate::engine::Engine;
use crate::failure::Result;

pub struct Connection {
    requests: futures_util::stream::Peekable<FramedRead<OwnedReadHalf, LinesCodec>>,
    replies: OwnedWriteHalf,
}

pub fn stopping() -> Problem {
    Problem::new(
        "the engine was stopped",
        "its tasks are kept; any `patchwright` command starts it again, and they carry on",
    )
}

fn bad_request(cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        format!("the engine does not understand the request: {cause}"),
        "docs/protocol.md describes the requests",
    )
}

fn parse(line: &str) -> Result<Request> {
    let Envelope { version, request } = serde_json::from_str::<Envelope<&RawValue>>(line).map_err(bad_request)?;
    match serde_json::from_str(request.get()) {
        Ok(request @ (Request::Status(_) | Request::Stop(_))) => Ok(request),
        _ if version != VERSION => Err(Problem::new(
            format!("the running engine speaks protocol version {VERSION}, and this client speaks {version}"),
            "run `patchwright engine stop`; the next command starts an engine that matches",
        )),
        parsed => parsed.map_err(bad_request),
    }
}

pub async fn serve(engine: Arc<Engine>, stream: UnixStream) -> io::Result<()> {
    let is_owner = stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw());
    let (requests, replies) = stream.into_split();
    let mut connection = Connection {
        requests: FramedRead::new(requests, LinesCodec::new_with_max_length(MAX_REQUEST_BYTES)).peekable(),
        replies,
    };
    if !is_owner {
        return connection
            .send::<()>(Err(Problem::new(
                "this engine belongs to another user",
                "set PATCHWRIGHT_HOME to a home of your own",
            )))
            .await;
    }
    while let Some(Some(line)) = engine.stopping.run_until_cancelled(connection.requests.next()).await {
        match line {
            Ok(line) => connection.dispatch(&engine, parse(&line)).await?,
            Err(error) => return connection.send::<()>(Err(bad_request(error))).await,
        }
    }
    Ok(())
}

impl Connection {
    pub async fn send<T: Serialize>(&mut self, result: Result<T>) -> io::Result<()> {
        let mut line = serde_json::to_vec(&result.map_or_else(Reply::Error, Reply::Ok))?;
        line.push(b'\n');
        self.replies.write_all(&line).await
    }

    /// Resolves when the client has closed its end. One that only stopped writing still wants its answer.
    pub async fn closed(&mut self) {
        if std::pin::Pin::new(&mut self.requests).peek().await.is_some() || self.replies.try_write(&[]).is_ok() {
            std::future::pending().await
        }
    }

    /// A call that changes something is seen through, whatever becomes of its client.
    async fn answer<C: Call + Answer>(&mut self, engine: &Engine, call: C) -> io::Result<()> {
        let result = tokio::select! {
            biased;
            result = call.answer(engine) => result,
            () = engine.stopping.cancelled(), if C::WAITS => Err(stopping()),
            () = self.closed(), if C::WAITS => return Ok(()),
        };
        self.send(result).await
    }

    /// Its commands are stopped, and waited for, when the client leaves.
    async fn try_settings(&mut self, engine: &Arc<Engine>, path: std::path::PathBuf) -> io::Result<()> {
        let stop = engine.stopping.child_token();
        let mut work = std::pin::pin!(crate::stages::init::try_out(engine.clone(), path, stop.clone()));
        let result = tokio::select! {
            result = &mut work => result,
            () = async { self.closed().await; stop.cancel() } => work.await,
        };
        self.send(result).await
    }

    async fn dispatch(&mut self, engine: &Arc<Engine>, request: Result<Request>) -> io::Result<()> {
        match request {
            Err(problem) => self.send::<()>(Err(problem)).await,
            Ok(Request::Subscribe(call)) => subscription::feed(engine, self, call).await,
            Ok(Request::Status(call)) => self.answer(engine, call).await,
            Ok(Request::Stop(call)) => self.answer(engine, call).await,
            Ok(Request::Halt(call)) => self.answer(engine, call).await,
            Ok(Request::Release(call)) => self.answer(engine, call).await,
            Ok(Request::NewTask(call)) => self.answer(engine, call).await,
            Ok(Request::ShowTask(call)) => self.answer(engine, call).await,
            Ok(Request::WaitTask(call)) => self.answer(engine, call).await,
            Ok(Request::ListTasks(call)) => self.answer(engine, call).await,
            Ok(Request::BrowseTasks(call)) => self.answer(engine, call).await,
            Ok(Request::CountTasks(call)) => self.answer(engine, call).await,
            Ok(Request::RecheckBase(call)) => self.answer(engine, call).await,
            Ok(Request::ShowPull(call)) => self.answer(engine, call).await,
            Ok(Request::TaskLog(call)) => self.answer(engine, call).await,
            Ok(Request::TaskDiff(call)) => self.answer(engine, call).await,
            Ok(Request::Serve(call)) => self.answer(engine, call).await,
            Ok(Request::Shell(call)) => self.answer(engine, call).await,
            Ok(Request::ControlTask(call)) => self.answer(engine, call).await,
            Ok(Request::ListApprovals(call)) => self.answer(engine, call).await,
            Ok(Request::ShowApproval(call)) => self.answer(engine, call).await,
            Ok(Request::Approve(call)) => self.answer(engine, call).await,
            Ok(Request::Decline(call)) => self.answer(engine, call).await,
            Ok(Request::RewordPull(call)) => self.answer(engine, call).await,
            Ok(Request::ExplainPolicy(call)) => self.answer(engine, call).await,
            Ok(Request::WriteSettings(call)) => self.answer(engine, call).await,
            Ok(Request::TrySettings(call)) => self.try_settings(engine, call.path).await,
            Ok(Request::Propose(call)) => self.answer(engine, call).await,
            Ok(Request::AddRepository(call)) => self.answer(engine, call).await,
            Ok(Request::ListRepositories(call)) => self.answer(engine, call).await,
            Ok(Request::ShowRepository(call)) => self.answer(engine, call).await,
            Ok(Request::IgnoreRepository(call)) => self.answer(engine, call).await,
            Ok(Request::StartSync(call)) => self.answer(engine, call).await,
            Ok(Request::CancelSync(call)) => self.answer(engine, call).await,
            Ok(Request::WatchQueue(call)) => self.answer(engine, call).await,
            Ok(Request::ListQueue(call)) => self.answer(engine, call).await,
            Ok(Request::ShowItem(call)) => self.answer(engine, call).await,
            Ok(Request::MarkItem(call)) => self.answer(engine, call).await,
            Ok(Request::ListPresets(call)) => self.answer(engine, call).await,
            Ok(Request::ListFollowed(call)) => self.answer(engine, call).await,
            Ok(Request::Deliver(call)) => self.answer(engine, call).await,
            Ok(Request::MarkHarmless(call)) => self.answer(engine, call).await,
            Ok(Request::Collect(call)) => self.answer(engine, call).await,
        }
    }
}
