//! A stage whose repository is on the practice GitHub, with issue 1.

use std::time::Duration;

use patchwright_practice::agent::Script;
use patchwright_practice::github::Github;
use patchwright_practice::sample;
pub use patchwright_practice::sample::REPOSITORY as REPO;
use serde_json::json;

use crate::stage::Stage;

pub const ISSUE: &str = "Accept a trailing comma";

pub struct Hosted {
    /// Dropped before the stage, which holds its files.
    github: Github,
    stage: Stage,
}

impl Hosted {
    /// Neither the App nor the repository is added.
    pub fn published(script: &Script, pull_requests: usize) -> Self {
        let stage = Stage::local(script);
        let github = sample::publish(&stage.root.join("github"), &stage.repo, pull_requests, Duration::ZERO).unwrap();
        github.add_collaborator(REPO, "maintainer", "write");
        std::fs::write(stage.root.join("app.pem"), &github.apps()[0].pem).unwrap();
        stage.configure("[monitoring]\ninterval = \"100ms\"\n[sync]\ndiscover = []\npoll = false\n");
        Self { github, stage }
    }

    pub fn set_up(script: &Script, pull_requests: usize) -> Self {
        let hosted = Self::published(script, pull_requests);
        let (host, id, key) =
            (hosted.github.host(), hosted.github.apps()[0].id.to_string(), hosted.root.join("app.pem"));
        hosted.run(&["github", "setup", "--host", &host, "--app-id", &id, "--key", key.to_str().unwrap()]);
        hosted.configure(&format!("[github.\"{host}/{REPO}\"]\npath = {}\n", json!(hosted.repo)));
        hosted
    }

    pub fn github(&self) -> &Github {
        &self.github
    }

    pub fn issue(&self) -> String {
        format!("{}/{REPO}/issues/1", self.github.url())
    }
}

impl std::ops::Deref for Hosted {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl Drop for Hosted {
    fn drop(&mut self) {
        self.stop_engine();
    }
}
