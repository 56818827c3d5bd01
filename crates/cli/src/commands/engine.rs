//! `engine …` and `halt`.

use std::process::ExitCode;

use patchwright_core::problem::counted;
use patchwright_protocol::call::{Halt, HaltCause, Release, Status, Stop};
use patchwright_protocol::home::automation_is_disabled;
use patchwright_protocol::view::EngineStatus;
use patchwright_protocol::{Client, Home};

use crate::arguments::EngineCommand;
use crate::show::document::{Document, bold, plain, warning};
use crate::{Context, Result};

pub fn dispatch(context: &Context<'_>, command: EngineCommand) -> Result<ExitCode> {
    match command {
        EngineCommand::Status => Ok(context.print(&context.client()?.call(Status {})?, status)),
        EngineCommand::Stop => {
            let stopped = stop(&mut Client::new(Home::from_environment()?, crate::own_program()?))?;
            let words = if stopped {
                "The engine has stopped. Its tasks carry on when it next starts."
            } else {
                "No engine is running."
            };
            Ok(context.print(&serde_json::json!({ "stopped": stopped }), |_| Document::of([plain(words)])))
        }
        EngineCommand::Serve { detached } => {
            context.host.serve(&Home::from_environment()?, detached).map(|()| ExitCode::SUCCESS)
        }
        EngineCommand::Bridge { plan, command } => Ok(context.host.bridge(&plan, &command).into()),
        EngineCommand::Probe { argument } => context.host.probe(&argument).map(|()| ExitCode::SUCCESS),
    }
}

/// Returns whether one was running.
pub fn stop(client: &mut Client) -> Result<bool> {
    let runs = client.engine_runs();
    if runs {
        client.call(Stop {})?;
        client.wait_for_exit();
    }
    Ok(runs)
}

pub fn halt(context: &Context<'_>, release: bool) -> Result<ExitCode> {
    if release && automation_is_disabled() {
        return Err(HaltCause::Environment.problem());
    }
    if release {
        return Ok(
            context.print(&context.client()?.call(Release {})?, |_| Document::of([plain("Released. Tasks carry on.")]))
        );
    }
    // An engine that has to be started for this must not take up its tasks first.
    let mut client = context.client()?.with_environment(vec![(patchwright_protocol::home::HALT_VARIABLE, "1".into())]);
    let words = "Halted. No agent, command or write runs until `patchwright halt --release`.";
    Ok(context.print(&client.call(Halt { cause: HaltCause::Operator })?, |_| Document::of([plain(words)])))
}

fn status(status: &EngineStatus) -> Document {
    let mut document = Document::of([
        bold(format!("Engine {}", status.version)),
        plain(format!(", working on {}", counted(status.working, "task"))),
    ]);
    if let Some(problem) = status.halted.map(HaltCause::problem) {
        document.paragraph("Halted", warning, &format!("{}; {}", problem.message, problem.hint));
    }
    document.field("Process", [plain(status.pid)]);
    document.field("Socket", [plain(status.socket.display())]);
    document.field("Database", [plain(status.database.display())]);
    document
}
