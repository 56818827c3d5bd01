//! Checks the set-up by trying it. It needs no running engine, and calls no model.

pub mod probe;

use std::path::Path;

use patchwright_core::Problem;
use patchwright_core::contract::{AgentChoice, Budget};
use patchwright_core::problem::counted;
use patchwright_core::recipe::{REPOSITORY_FILE, RepositoryFile};
use patchwright_protocol::Home;
use patchwright_protocol::view::Diagnosis;
use tokio_util::sync::CancellationToken;

use self::probe::Trial;
use crate::agent::running::Running;
use crate::agent::{self, Workspace};
use crate::failure::{Context, Result};
use crate::machine::{disk_is_full, read_optional, user_home};
use crate::process::{Kind, Spawner, Spec};
use crate::repo::git::Git;
use crate::repo::operator::Repository;
use crate::sandbox::toolchains::Toolchains;
use crate::sandbox::{Backend, Probe, environment};
use crate::settings::Settings;

/// For `--no-write-fetch-head` and `GIT_CONFIG_GLOBAL`.
const OLDEST_GIT: (u32, u32) = (2, 32);

pub async fn examine(home: &Home, directory: &Path) -> Result<Vec<Diagnosis>> {
    let mut found = vec![];
    let mut note = |name: &str, result: Result<String>| {
        let (ok, (detail, hint)) = (
            result.is_ok(),
            result.map_or_else(
                |problem| (problem.message, Some(beyond_doctor(name, problem.hint))),
                |detail| (detail, None),
            ),
        );
        found.push(Diagnosis { name: name.into(), ok, detail, hint });
    };
    // Its processes are not the engine's, so they carry another mark.
    let trial = Trial::new(home)?;
    let spawner = Spawner::for_home(trial.root()).or_cannot("read a temporary directory")?;
    let git = Git { spawner: spawner.clone(), stop: CancellationToken::new() };

    note("state", state(home));
    note("git", git_version(&git).await);
    let repository = Repository::discover(directory, git).await.ok();
    if let Some(repository) = &repository {
        note("repository", repository_is_ready(repository).await);
    }
    let place = repository.as_ref().map_or(trial.root(), |repository| &repository.path);
    let settings = Settings::load(home, place);
    note(
        "settings",
        settings
            .as_ref()
            .map(|settings| counted(settings.policy.rules().count(), "policy rule"))
            .map_err(Problem::clone),
    );
    let Ok(settings) = settings else { return Ok(found) };

    let mut toolchains = Toolchains::find(&user_home(), home.path(), place, &settings.readable);
    toolchains.allow(trial.program());
    let backend = Probe::default().backend(&spawner).await;
    note("sandbox", commands_are_confined(&spawner, &trial, &toolchains, backend.clone()).await);

    let name = settings.agent_name(None);
    let workspace = || {
        crate::stages::workspace(
            &trial.files(),
            &trial.scratch(),
            trial.jail(&toolchains),
            toolchains.clone(),
            backend.clone().ok(),
            Budget::default(),
        )
    };
    match settings.agent(name) {
        Err(problem) => note("agent", Err(problem)),
        Ok(choice) => {
            let greeted = agent_answers(&spawner, &choice, workspace()).await;
            let has_sandbox = greeted.is_ok() && !is_scripted(&choice);
            note("agent", greeted);
            if has_sandbox {
                note("agent's sandbox", agent_is_confined(&spawner, &trial, &choice, workspace()).await);
            }
        }
    }
    Ok(found)
}

/// Elsewhere a hint may send the reader here, which is no way out for one who is here already.
fn beyond_doctor(subject: &str, hint: String) -> String {
    const HERE: &str = "`patchwright doctor`";
    if hint.contains(HERE) && subject.starts_with("agent") {
        return "run the agent in a terminal to see what stops it; `command` in config.toml says how it is started"
            .into();
    }
    hint.split("; ").filter(|part| !part.contains(HERE)).collect::<Vec<_>>().join("; ")
}

/// The demo's agent is this program, which has no sandbox of its own.
fn is_scripted(choice: &AgentChoice) -> bool {
    choice.command.arguments().first().is_some_and(|word| word == "scripted-agent")
}

fn state(home: &Home) -> Result<String> {
    if disk_is_full(home.path()) {
        return Err(Problem::new(
            format!("the disk that holds {} is full", home.path().display()),
            "free some space; `patchwright gc` may help",
        ));
    }
    home.database().exists().then(|| crate::store::check_format(&home.database())).transpose()?;
    Ok(format!("{}, owner-only", home.path().display()))
}

async fn git_version(git: &Git) -> Result<String> {
    let said = git.at(Path::new("/"), Kind::Operator).args(["version"]).run("run git").await?;
    let version = said.trim_start_matches("git version ");
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    if numbers.next().zip(numbers.next()).is_some_and(|found| found >= OLDEST_GIT) {
        return Ok(version.into());
    }
    Err(Problem::new(
        format!("git {version} is too old"),
        format!("install {}.{} or later", OLDEST_GIT.0, OLDEST_GIT.1),
    ))
}

async fn repository_is_ready(repository: &Repository) -> Result<String> {
    let (branch, identity) = tokio::try_join!(repository.base_branch(), repository.identity())?;
    RepositoryFile::parse(
        &read_optional(&repository.path.join(REPOSITORY_FILE)).or_cannot(format!("read {REPOSITORY_FILE}"))?,
    )?;
    Ok(format!("{}, on {branch}, as {identity}", repository.path.display()))
}

async fn commands_are_confined(
    spawner: &Spawner,
    trial: &Trial,
    toolchains: &Toolchains,
    backend: Result<Backend, String>,
) -> Result<String> {
    let hint = "until a sandbox works, every command asks for your approval and runs unconfined; see docs/sandbox.md";
    let backend = backend.map_err(|why| Problem::new(why, hint))?;
    let spec = Spec {
        program: trial.program().into(),
        arguments: vec![],
        directory: trial.files(),
        environment: environment::for_commands(toolchains, &trial.scratch(), Some(&backend), false),
        jail: Some((backend.clone(), trial.jail(toolchains))),
        kind: Kind::Untrusted,
    };
    Ok(format!("{}: {}", backend.name(), trial.run(spawner, spec).await?))
}

async fn agent_answers(spawner: &Spawner, choice: &AgentChoice, mut workspace: Workspace) -> Result<String> {
    let agent = agent::backend(&choice.name, choice.protocol)?;
    // Read-only, so that it leaves no thread in the agent's history.
    workspace.jail.writable.retain(|path| *path != workspace.directory);
    workspace.jail.readable.push(workspace.directory.clone());
    let mut running = Running::start(spawner, agent, &choice.name, agent.launch(choice, &mut workspace)?)?;
    let described = running.connect(&mut workspace, None).await.map(|session| {
        let thread = session.thread();
        if is_scripted(choice) {
            return format!("{} follows a script, so it has no model and no sandbox of its own to try", choice.name);
        }
        format!(
            "{} {}, ready to use provider {}",
            choice.name,
            thread.version.as_deref().unwrap_or("of an unknown version"),
            thread.provider
        )
    });
    running.end(described).await
}

async fn agent_is_confined(
    spawner: &Spawner,
    trial: &Trial,
    choice: &AgentChoice,
    mut workspace: Workspace,
) -> Result<String> {
    let spec = agent::backend(&choice.name, choice.protocol)?.confined(choice, &mut workspace, trial.program())?;
    trial.run(spawner, spec).await
}
