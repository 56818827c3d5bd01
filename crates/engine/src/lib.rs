//! Patchwright's engine. `docs/architecture.md` has the map.

mod admission;
mod agent;
mod board;
mod chores;
mod concerns;
mod doctor;
mod driver;
mod engine;
mod failure;
mod gc;
mod github;
mod job;
mod machine;
mod process;
mod proxy;
mod queue;
mod repo;
mod sandbox;
mod server;
mod settings;
mod stages;
mod store;
mod survey;
mod sync;
mod warm;

use std::path::Path;

use patchwright_protocol::Home;
use patchwright_protocol::view::{Audit, Diagnosis};

pub use self::doctor::probe::reach as probe;
use self::failure::{Context, Result};
pub use self::sandbox::bridge::run as bridge;
pub use self::server::serve;

fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().enable_all().build().or_cannot("start the engine's threads")
}

/// Needs no running engine.
pub fn audit(home: &Home) -> Result<Audit> {
    store::audit::verify(&home.database())
}

/// Examines this machine, and the repository that holds `directory` if there is one.
pub fn doctor(home: &Home, directory: &Path) -> Result<Vec<Diagnosis>> {
    runtime()?.block_on(doctor::examine(home, directory))
}
