//! Tasks on the practice GitHub, through the real engine and relay.

mod errands;
mod exactness;
mod issues;
mod large_files;
mod meanwhile;
mod monitoring;
mod pull_requests;
mod queue;
mod setting_up;
mod starting_points;

use std::ops::Deref;

use patchwright_practice::agent::{Script, Step};
use patchwright_practice::github::{ALL_PERMISSIONS, Github, Push};

use crate::world::*;

const REPO: &str = "acme/calc";

/// A world whose repository is a clone of one on the practice GitHub, where `maintainer` has write access.
struct Hub {
    world: World,
    github: Github,
}

impl Deref for Hub {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.world.call(&["engine", "stop"]);
        if !std::thread::panicking() {
            schemas::validate(&self.github);
        }
    }
}

impl Hub {
    fn without_app() -> Self {
        let world = World::new();
        let github = Github::start(world.root.join("github")).unwrap();
        github.create_repository(REPO, &world.repo, "main");
        github.add_collaborator(REPO, "maintainer", "write");
        world.git(&["remote", "add", "origin", &github.git_url(REPO)]);
        world.configure("[monitoring]\ninterval = \"100ms\"\nchecks_due = \"2s\"\n");
        // The machine's own `gh` is never asked.
        write_program(&world.bin.join("gh"), "exit 1");
        Self { world, github }
    }

    fn new() -> Self {
        let hub = Self::without_app();
        let (app, key) = (hub.github.create_app(), hub.root.join("app.pem"));
        hub.github.install_app(REPO, ALL_PERMISSIONS);
        write(&key, &app.pem);
        hub.screen(&[
            "github",
            "setup",
            "--host",
            &hub.github.host(),
            "--app-id",
            &app.id.to_string(),
            "--key",
            key.to_str().unwrap(),
        ]);
        std::fs::remove_file(key).unwrap();
        hub
    }

    fn url(&self, kind: &str, number: u64) -> String {
        format!("{}/{REPO}/{kind}/{number}", self.github.url())
    }

    fn key(&self) -> String {
        format!("{}/{REPO}", self.github.host())
    }

    fn issue(&self) -> String {
        self.url("issues", self.github.open_issue("reporter", REPO, "add() subtracts", "It should add."))
    }

    fn open(&self, arguments: &[&str]) -> Task<'_> {
        Task { world: self, id: text(&self.ask(&[&["task", "new"], arguments].concat())["id"]).into() }
    }

    fn play(&self, script: &Script, arguments: &[&str]) -> Task<'_> {
        let name = format!("scripted{}", read(self.state.join("config.toml")).len());
        self.add_agent(&name, script);
        self.open(&[&["--agent", &name], arguments].concat())
    }

    /// A scripted task on a new issue, whose pull request is open. That is number 2.
    fn delivered(&self, later_turns: Vec<(&str, Vec<Step>)>) -> Task<'_> {
        let mut script = script(vec![scripted_fix()]);
        script.turns.splice(..0, later_turns.into_iter().map(|(words, steps)| (words.to_owned(), steps)));
        let task = self.play(&script, &[&self.issue()]);
        task.advance("awaitingDeliveryApproval");
        task.approve(&[]);
        eventually("the pull request", || task.show()["pullRequest"].is_string());
        task
    }

    fn head(&self, number: u64) -> String {
        self.github.pull(REPO, number).head
    }

    fn is_fixed_on_github(&self) -> bool {
        self.github.file(REPO, "main", "calc.sh").unwrap().contains("$1 + $2")
    }
}

fn pass_ci(github: &Github, push: &Push) {
    github.run_ci(REPO, &push.sha, "build", "success", "");
}

fn adding(path: &str) -> Vec<Step> {
    vec![Step::Write { path: path.into(), content: "new".into() }]
}

#[track_caller]
fn waits_for(task: &Task<'_>, words: &str) {
    let began = std::time::Instant::now();
    while !task.show()["reason"].as_str().is_some_and(|reason| reason.contains(words)) {
        assert!(
            began.elapsed().as_secs() < 30,
            "it never waited for {words:?}: {}\n{}",
            task.show()["activity"],
            task.world.screen(&["task", "log", &task.id])
        );
        std::thread::sleep(std::time::Duration::from_millis(30));
    }
}
