//! `console`: the window is a program of its own, so that this one needs no toolkit.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use patchwright_core::Problem;

use crate::Result;

const PROGRAM: &str = "patchwright-app";

pub fn console() -> Result<ExitCode> {
    Err(cannot_start(command()?.exec()))
}

/// The console beside this program, or else on `PATH`. It starts its engine with this program.
pub fn command() -> Result<Command> {
    let own = crate::own_program()?;
    let found =
        Some(own.with_file_name(PROGRAM)).filter(|beside| beside.exists()).or_else(|| which::which(PROGRAM).ok());
    let missing =
        || Problem::new("the console is not installed", "in Patchwright's source: cargo install --locked --path app");
    let mut command = Command::new(found.ok_or_else(missing)?);
    command.arg("--program").arg(own);
    Ok(command)
}

pub fn cannot_start(error: std::io::Error) -> Problem {
    Problem::new(format!("cannot start {PROGRAM}: {error}"), "install it again")
}
