//! The engine as a process: the home's lock, the control socket, and stopping.

mod browse;
mod calls;
mod connection;
mod hands;
mod recheck;
mod subscription;
mod views;

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use patchwright_core::Problem;
use patchwright_protocol::Home;
use patchwright_protocol::wire::Startup;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

pub use self::calls::Answer;
use crate::engine::Engine;
use crate::failure::{Context, Result};

/// Serves until it is told to stop. A detached engine says how its start went in one line on standard output.
pub fn serve(home: &Home, detached: bool) -> Result<()> {
    let announce = |startup: &Startup| {
        if detached {
            let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(startup).expect("plain data"));
        }
    };
    if detached {
        // Out of reach of the terminal's Ctrl-C and hang-up.
        let _ = rustix::process::setsid();
    }
    let Some(lock) = lock(home).inspect_err(|problem| announce(&Startup::Failed(problem.clone())))? else {
        announce(&Startup::Taken);
        return Err(Problem::new(
            format!("an engine already runs for {}", home.path().display()),
            "`patchwright engine stop` stops it",
        ));
    };
    // Held until the process ends, since the store's thread may still be closing the database when this returns.
    std::mem::forget(lock);
    let log = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
    match OpenOptions::new().create(true).append(true).open(home.log()) {
        Ok(file) if detached => log.with_writer(Mutex::new(file)).init(),
        _ => log.with_writer(std::io::stderr).init(),
    }
    std::panic::set_hook(Box::new(|panic| tracing::error!("{}", patchwright_core::redact::redact(&panic.to_string()))));

    let runtime = crate::runtime()?;
    let served = runtime.block_on(async {
        let (engine, listener) =
            start(home).await.inspect_err(|problem| announce(&Startup::Failed(problem.clone())))?;
        tracing::info!("engine {} listens on {}", env!("CARGO_PKG_VERSION"), home.socket().display());
        announce(&Startup::Ready);
        accept(engine, listener).await;
        Ok(())
    });
    // All that can be left is the deletion of discarded checkouts, which the next engine takes up.
    runtime.shutdown_background();
    served
}

/// `None` if another engine has it. The kernel lets go of it when the process dies, however it dies.
fn lock(home: &Home) -> Result<Option<File>> {
    let what = format!("lock {}", home.lock().display());
    let mut file = OpenOptions::new().create(true).append(true).open(home.lock()).or_cannot(&what)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked.or_cannot(&what)?,
    }
    // Only for people. Nothing is ever signalled by this number.
    let _ = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
    Ok(Some(file))
}

async fn start(home: &Home) -> Result<(Arc<Engine>, UnixListener)> {
    let (socket, what) = (home.socket(), format!("listen on {}", home.socket().display()));
    let engine = Engine::start(home.clone()).await?;
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket).or_cannot(&what)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600)).or_cannot(&what)?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signals, stopping) = (signal(kind).or_cannot("listen for signals")?, engine.stopping.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stopping.cancel()) });
    }
    Ok((engine, listener))
}

async fn accept(engine: Arc<Engine>, listener: UnixListener) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = engine.stopping.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(connections.spawn(connection::serve(engine.clone(), stream))),
                // Most likely no descriptor is free.
                Err(error) => {
                    tracing::warn!("cannot accept a client: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    let _ = fs::remove_file(engine.home.socket());
    drop(listener);
    engine.come_to_rest().await;
    // For the last replies. A client that does not read is not waited for.
    let _ = tokio::time::timeout(Duration::from_secs(1), connections.join_all()).await;
    tracing::info!("engine stopped");
}
