//! Runs inside a jail that has a loopback of its own, around the command, and carries its ports to the engine.
//!
//! The engine listens on every socket, and the jail only connects. A jail that made a socket could put a link to any
//! of the host's in its place.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

use super::Jail;
use super::ports::connect_to_loopback;

/// Where a jail has this program.
const PROGRAM: &str = "/.patchwright/bridge";
/// The hidden subcommand that calls [`run`].
const SUBCOMMAND: [&str; 2] = ["engine", "bridge"];
pub(super) const COMPLAINT: &str = "patchwright bridge: ";

#[derive(Serialize, Deserialize)]
struct Plan {
    reaches: Vec<u16>,
    listens: Vec<u16>,
    takes_terminal: bool,
}

fn socket(port: u16) -> PathBuf {
    Path::new(PROGRAM).with_file_name(port.to_string())
}

/// Bubblewrap's arguments that bring the bridge in, and the words that start it. A jail that needs none gets neither.
pub(super) fn around(jail: &Jail) -> (Vec<OsString>, Vec<OsString>) {
    let carried: Vec<_> = jail.ports.iter().filter_map(|port| Some((port, port.socket.clone()?))).collect();
    if carried.is_empty() && !jail.takes_terminal {
        return Default::default();
    }
    let numbers =
        |listens| carried.iter().filter(|(port, _)| port.listens == listens).map(|(port, _)| port.number).collect();
    let plan = Plan { reaches: numbers(false), listens: numbers(true), takes_terminal: jail.takes_terminal };
    let plan = serde_json::to_string(&plan).expect("plain data");
    let files =
        carried.into_iter().map(|(port, path)| (path, socket(port.number))).chain([(own_program(), PROGRAM.into())]);
    let mounts = files.flat_map(|(source, place)| ["--ro-bind".into(), source.into(), place.into()]).collect();
    (mounts, [PROGRAM, SUBCOMMAND[0], SUBCOMMAND[1], &plan, "--"].map(Into::into).into())
}

/// After an upgrade, Linux marks the running engine's file as deleted. The new one takes its place.
fn own_program() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_default();
    path.to_str().and_then(|name| name.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from)
}

/// Returns the command's exit code, or 128 and its signal, as bubblewrap does.
pub fn run(plan: &str, command: &[OsString]) -> u8 {
    let attempt = || {
        let plan = serde_json::from_str(plan)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(carry(plan, command))
    };
    attempt().unwrap_or_else(|error: io::Error| {
        eprintln!("{COMPLAINT}{error}");
        1
    })
}

async fn carry(plan: Plan, command: &[OsString]) -> io::Result<u8> {
    // The command gets these as well, and needs its ports while it winds down.
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::quit(), SignalKind::hangup()] {
        drop(signal(kind)?);
    }
    if plan.takes_terminal {
        // Without this a shell still works, though without job control.
        let _ = rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(io::stdin()));
    }
    for port in plan.reaches {
        let refused = |error| io::Error::other(format!("cannot listen at port {port}: {error}"));
        tokio::spawn(lead_out(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?, port));
        if let Ok(listener) = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
            tokio::spawn(lead_out(listener, port));
        }
    }
    for port in plan.listens {
        tokio::spawn(lead_in(port));
    }
    let (program, arguments) = command.split_first().ok_or_else(|| io::Error::other("no command was given"))?;
    match tokio::process::Command::new(program).args(arguments).spawn() {
        Ok(mut child) => {
            let status = child.wait().await?;
            Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
        }
        Err(error) => {
            eprintln!("cannot run {}: {error}", program.display());
            Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
        }
    }
}

async fn lead_out(listener: TcpListener, port: u16) {
    loop {
        let Ok((mut inside, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        tokio::spawn(async move {
            inside.set_nodelay(true)?;
            copy_bidirectional(&mut inside, &mut UnixStream::connect(socket(port)).await?).await
        });
    }
}

/// Keeps one idle line to the engine. A byte on it asks for a connection, and a byte back says that there is one.
async fn lead_in(port: u16) {
    loop {
        let asked = async {
            let mut line = UnixStream::connect(socket(port)).await?;
            line.read_u8().await.map(|_| line)
        };
        let Ok(mut line) = asked.await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        tokio::spawn(async move {
            let mut inside = connect_to_loopback(port).await?;
            line.write_u8(1).await?;
            copy_bidirectional(&mut inside, &mut line).await
        });
    }
}
