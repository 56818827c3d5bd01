//! The `patchwright` program: the command line, wired to the engine and to the demo's stand-ins.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use patchwright_core::Problem;
use patchwright_practice::{agent, sample};
use patchwright_protocol::Home;
use patchwright_protocol::view::{Audit, Diagnosis};

struct Program;

impl patchwright_cli::Host for Program {
    fn serve(&self, home: &Home, detached: bool) -> Result<(), Problem> {
        patchwright_engine::serve(home, detached)
    }

    fn audit(&self, home: &Home) -> Result<Audit, Problem> {
        patchwright_engine::audit(home)
    }

    fn doctor(&self, home: &Home, directory: &Path) -> Result<Vec<Diagnosis>, Problem> {
        patchwright_engine::doctor(home, directory)
    }

    fn probe(&self, argument: &str) -> Result<(), Problem> {
        patchwright_engine::probe(argument)
    }

    fn stage_demo(&self, repository: &Path, script: &Path, is_watched: bool) -> Result<&'static str, Problem> {
        let pace = Duration::from_millis(if is_watched { 600 } else { 0 });
        let staged = sample::make_repository(repository).and_then(|()| sample::script(pace).save(script));
        staged
            .map(|()| sample::REQUEST)
            .map_err(|error| Problem::new(format!("cannot set up the demo: {error}"), "it needs git"))
    }

    fn scripted_agent(&self, script: &Path) -> Result<(), Problem> {
        agent::serve(script)
            .map_err(|error| Problem::new(format!("the scripted agent stopped: {error}"), "check its script"))
    }
}

fn main() -> ExitCode {
    patchwright_cli::main(&Program)
}
