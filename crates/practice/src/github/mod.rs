//! A stateful GitHub on loopback, laid out like GitHub Enterprise Server, with real repositories behind it.
//!
//! Repositories are named `OWNER/NAME`. A story call panics when it cannot be told, as with an unknown repository.

mod auth;
mod changes;
mod faults;
mod fill;
mod git;
mod graphql;
mod http;
mod inspect;
mod lfs;
mod merging;
mod render;
mod rest;
mod server;
mod setting;
mod smart;
mod state;
mod story;
mod webhooks;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::runtime::Runtime;

pub use self::faults::Fault;
pub use self::fill::fill;
use self::http::Outcome;
pub use self::inspect::{Exchange, Write};
pub use self::setting::ALL_PERMISSIONS;
use self::state::State;
pub use self::state::{App, CheckRun, Comment, Issue, Merged, Pull, Push, Review, Rules, Run, Thread};
pub use self::webhooks::Delivery;

/// The server stops when the last clone is dropped. Hooks are handed a `Github`, so that they need not hold one.
#[derive(Clone)]
pub struct Github {
    state: Arc<Mutex<State>>,
    /// Absent in the server's own copies, which must not keep it alive.
    _server: Option<Arc<Server>>,
}

struct Server(Option<Runtime>);

impl Drop for Server {
    fn drop(&mut self) {
        // Without waiting, so that a delayed request holds nobody up and async code may drop it.
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Github {
    /// Keeps its repositories in `directory`, which it creates.
    pub fn start(directory: impl AsRef<Path>) -> std::io::Result<Self> {
        std::fs::create_dir_all(&directory)?;
        let directory = directory.as_ref().canonicalize()?;
        smart::write_hook(&directory)?;
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let state = Arc::new(Mutex::new(State::new(format!("http://{}", listener.local_addr()?), directory)));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = {
            let _entered = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        runtime
            .spawn(axum::serve(listener, server::router(Self { state: state.clone(), _server: None })).into_future());
        Ok(Self { state, _server: Some(Arc::new(Server(Some(runtime)))) })
    }

    /// `127.0.0.1:PORT`
    pub fn host(&self) -> String {
        self.url().trim_start_matches("http://").into()
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        self.lock().web.clone()
    }

    /// Of the REST API.
    pub fn api_url(&self) -> String {
        self.lock().api()
    }

    pub fn git_url(&self, repository: &str) -> String {
        format!("{}/{repository}.git", self.url())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One step of a story, in one repository.
    #[track_caller]
    fn tell<T>(&self, repository: &str, step: impl FnOnce(&mut State, usize) -> Outcome<T>) -> T {
        let told = {
            let mut state = self.lock();
            state.named(repository).and_then(|repo| step(&mut state, repo))
        };
        self.announce_pushes();
        match told {
            Ok(value) => value,
            Err(refusal) => panic!("the practice GitHub refuses that in {repository}: {}", refusal.json),
        }
    }

    /// Outside the lock, since listeners tell stories of their own.
    fn announce_pushes(&self) {
        let (pushes, listeners) = {
            let mut state = self.lock();
            (std::mem::take(&mut state.pushes), state.push_listeners.clone())
        };
        for push in &pushes {
            listeners.iter().for_each(|listener| listener(self, push));
        }
    }
}
