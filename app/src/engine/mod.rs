//! The only way to the engine. Every call runs on a thread of its own, so no frame waits for one.

mod link;
mod live;
mod watcher;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use patchwright_protocol::call::Call;
use patchwright_protocol::home::HOME_VARIABLE;
use patchwright_protocol::{Client, Home};

pub use self::link::{Connection, Link, News};
pub use self::live::Live;
use crate::prelude::*;

#[derive(Clone)]
pub struct Engine {
    pub home: Home,
    pub program: PathBuf,
}

impl Global for Engine {}

pub fn init(home: Home, program: PathBuf, cx: &mut App) {
    cx.set_global(Engine { home, program });
    Link::init(cx);
}

impl Engine {
    /// Only the watcher starts an engine, so one that the operator has stopped stays stopped.
    fn client(&self) -> Client {
        Client::that_starts_nothing(self.home.clone())
    }

    /// The `patchwright` command, for the few things that do not go through the engine.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env(HOME_VARIABLE, self.home.path()).current_dir("/").stdin(Stdio::null());
        command
    }
}

pub fn run<T, F>(cx: &App, job: F) -> impl Future<Output = Result<T>> + use<T, F>
where
    T: Send + 'static,
    F: FnOnce(&mut Client) -> Result<T> + Send + 'static,
{
    let mut client = cx.global::<Engine>().client();
    blocking::unblock(move || job(&mut client))
}

/// Runs a job, and hands its outcome to the view if that is still there.
pub fn then<V: 'static, T: Send + 'static>(
    window: &Window,
    cx: &mut Context<V>,
    job: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
    done: impl FnOnce(&mut V, Result<T>, &mut Window, &mut Context<V>) + 'static,
) {
    let running = run(cx, job);
    cx.spawn_in(window, async move |view, cx| {
        let outcome = running.await;
        view.update_in(cx, |view, window, cx| {
            done(view, outcome, window, cx);
            cx.notify();
        })
    })
    .detach();
}

/// For a call whose effect comes back as news. Only a refusal is shown.
pub fn send<C: Call<Reply: Send + 'static> + Send + 'static>(call: C, cx: &mut App) {
    attempt(move |client| client.call(call).map(drop), cx);
}

pub fn attempt(job: impl FnOnce(&mut Client) -> Result<()> + Send + 'static, cx: &mut App) {
    let running = run(cx, job);
    cx.spawn(async move |cx| {
        if let Err(problem) = running.await {
            cx.update(|cx| go(Intent::Failed(problem), cx));
        }
    })
    .detach();
}
