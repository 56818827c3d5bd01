//! `patchwright init`: writes a `.patchwright.toml` from what is detected, and tries one without a task.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchwright_core::contract::{Origin, Step};
use patchwright_core::evidence::{Kind, Status};
use patchwright_core::excerpt::excerpt;
use patchwright_core::recipe::REPOSITORY_FILE;
use patchwright_core::task::{Request, Task, create};
use patchwright_core::{BranchName, CommitId, Digest, Problem, TaskId};
use patchwright_protocol::init::{Attempt, SettingsFile, Tryout};
use tokio_util::sync::CancellationToken;

use super::copies::Copies;
use super::services::Services;
use super::step::{Subject, attempt, is_open};
use super::{assess, files};
use crate::engine::Engine;
use crate::failure::{Context, Result};
use crate::job::Job;
use crate::machine::{now, random, unique_name};
use crate::repo::checkout::{Checkout, Purpose, trash_directory};
use crate::repo::operator::Repository;
use crate::survey::folder::{below, join, outwards};
use crate::survey::{project, template};

/// It pins the commits that were tried.
const OWNER: &str = "init";
const CAUSE_LINES: usize = 30;

/// The checkout that holds `directory`, and the commit that a task there would start from.
async fn base_of(engine: &Engine, directory: &Path) -> Result<(Repository, BranchName, CommitId)> {
    let repository = Repository::discover(directory, engine.git(&engine.stopping)).await?;
    let branch = repository.base_branch().await?;
    let base = engine.mirrors.of(&repository.path).fetch(&repository, &branch, OWNER).await?;
    Ok((repository, branch, base))
}

/// Into the folder of the project that `directory` belongs to. A file that is there stays as it is.
pub async fn write(engine: &Engine, directory: &Path) -> Result<SettingsFile> {
    let (repository, _, base) = base_of(engine, directory).await?;
    let (mirror, folder) = (engine.mirrors.of(&repository.path), repository.folder_of(directory));
    let start = folder.clone();
    let found = mirror.survey(&base, move |files| project::detect_for(files, &start)).await?;
    let holds = |folder: &str, cwd: &str| cwd == folder || below(folder, cwd).is_some();
    let own = outwards(&folder).find(|folder| found.checks.iter().all(|check| holds(folder, &check.cwd))).unwrap_or("");
    let place = |folder| repository.path.join(join(folder, REPOSITORY_FILE));
    let nearest = outwards(&folder).find(|folder| place(folder).symlink_metadata().is_ok());
    if let Some(existing) = nearest.filter(|existing| found.checks.is_empty() || holds(own, existing)) {
        return Ok(SettingsFile { path: place(existing), is_new: false });
    }
    let path = place(own);
    let save = || std::fs::File::create_new(&path)?.write_all(template::render(&found, own).as_bytes());
    save().or_cannot(format!("write {}", path.display()))?;
    Ok(SettingsFile { path, is_new: true })
}

/// Runs the commands of the file as it is on disk, on the base commit. It stops at a halt, and with `stop`.
pub async fn try_out(engine: Arc<Engine>, path: PathBuf, stop: CancellationToken) -> Result<Tryout> {
    let id = TaskId::from_random(random());
    let _chore = engine.chores.begin(&id, crate::chores::Kind::Warming, stop.clone());
    engine.refuse_if_halted()?;
    let directory = path.parent().unwrap_or(&path);
    let (repository, base_branch, base) = base_of(&engine, directory).await?;
    let folder = repository.folder_of(directory);
    let file = (std::fs::read(&path).or_cannot(format!("read {}", path.display()))?, join(&folder, REPOSITORY_FILE));
    // A mistake in it needs no advice to commit it.
    project::read_settings(&file.1, &file.0)?;

    // Commands run for a task. This one is never stored, and as a chore it can neither report nor ask.
    let request = Request {
        repository: repository.path,
        base_branch,
        title: String::new(),
        goal: Digest::of(""),
        agent: None,
        plan: false,
        github: None,
        errand: None,
        identity: Default::default(),
        folder,
        working_tree: None,
    };
    let (task, _) = create(id, request, Digest::of(""), now());
    let job_for = |task: Task| {
        let task = Arc::new(task);
        let mut job = Job::begin(engine.clone(), task.clone(), tokio::sync::watch::channel(task).1, stop.clone());
        job.is_chore = true;
        job
    };
    let contract = assess::draft(&job_for(task.clone()), base.clone(), None, Some(file)).await?;
    let job = job_for(Task { contract: Some(contract), base: Some(base.clone()), ..task });
    // The next engine clears this place, should this one die.
    let checkout = job.checkout(Purpose::Check).at(trash_directory(&engine.home).join(unique_name()), Purpose::Check);
    let attempts = run_all(&job, &checkout, &base).await;
    checkout.discard()?;
    let halted = || Problem::new("the commands were stopped", "run `patchwright init` again to try them");
    (!stop.is_cancelled()).then_some(()).ok_or_else(halted)?;
    Ok(Tryout { commit: base, results: attempts? })
}

/// Formatters come last, since they change the files.
async fn run_all(job: &Job, checkout: &Checkout, base: &CommitId) -> Result<Vec<Attempt>> {
    let (contract, copies, mut all) = (job.contract()?, Copies::read(job).await?, vec![]);
    files::check_out(job, contract, checkout, base, base).await?;
    let subject = Subject { copies: Some(&copies), ..Subject::new(checkout, base, job.mirror().tree_of(base).await?) };
    let mut obstacle = None;
    for step in &contract.setup {
        all.push(run(job, &subject, Kind::Setup, step, obstacle.clone()).await?);
        obstacle = all.iter().any(|tried| tried.status != Status::Passed).then_some((Status::Skipped, None));
    }
    let mut services = None;
    if obstacle.is_none() {
        copies.place(checkout)?;
        match Services::start(job, checkout, base).await? {
            Ok(started) => services = Some(started),
            Err(reason) => obstacle = Some((Status::CouldNotRun, Some(reason))),
        }
    }
    let subject = Subject { services: services.as_ref(), ..subject };
    for step in contract.checks.iter().chain(&contract.formatters) {
        all.push(run(job, &subject, Kind::Check, step, obstacle.clone()).await?);
    }
    if let Some(services) = services {
        // The checks that it cut short have said so.
        let _ = services.stop().await;
    }
    Ok(all)
}

async fn run(
    job: &Job,
    subject: &Subject<'_>,
    kind: Kind,
    step: &Step,
    obstacle: Option<(Status, Option<String>)>,
) -> Result<Attempt> {
    let (name, is_operators) = (step.name.clone(), step.origin == Origin::Operator);
    let unrun = |status, cause| Attempt { name, run: step.run.clone(), is_operators, status, millis: None, cause };
    if let Some((status, cause)) = obstacle {
        return Ok(unrun(status, cause));
    }
    if !is_open(job, kind, step).await {
        let cause = "each run of it needs your approval, which only a task can ask for; `patchwright doctor` checks the sandbox";
        return Ok(unrun(Status::CouldNotRun, Some(cause.into())));
    }
    let ran = attempt(job, subject, kind, step).await?;
    let output = if ran.evidence.has_failed() { Some(excerpt(&ran.log(job).await?, CAUSE_LINES)) } else { None };
    Ok(Attempt {
        millis: ran.evidence.run.map(|run| run.millis),
        ..unrun(ran.evidence.status, ran.evidence.reason.or(output))
    })
}
