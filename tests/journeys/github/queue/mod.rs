//! `sync`, `queue`, webhooks and triggers, for an operator who has only a `gh` login.

mod following;
mod listing;
mod syncing;
mod triggers;
mod trouble;
mod webhooks;

use serde_json::Value;

use super::*;

impl Hub {
    /// The operator is `maintainer`, and the practice GitHub is their `gh`'s host.
    fn signed_in() -> Self {
        let mut hub = Self::without_app();
        write_program(&hub.bin.join("gh"), &format!("echo {}", hub.github.add_user("maintainer")));
        hub.world.environment.insert("GH_HOST", hub.github.host());
        hub
    }

    fn sync_settings(&self, lines: &str) {
        self.set("config.toml", &format!("[sync]\n{lines}\n"));
    }

    fn add_repository(&self, name: &str) {
        self.github.create_repository(name, &self.repo, "main");
        self.github.add_collaborator(name, "maintainer", "write");
    }

    /// Green and approved.
    fn ready_pull(&self, name: &str) -> u64 {
        let head = self.github.push_as("ada", REPO, name, &[(name, "new\n")]);
        let number = self.github.open_pull_as("ada", REPO, name, "main", &format!("Add {name}"), "");
        self.github.run_ci(REPO, &head, "build", "success", "");
        self.github.review_as("maintainer", REPO, number, "APPROVE", "");
        number
    }

    #[track_caller]
    fn sync(&self) -> Value {
        self.ask(&["sync"])
    }

    /// The report of a sync that may fail.
    fn try_sync(&self, more: &[&str]) -> (bool, Value) {
        let ran = self.call(&[&["--json", "sync"], more].concat());
        (ran.status.success(), serde_json::from_slice(&ran.stdout).unwrap())
    }

    #[track_caller]
    fn queue(&self, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.ask(&[&["queue", "--limit", "100000"], arguments].concat())).unwrap()
    }

    #[track_caller]
    fn numbers(&self, arguments: &[&str]) -> Vec<u64> {
        self.queue(arguments).iter().map(|entry| entry["number"].as_u64().unwrap()).collect()
    }

    /// "tier: reasons"
    #[track_caller]
    fn place(&self, number: u64) -> String {
        let entry = self.ask(&["queue", "show", &format!("{REPO}#{number}")]);
        format!(
            "{}: {}",
            text(&entry["tier"]),
            entry["reasons"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join("; ")
        )
    }

    fn followed(&self) -> Vec<String> {
        let all = self.ask(&["sync", "--status"])["repositories"].take();
        all.as_array()
            .unwrap()
            .iter()
            .map(|it| text(&it["name"]).replace(&format!("{}/", self.github.host()), ""))
            .collect()
    }
}
