//! The `patchwright` command. It is a client: it opens no database and runs no git.

mod arguments;
mod commands;
mod follow;
mod show;
mod terminal;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use patchwright_core::{Problem, visible};
use patchwright_protocol::view::{Audit, Diagnosis};
use patchwright_protocol::{Client, Home};
use serde::Serialize;

use self::show::document::Document;

type Result<T> = std::result::Result<T, Problem>;

/// The commands that run in this process. The program's `main` wires them in, so this crate links none of them.
pub trait Host {
    fn serve(&self, home: &Home, detached: bool) -> Result<()>;
    fn audit(&self, home: &Home) -> Result<Audit>;
    fn doctor(&self, home: &Home, directory: &Path) -> Result<Vec<Diagnosis>>;
    fn probe(&self, argument: &str) -> Result<()>;
    /// Returns the exit code.
    fn bridge(&self, plan: &str, command: &[std::ffi::OsString]) -> u8;
    /// Makes the sample repository and the agent's script, and returns the request to make.
    fn stage_demo(&self, repository: &Path, script: &Path, staging: Staging) -> io::Result<&'static str>;
    /// Starts the practice GitHub in `stage`, and makes `repository` a clone of one on it.
    fn stage_github(&self, stage: &Path, repository: &Path, staging: Staging) -> io::Result<DemoGithub>;
    fn scripted_agent(&self, script: &Path) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Staging {
    pub is_watched: bool,
    pub has_showcase: bool,
    pub pull_requests: usize,
}

pub struct DemoGithub {
    pub host: String,
    pub api_url: String,
    pub repository: String,
    pub issue_url: String,
    /// The showcase's issues, each with the state that its task is taken to.
    pub work: Vec<(String, &'static str)>,
    pub app_id: u64,
    pub key: PathBuf,
    /// It serves for as long as this is kept.
    pub server: Box<dyn std::any::Any>,
}

struct Context<'a> {
    host: &'a dyn Host,
    json: bool,
}

pub fn main(host: &dyn Host) -> ExitCode {
    let arguments = arguments::Arguments::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            let problem = Problem::new(error.kind().to_string(), "`patchwright help` lists the commands");
            Context { host, json: true }.print(&serde_json::json!({ "error": problem }), |_| Document::default());
        }
        error.exit()
    });
    let context = Context { host, json: arguments.json };
    commands::dispatch(&context, arguments.command).unwrap_or_else(|problem| {
        if context.json {
            context.print(&serde_json::json!({ "error": problem }), |_| Document::default());
        }
        show::problem(&problem).print_to_stderr();
        ExitCode::FAILURE
    })
}

impl Context<'_> {
    /// With the halting variable set, any command first halts an engine that was started without it.
    fn client(&self) -> Result<Client> {
        let mut client = Client::new(Home::from_environment()?, own_program()?);
        if patchwright_protocol::home::automation_is_disabled() && client.engine_runs() {
            client
                .call(patchwright_protocol::call::Halt { cause: patchwright_protocol::call::HaltCause::Environment })?;
        }
        Ok(client)
    }

    fn print<T: Serialize>(&self, value: &T, for_people: impl FnOnce(&T) -> Document) -> ExitCode {
        match self.json {
            true => {
                terminal::write(&(visible::json(&serde_json::to_string(value).expect("replies came as JSON")) + "\n"))
            }
            false => for_people(value).print(),
        }
        ExitCode::SUCCESS
    }

    /// Like [`Self::print`], through the pager.
    fn page<T: Serialize>(&self, value: &T, for_people: impl FnOnce(&T) -> Document) -> ExitCode {
        if self.json {
            return self.print(value, for_people);
        }
        terminal::page(&for_people(value).render());
        ExitCode::SUCCESS
    }
}

fn own_program() -> Result<PathBuf> {
    std::env::current_exe()
        .map_err(|error| Problem::new(format!("cannot find this program's file: {error}"), "install it again"))
}

/// The engine has another working directory, so it is given a full path.
fn directory(named: Option<PathBuf>) -> Result<PathBuf> {
    let path = named.unwrap_or_else(|| ".".into());
    let missing = |error| {
        Problem::new(format!("cannot open {}: {error}", path.display()), "go to your project, or name it with --repo")
    };
    path.canonicalize().map_err(missing)
}
