//! The `patchwright` program: the command line, wired to the engine and to the demo's stand-ins.

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use patchwright_cli::{DemoGithub, Staging};
use patchwright_core::Problem;
use patchwright_practice::{agent, sample, showcase};
use patchwright_protocol::Home;
use patchwright_protocol::view::{Audit, Diagnosis};

struct Program;

/// Slow enough for a person to follow.
fn pace(is_watched: bool) -> Duration {
    Duration::from_millis(if is_watched { 600 } else { 0 })
}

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

    fn bridge(&self, plan: &str, command: &[std::ffi::OsString]) -> u8 {
        patchwright_engine::bridge(plan, command)
    }

    fn stage_demo(&self, repository: &Path, script: &Path, staging: Staging) -> io::Result<&'static str> {
        sample::make_repository(repository)?;
        let mut lines = sample::script(pace(staging.is_watched));
        if staging.has_showcase {
            showcase::extend(repository, &mut lines)?;
        }
        lines.save(script).map(|()| sample::REQUEST)
    }

    fn stage_github(&self, stage: &Path, repository: &Path, staging: Staging) -> io::Result<DemoGithub> {
        let (github, key) = (
            sample::publish(&stage.join("github"), repository, staging.pull_requests, 5 * pace(staging.is_watched))?,
            stage.join("app.pem"),
        );
        let app = github.apps().remove(0);
        std::fs::write(&key, app.pem)?;
        let (repository, issue_url) =
            (sample::REPOSITORY.into(), format!("{}/{}/issues/1", github.url(), sample::REPOSITORY));
        Ok(DemoGithub {
            host: github.host(),
            api_url: github.api_url(),
            repository,
            issue_url,
            work: if staging.has_showcase { showcase::open_issues(&github) } else { vec![] },
            app_id: app.id,
            key,
            server: Box::new(github),
        })
    }

    fn scripted_agent(&self, script: &Path) -> Result<(), Problem> {
        agent::serve(script)
            .map_err(|error| Problem::new(format!("the scripted agent stopped: {error}"), "check its script"))
    }
}

fn main() -> ExitCode {
    patchwright_cli::main(&Program)
}
