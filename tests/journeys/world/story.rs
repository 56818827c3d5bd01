//! The steps that journeys are told in.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use patchwright_practice::agent::{Script, Step};
use patchwright_practice::model::{Reply, dull_plan, no_objection};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{CALC, PROGRAM, World, read};

pub const THREE: [&str; 3] = ["preparation", "delivery", "merge"];
/// Whether the agent can ask for more in the middle of a turn.
pub const TAKES_REQUESTS: bool = cfg!(target_os = "linux");
/// Appends to `ticks` for a minute.
pub const TICKING: &str = "i=0; while [ $i -lt 1200 ]; do i=$((i+1)); echo $i >> ticks; sleep 0.05; done";

pub fn edit(old: char, new: char) -> Reply {
    Reply::Patch(format!("*** Update File: calc.sh\n@@\n-    echo $(($1 {old} $2))\n+    echo $(($1 {new} $2))"))
}

pub fn fix() -> Reply {
    edit('-', '+')
}

pub fn shell(script: &str) -> Reply {
    Reply::Shell(script.into())
}

pub fn done() -> Reply {
    Reply::Say("Done.".into())
}

pub fn scripted_fix() -> Step {
    Step::Write { path: "calc.sh".into(), content: CALC.replace('-', "+") }
}

pub fn writing(path: &str, content: &str) -> Step {
    Step::Write { path: path.into(), content: content.into() }
}

pub fn running(script: &str) -> Step {
    Step::Run(["sh", "-c", script].map(String::from).into())
}

/// A `[[check]]`, `[[setup]]` or the like that runs a shell script. `more` are further keys.
pub fn declare(table: &str, name: &str, script: &str, more: &str) -> String {
    format!("[[{table}]]\nname = \"{name}\"\nrun = {}\n{more}\n", json!(["sh", "-c", script]))
}

/// The first turn, and the one whose prompt has these words.
pub fn repairing(first: Vec<Step>, words: &str, second: Vec<Step>) -> Script {
    let mut script = script(first);
    script.turns.insert(0, (words.into(), second));
    script
}

pub fn script(steps: Vec<Step>) -> Script {
    Script { plan: dull_plan(), review: no_objection(), turns: vec![(String::new(), steps)], ..Script::default() }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

/// For what only the file system shows. All else waits on the engine's events.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_stopped_ticking(ticks: &Path) {
    let before = read(ticks);
    assert!(!before.is_empty(), "it never ticked");
    std::thread::sleep(Duration::from_millis(400));
    assert_eq!(read(ticks), before, "a process is still running");
}

pub struct Task<'a> {
    pub world: &'a World,
    pub id: String,
}

impl World {
    pub fn agent_will(&self, replies: impl IntoIterator<Item = Reply>) {
        self.model.script().working.extend(replies);
    }

    /// Adds a scripted agent to `config.toml`.
    pub fn add_agent(&self, name: &str, script: &Script) {
        let path = self.root.join(format!("{name}.json"));
        script.save(&path).unwrap();
        let command = json!([PROGRAM, "scripted-agent", path]);
        self.configure(&format!("[agents.{name}]\nprotocol = \"codex\"\ncommand = {command}\n"));
    }

    /// Appends to `config.toml`.
    pub fn configure(&self, more: &str) {
        self.set("config.toml", &(read(self.state.join("config.toml")) + more));
    }

    pub fn add_rule(&self, capability: &str, decision: &str, subjects: &[&str]) {
        let subjects = if subjects.is_empty() { String::new() } else { format!("subjects = {}\n", json!(subjects)) };
        let rule = format!(
            "[[rule]]\nname = \"mine\"\ncapabilities = [\"{capability}\"]\ndecision = \"{decision}\"\n{subjects}"
        );
        self.set("policy.toml", &(read(self.state.join("policy.toml")) + &rule));
    }

    pub fn start(&self, options: &[&str]) -> Task<'_> {
        let task = self.ask(&[&["task", "new"], options, &["--", "add() subtracts; make it add"]].concat());
        Task { world: self, id: text(&task["id"]).into() }
    }

    /// A task for the real Codex, whose model gives these replies.
    pub fn task(&self, replies: impl IntoIterator<Item = Reply>) -> Task<'_> {
        self.agent_will(replies);
        self.start(&["--no-plan"])
    }

    /// For journeys that are not about the agent. It is quicker than Codex.
    pub fn scripted(&self, script: &Script) -> Task<'_> {
        let name = format!("scripted{}", read(self.state.join("config.toml")).len());
        self.add_agent(&name, script);
        self.start(&["--agent", &name])
    }

    pub fn fixing(&self) -> Task<'_> {
        self.scripted(&script(vec![scripted_fix()]))
    }

    pub fn kill_engine(&self) {
        let pid = self.ask(&["engine", "status"])["pid"].as_i64().unwrap();
        kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
        // A client that is following a task starts the next engine at once.
        let lock = self.state.join("engine.lock");
        eventually("the engine to die", || {
            std::fs::File::open(&lock).unwrap().try_lock().is_ok() || read(&lock).trim() != pid.to_string()
        });
    }

    pub fn refs(&self) -> String {
        self.git(&["for-each-ref"])
    }

    pub fn is_fixed(&self, branch: &str) -> bool {
        self.git(&["show", &format!("{branch}:calc.sh")]).contains("$1 + $2")
    }
}

impl Task<'_> {
    #[track_caller]
    pub fn run(&self, verb: &str, more: &[&str]) -> Value {
        self.world.ask(&[&["task", verb, &self.id], more].concat())
    }

    pub fn show(&self) -> Value {
        self.run("show", &[])
    }

    #[track_caller]
    pub fn wait(&self) -> Value {
        self.run("wait", &["--timeout", "120"])
    }

    pub fn log(&self) -> String {
        self.world.screen(&["task", "log", &self.id, "--full"])
    }

    pub fn worktree(&self) -> PathBuf {
        self.world.state.join("tasks").join(&self.id).join("work/my repo")
    }

    pub fn branch(&self) -> String {
        text(&self.show()["branch"]).into()
    }

    #[track_caller]
    pub fn pending(&self) -> Value {
        let task = self.wait();
        assert!(
            task["approvals"][0].is_object(),
            "nothing is pending: {} ({})\n{}",
            task["state"],
            task["reason"],
            self.log()
        );
        task["approvals"][0].clone()
    }

    pub fn sheet(&self) -> String {
        self.world.screen(&["approval", "show", text(&self.pending()["id"])])
    }

    /// Returns the class.
    #[track_caller]
    pub fn approve(&self, more: &[&str]) -> String {
        let approval = self.pending();
        self.world.ask(
            &[&["approval", "approve", text(&approval["id"]), "--digest", text(&approval["digest"])], more].concat(),
        );
        text(&approval["class"]).into()
    }

    #[track_caller]
    pub fn decline(&self, more: &[&str]) {
        self.world.ask(&[&["approval", "decline", text(&self.pending()["id"])], more].concat());
    }

    /// Approves whatever is asked until the task is in `state`. Returns the classes approved.
    #[track_caller]
    pub fn advance(&self, state: &str) -> Vec<String> {
        let mut approved = vec![];
        while self.wait()["state"] != state {
            assert!(approved.len() < 20, "never reached {state}; approved {approved:?}");
            approved.push(self.approve(&[]));
        }
        approved
    }

    /// Advances to a hold, and returns its reason and hint.
    #[track_caller]
    pub fn stops_as(&self, state: &str) -> String {
        self.advance(state);
        let task = self.show();
        format!("{}\n{}", text(&task["reason"]), text(&task["hint"]))
    }

    /// Approves the preparation, and waits until something ticks in the worktree.
    pub fn start_ticking(&self) -> PathBuf {
        self.approve(&[]);
        let ticks = self.worktree().join("ticks");
        eventually("the first tick", || !read(&ticks).is_empty());
        ticks
    }

    /// "name status" for each piece of evidence on the head.
    pub fn evidence(&self) -> Vec<String> {
        let task = self.show();
        let on_head = task["evidence"].as_array().unwrap().iter().filter(|evidence| evidence["commit"] == task["head"]);
        on_head.map(|evidence| format!("{} {}", text(&evidence["name"]), text(&evidence["status"]))).collect()
    }

    /// The newest evidence of this name.
    #[track_caller]
    pub fn evidence_of(&self, name: &str) -> Value {
        let task = self.show();
        let found = task["evidence"].as_array().unwrap().iter().rfind(|evidence| evidence["name"] == name);
        found.unwrap_or_else(|| panic!("{name} has no evidence:\n{}", self.log())).clone()
    }

    pub fn count_events(&self, kind: &str) -> usize {
        self.run("log", &[])
            .as_array()
            .unwrap()
            .iter()
            .filter(|record| record["event"].get(kind).is_some() || record["event"] == kind)
            .count()
    }
}
