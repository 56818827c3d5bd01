//! A throwaway home with the real engine, git and sandbox, and a scripted agent. The benchmark uses it too.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use patchwright_core::task::{Stage as At, State};
use patchwright_practice::agent::{Script, Step};
use patchwright_practice::model::{dull_plan, no_objection};
use patchwright_practice::sample;
use patchwright_protocol::call::{Approve, Call, NewTask, Stop, WaitTask};
use patchwright_protocol::view::TaskView;
use patchwright_protocol::{Client, Home};
use serde_json::json;

/// The `patchwright` program of the same build. Cargo cannot make one package's tests depend on another's programs.
pub fn program() -> PathBuf {
    let program = Path::new(env!("CARGO_BIN_EXE_patchwright-app")).with_file_name("patchwright");
    assert!(program.exists(), "{} is missing: run `cargo build` first", program.display());
    program
}

pub fn write_program(path: &Path, script: &str) {
    fs::write(path.with_extension("new"), format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path.with_extension("new"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

pub fn write(path: &str, content: &str) -> Step {
    Step::Write { path: path.into(), content: content.into() }
}

pub fn shell(script: &str) -> Step {
    Step::Run(["sh", "-c", script].map(String::from).into())
}

/// Each turn is chosen by words in its prompt.
pub fn script(turns: Vec<(&str, Vec<Step>)>) -> Script {
    let turns = turns.into_iter().map(|(words, steps)| (words.to_owned(), steps)).collect();
    Script { plan: dull_plan(), review: no_objection(), turns, ..Script::default() }
}

pub struct Stage {
    pub root: PathBuf,
    pub home: Home,
    pub repo: PathBuf,
    /// Runs `patchwright` with nothing of this machine's environment.
    pub program: PathBuf,
    _directory: tempfile::TempDir,
}

impl Stage {
    /// Nothing is set up.
    pub fn bare() -> Self {
        // Not under /tmp, which the sandbox replaces.
        let directory = tempfile::Builder::new().prefix("pw").tempdir_in("/var/tmp").unwrap();
        let root = directory.path().canonicalize().unwrap();
        let (home, repo, bin) = (Home::at(&root.join("state")).unwrap(), root.join("list-parser"), root.join("bin"));
        [&bin, &root.join("user")].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        for name in ["git", "bwrap"] {
            which::which(name).into_iter().for_each(|found| std::os::unix::fs::symlink(found, bin.join(name)).unwrap());
        }
        // The machine's own are never asked.
        ["gh", "codex"].iter().for_each(|name| write_program(&bin.join(name), "exit 1"));
        sample::make_repository(&repo).unwrap();
        let stage = Self { program: root.join("patchwright"), root, home, repo, _directory: directory };
        stage.start_through("", "");
        stage
    }

    /// From now on, `patchwright` first runs `before`, and is itself run by `wrapper`.
    pub fn start_through(&self, before: &str, wrapper: &str) {
        let (root, program) = (self.root.display(), program());
        let environment = format!(
            "PATH={root}/bin:/usr/bin:/bin HOME={root}/user TMPDIR={root} GIT_CONFIG_NOSYSTEM=1 PATCHWRIGHT_HOME={root}/state"
        );
        write_program(
            &self.program,
            &format!("{before}\nexec env -i {environment} {wrapper} '{}' \"$@\"", program.display()),
        );
    }

    pub fn local(script: &Script) -> Self {
        let stage = Self::bare();
        stage.agent_will(script);
        let command = json!([program(), "scripted-agent", stage.root.join("script.json")]);
        stage.configure(&format!(
            "default_agent = \"scripted\"\n[agents.scripted]\nprotocol = \"codex\"\ncommand = {command}\n"
        ));
        stage
    }

    pub fn agent_will(&self, script: &Script) {
        script.save(&self.root.join("script.json")).unwrap();
    }

    pub fn config(&self) -> String {
        fs::read_to_string(self.home.config()).unwrap_or_default()
    }

    pub fn configure(&self, more: &str) {
        fs::write(self.home.config(), self.config() + more).unwrap();
    }

    #[track_caller]
    pub fn call<C: Call>(&self, call: C) -> C::Reply {
        Client::new(self.home.clone(), self.program.clone()).call(call).unwrap()
    }

    pub fn start(&self, request: &str) -> TaskView {
        let (directory, request) = (self.repo.clone(), request.into());
        self.call(NewTask {
            directory,
            request,
            agent: None,
            plan: true,
            identity: Default::default(),
            github: Default::default(),
            start: Default::default(),
        })
    }

    pub fn wait(&self, task: &TaskView) -> TaskView {
        self.call(WaitTask { task: task.id.to_string(), timeout_millis: Some(120_000) })
    }

    /// Approves what the task asks next.
    #[track_caller]
    pub fn approve(&self, task: &TaskView) {
        let task = self.wait(task);
        let approval = task.approvals.first().unwrap_or_else(|| panic!("it is {}: {:?}", task.state, task.reason));
        self.call(Approve { id: approval.id.clone(), digest: approval.digest.clone(), scope: Default::default() });
    }

    /// A new task, approved until it is at `stage`.
    #[track_caller]
    pub fn task_at(&self, request: &str, stage: At) -> TaskView {
        let task = self.start(request);
        while self.wait(&task).state != State::At(stage) {
            self.approve(&task);
        }
        self.wait(&task)
    }

    pub fn stop_engine(&self) {
        let mut client = Client::that_starts_nothing(self.home.clone());
        let _ = client.call(Stop {});
        client.wait_for_exit();
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.stop_engine();
    }
}
