//! One file for each command or group of commands.

pub mod approval;
mod console;
mod demo;
mod doctor;
mod engine;
pub mod github;
mod init;
mod policy;
pub mod queue;
mod run;
mod shell;
pub mod sync;
mod task;
mod upkeep;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::arguments::{Arguments, AuditCommand, Command, PolicyCommand};
use crate::show::document::Document;
use crate::{Context, Result, terminal};

pub fn dispatch(context: &Context<'_>, command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(request) => run::run(context, request),
        Command::Init { repo, no_try } => init::init(context, repo, !no_try),
        Command::Sync(options) => sync::sync(context, options),
        Command::Queue(options) => queue::dispatch(context, options),
        Command::Task(command) => task::dispatch(context, command),
        Command::Approval(command) => approval::dispatch(context, command),
        Command::Halt { release } => engine::halt(context, release),
        Command::Engine(command) => engine::dispatch(context, command),
        Command::Github(command) => github::dispatch(context, command),
        Command::Repo(command) => github::repo(context, command),
        Command::Harmless { fingerprints } => upkeep::harmless(context, fingerprints),
        Command::Gc => upkeep::gc(context),
        Command::Audit(AuditCommand::Verify) => upkeep::audit(context),
        Command::Policy(PolicyCommand::Explain { capability, subject, repo }) => {
            policy::explain(context, capability, subject, repo)
        }
        Command::Console => console::console(),
        Command::Doctor => doctor::doctor(context),
        Command::Demo(options) => demo::demo(context, options),
        Command::ScriptedAgent { script, .. } => context.host.scripted_agent(&script).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            let mut script = vec![];
            clap_complete::generate(shell, &mut Arguments::command(), "patchwright", &mut script);
            Ok(context.print(&String::from_utf8_lossy(&script), |script| {
                terminal::write(script);
                Document::default()
            }))
        }
    }
}
