//! Runs one command in a checkout: in the sandbox, or after an approval outside it. Nothing falls back silently.

use std::path::{Path, PathBuf};
use std::time::Duration;

use patchwright_core::argv::Argv;
use patchwright_core::contract::{Contract, Gate, Step};
use patchwright_core::evidence::{Confinement, Evidence, Kind, Run, Status};
use patchwright_core::policy::Capability;
use patchwright_core::preview::Launch;
use patchwright_core::task::Report;
use patchwright_core::{CommitId, Problem, TreeId};

use crate::failure::{Result, cannot};
use crate::job::{Job, stopped};
use crate::machine::disk_is_full;
use crate::process::output::{self, End, Finished};
use crate::process::{self, Environment, Spec};
use crate::repo::checkout::Checkout;
use crate::repo::git::NO_SETTINGS;
use crate::repo::snapshot::{Staged, nested_repository};
use crate::sandbox::environment;

struct Invocation<'a> {
    name: &'a str,
    argv: &'a Argv,
    network: bool,
    timeout: Duration,
    gate: Gate,
    variables: Environment,
    /// In place of what the checkout's commands may write.
    writable: Option<Vec<PathBuf>>,
}

/// The inner error says why the command could not be started.
async fn run(
    job: &Job,
    checkout: &Checkout,
    commit: &CommitId,
    command: Invocation<'_>,
) -> Result<Result<(Finished, Confinement), String>> {
    let (mut toolchains, name) = (job.toolchains()?, command.argv.program());
    // A program in the checkout that is missing is the change's fault, so it is tried, and fails.
    let program = if name.contains('/') && Path::new(name).is_relative() {
        Some(checkout.files.join(name))
    } else {
        toolchains.locate(name)
    };
    let Some(program) = program else {
        return Ok(Err(format!(
            "`{name}` is not installed, or is not on the engine's PATH (`patchwright engine stop` makes it take yours)"
        )));
    };
    let (backend, why) = match (command.gate, job.engine.sandbox.backend(&job.engine.spawner).await) {
        (Gate::Unconfined { why }, _) | (_, Err(why)) => (None, Some(why)),
        (Gate::Confirm { why }, Ok(backend)) => (Some(backend), Some(why)),
        (Gate::Open, Ok(backend)) => (Some(backend), None),
    };
    let confinement = if backend.is_some() { Confinement::Sandboxed } else { Confinement::Unconfined };
    let network = command.network || backend.is_none();
    if let Some(why) = why {
        let (name, argv, directory) = (command.name.into(), command.argv.clone(), checkout.files.clone());
        job.confirm(Launch { name, argv, directory, commit: commit.clone(), network, confinement, why }).await?;
    }

    let mut variables = environment::for_commands(&toolchains, &checkout.scratch(), backend.as_ref(), network);
    variables.extend(command.variables);
    let mut jail = checkout.jail(&toolchains, network);
    jail.writable = command.writable.unwrap_or(jail.writable);
    if backend.is_none() {
        environment::add_host(&mut variables);
    }
    let spec = Spec {
        program,
        arguments: command.argv.arguments().iter().map(Into::into).collect(),
        directory: checkout.files.clone(),
        environment: variables,
        jail: backend.clone().map(|backend| (backend, jail)),
        kind: process::Kind::Untrusted,
    };
    job.activity(&format!("Running {}", command.name));
    let on_line = |line: &str| job.activity(&format!("{}: {line}", command.name));
    Ok(match output::run(&job.engine.spawner, spec, command.timeout, &job.stop, on_line).await {
        Ok(Finished { end: End::Stopped, .. }) => return Err(stopped()),
        Ok(finished) if finished.end == End::Exited(Some(0)) => Ok((finished, confinement)),
        Ok(_) if disk_is_full(&checkout.files) => Err("the disk is full".into()),
        Ok(finished) if backend.is_some_and(|backend| backend.failed_to_start(&finished.output)) => {
            Err(finished.output.trim().into())
        }
        Ok(finished) => Ok((finished, confinement)),
        Err(error) => Err(format!("`{name}` does not start: {error}")),
    })
}

/// A checkout and the commit that it holds.
pub struct Subject<'a> {
    pub checkout: &'a Checkout,
    pub commit: &'a CommitId,
    pub tree: TreeId,
}

impl Subject<'_> {
    /// Of something that was not started.
    pub fn evidence(&self, kind: Kind, name: &str, status: Status) -> Evidence {
        Evidence {
            kind,
            name: name.into(),
            commit: self.commit.clone(),
            tree: self.tree.clone(),
            status,
            run: None,
            reason: None,
        }
    }
}

/// Runs a step of the contract under today's policy as well, and records its evidence.
pub async fn run_step(job: &Job, subject: &Subject<'_>, kind: Kind, step: &Step) -> Result<Evidence> {
    let capability = if kind == Kind::Setup { Capability::Setup } else { Capability::Check };
    let policy = &job.settings()?.policy;
    let network = step.network || job.engine.sandbox.backend(&job.engine.spawner).await.is_err();
    let gate = policy.gate(capability, &step.run, network)?.max(step.gate.clone());
    let command = Invocation {
        name: &step.name,
        argv: &step.run,
        network: step.network,
        timeout: step.timeout,
        gate,
        variables: Environment::new(),
        writable: None,
    };
    let unrun = subject.evidence(kind, &step.name, Status::CouldNotRun);
    let (evidence, output) = match run(job, subject.checkout, subject.commit, command).await? {
        Err(reason) => (Evidence { reason: Some(reason), ..unrun }, None),
        Ok((finished, confinement)) => {
            let (status, exit_code) = match finished.end {
                End::Exited(Some(0)) => (Status::Passed, Some(0)),
                End::Exited(code) => (Status::Failed, code),
                End::TimedOut | End::Stopped => (Status::TimedOut, None),
            };
            let (output, millis) = (crate::store::Text::new(&finished.output), finished.took.as_millis() as u64);
            let run = Run {
                argv: step.run.clone(),
                confinement,
                exit_code,
                millis,
                output: output.digest(),
                truncated: finished.truncated,
            };
            (Evidence { status, run: Some(run), ..unrun }, Some(output))
        }
    };
    job.report_with(Report::Ran(evidence.clone()), output.into_iter().collect()).await?;
    Ok(evidence)
}

/// Git can run a program that the worktree's files name, so it is treated like one of them.
pub async fn run_git(job: &Job, checkout: &Checkout, commit: &CommitId, what: &str, staged: Staged) -> Result<()> {
    let settings = NO_SETTINGS
        .into_iter()
        .chain([("LC_ALL", "C"), ("HOME", "/nonexistent")])
        .map(|(name, value)| (name.into(), value.into()));
    let variables = settings.chain([("GIT_INDEX_FILE".into(), staged.index.into())]).collect();
    let (name, timeout, writable) = (&format!("git, to {what}"), Duration::from_secs(60 * 60), Some(staged.writable));
    let command =
        Invocation { name, argv: &staged.argv, network: false, timeout, gate: Gate::Open, variables, writable };
    let (finished, _) = run(job, checkout, commit, command).await?.map_err(|reason| cannot(what, reason))?;
    let empty_repository = finished
        .output
        .lines()
        .find_map(|line| line.strip_prefix("error: ")?.strip_suffix(" does not have a commit checked out"));
    match (finished.end, empty_repository) {
        // Unless a filter is `required`, git would carry on without it.
        _ if finished.output.contains("external filter") => Err(Problem::new(
            format!(
                "cannot {what}, since one of your git filters fails in the sandbox: {}",
                output::Clip::of(finished.output.trim(), 2000)
            ),
            "if its program is in your home, add that to `readable` under [sandbox] in config.toml",
        )),
        (End::Exited(Some(0)), _) => Ok(()),
        (_, Some(path)) => Err(nested_repository(path.trim_matches(['\'', '/']))),
        _ => Err(cannot(what, output::Clip::of(&finished.output, 2000))),
    }
}

/// Makes a checkout hold exactly `commit`, with `base` as its base branch.
pub async fn check_out(
    job: &Job,
    contract: &Contract,
    checkout: &Checkout,
    commit: &CommitId,
    base: &CommitId,
) -> Result<()> {
    let has_filters = checkout.begin(&job.repository(), commit, (&contract.base_branch, base)).await?;
    fill(job, checkout, commit, has_filters).await
}

pub async fn fill(job: &Job, checkout: &Checkout, commit: &CommitId, has_filters: bool) -> Result<()> {
    job.activity(&format!("Checking out {}", commit.short()));
    if !has_filters {
        return checkout.fill(&job.repository(), commit).await;
    }
    run_git(job, checkout, commit, "check out the files", checkout.stage_tree(commit.as_str())?).await?;
    checkout.keep_staged()
}

/// The worktree's files, as a tree in the mirror.
pub async fn snapshot(job: &Job, checkout: &Checkout, base: &CommitId) -> Result<TreeId> {
    run_git(job, checkout, job.task.head().unwrap_or(base), "read the worktree", checkout.stage_files()?).await?;
    checkout.staged_tree(base).await
}
