//! The relay: the only program that reads the App's key or writes to GitHub. It decides nothing.

mod app;
mod credentials;
mod database;
mod ledger;
mod pace;
mod pipe;
mod relay;
mod setup;
mod webhook;
mod write;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::SystemTime;

use clap::Parser;
use patchwright_core::{Problem, Timestamp};
use patchwright_protocol::Home;

/// The part of Patchwright that holds the GitHub App's key and makes approved writes
#[derive(Parser)]
#[command(name = "patchwright-relay", version)]
enum Command {
    /// Answer the engine on standard input and output. The engine runs this itself
    Engine,
    /// Create your own GitHub App, or import one
    Setup(setup::Options),
    /// Take GitHub's webhooks on loopback, and pass them on to the engine
    Serve(webhook::Options),
}

pub fn main() -> ExitCode {
    match run(Command::parse()).map_err(|problem| problem.redacted()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Problem { message, hint, .. }) => {
            eprintln!("error: {message}\nhint: {hint}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<(), Problem> {
    let home = Home::from_environment()?;
    make_directory(&home.relay())?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(|error| Problem::new(format!("the relay cannot start: {error}"), "try again"))?;
    match command {
        Command::Engine => runtime.block_on(pipe::serve(home)),
        Command::Serve(options) => runtime.block_on(webhook::serve(home, options)),
        Command::Setup(options) => runtime.block_on(setup::run(home, options)),
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn make_directory(path: &Path) -> Result<(), Problem> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(file_problem(path))
}

fn file_problem(path: &Path) -> impl Fn(std::io::Error) -> Problem {
    move |error| {
        Problem::new(format!("cannot use {}: {error}", path.display()), "check the path, its owner and the free space")
    }
}
