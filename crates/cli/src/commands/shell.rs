//! `task shell`. The engine runs the command; this carries its input and output.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixListener;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use patchwright_core::Problem;
use patchwright_core::task::Stage;
use patchwright_protocol::call::{Shell, ShowTask, Streams};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use crate::show::document::{Document, dim};
use crate::{Context, Result, terminal};

pub fn open(context: &Context<'_>, task: String, mut command: Vec<String>) -> Result<ExitCode> {
    let mut client = context.client()?;
    if command.is_empty() {
        command.push(std::env::var("SHELL").ok().filter(|shell| !shell.is_empty()).unwrap_or_else(|| "/bin/sh".into()));
        let found = client.call(ShowTask { task: task.clone() })?.task;
        let is_shared = found.stage == Stage::Implementing && !found.is_at_rest;
        let advice = if is_shared {
            "The agent is working here too"
        } else {
            "Edits reach the task once you take it over and hand it back"
        };
        Document::of([dim(format!("In the sandbox of task {}. {advice}; `exit` leaves.", found.id))]).print_to_stderr();
    }
    let run = |streams| client.call(Shell { task, command, streams });
    let code = if terminal::is_interactive() { on_terminal(run) } else { on_pipes(run) };
    code.map_err(|error| Problem::new(format!("cannot connect the shell: {error}"), "try again"))?.map(ExitCode::from)
}

/// Unlike `io::copy`, it holds nothing back.
fn carry(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    while let count @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..count]).and_then(|()| to.flush())?;
    }
    Ok(())
}

fn on_pipes(run: impl FnOnce(Streams) -> Result<u8>) -> io::Result<Result<u8>> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("streams");
    let listener = UnixListener::bind(&path)?;
    let carrying = thread::spawn(move || {
        let (input, output, errors) = (listener.accept()?.0, listener.accept()?.0, listener.accept()?.0);
        thread::spawn(move || carry(io::stdin(), input));
        let errors = thread::spawn(move || carry(errors, io::stderr()));
        carry(output, io::stdout()).map(|()| drop(errors.join()))
    });
    Ok(run(Streams::Socket(path)).inspect(|_| drop(carrying.join())))
}

/// The sandbox gets a terminal of its own, so that nothing in it can type into the operator's.
fn on_terminal(run: impl FnOnce(Streams) -> Result<u8>) -> io::Result<Result<u8>> {
    let master = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
    grantpt(&master).and_then(|()| unlockpt(&master))?;
    let path = ptsname(&master, vec![])?.to_string_lossy().into_owned();
    // While this is open, reading does not end.
    let slave = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let usual = tcgetattr(io::stdin())?;
    tcsetattr(&slave, OptionalActions::Now, &usual)?;
    tcsetwinsize(&slave, tcgetwinsize(io::stdout())?)?;
    let (keyboard, mut raw) = (master.try_clone()?, usual.clone());
    raw.make_raw();
    tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
    thread::spawn(move || carry(io::stdin(), keyboard));
    let (done, is_done) = std::sync::mpsc::channel::<()>();
    let showing = thread::spawn(move || {
        let (moment, mut buffer) =
            (Timespec::try_from(Duration::from_millis(100)).map_err(io::Error::other)?, [0; 16 << 10]);
        loop {
            // The command is signalled only if this is a new size.
            tcsetwinsize(&slave, tcgetwinsize(io::stdout())?)?;
            let has_ended = is_done.try_recv() == Err(std::sync::mpsc::TryRecvError::Disconnected);
            if poll(&mut [PollFd::new(&master, PollFlags::IN)], Some(&moment)).is_ok_and(|ready| ready > 0) {
                let count = (&master).read(&mut buffer)?;
                carry(&buffer[..count], io::stdout())?;
            } else if has_ended {
                return io::Result::Ok(());
            }
        }
    });
    let code =
        run(Streams::Terminal { path: path.into(), kind: std::env::var("TERM").unwrap_or_else(|_| "dumb".into()) });
    drop(done);
    let _ = showing.join();
    tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
    Ok(code)
}
