//! A whole scripted task through the `patchwright` command, against the same Codex turns, git calls and
//! checks run bare. `docs/performance.md` has the method and the figures.

#[expect(dead_code, reason = "the journeys use the rest")]
#[path = "../tests/journeys/world/mod.rs"]
mod world;

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, ExitCode, Stdio};
use std::time::{Duration, Instant};

use patchwright_practice::github::{ALL_PERMISSIONS, Github};
use patchwright_practice::model::Reply;
use serde_json::{Value, json};
use world::*;

const TARGET: f64 = 1.5;
const ROUNDS: usize = 9;
const REPO: &str = "acme/calc";

/// The practice GitHub, with CI that passes at once, the App for us and a user's token for the bare way.
struct Hub(Github, String);

impl Hub {
    fn start(world: &World) -> Self {
        let (github, key) = (Github::start(world.root.join("github")).unwrap(), world.root.join("app.pem"));
        github.stop_recording();
        github.create_repository(REPO, &world.repo, "main");
        let app = github.create_app();
        github.install_app(REPO, ALL_PERMISSIONS);
        github.on_push(|github, push| _ = github.run_ci(REPO, &push.sha, "build", "success", ""));
        write(&key, &app.pem);
        let id = app.id.to_string();
        world.screen(&["github", "setup", "--host", &github.host(), "--app-id", &id, "--key", key.to_str().unwrap()]);
        let token = github.add_user("acme");
        world.git(&["remote", "add", "origin", &github.git_url(REPO).replace("//", &format!("//acme:{token}@"))]);
        Self(github, token)
    }

    fn curl(&self, world: &World, method: &str, path: &str, body: Value) -> Value {
        let mut curl = world.command(which::which("curl").unwrap());
        curl.args([
            "-sf",
            "-X",
            method,
            "--oauth2-bearer",
            &self.1,
            &format!("{}/repos/{REPO}/{path}", self.0.api_url()),
        ]);
        curl.args((!body.is_null()).then(|| ["-d".into(), body.to_string()]).into_iter().flatten());
        serde_json::from_slice(&curl.output().unwrap().stdout).unwrap()
    }
}

/// Codex, driven with nothing around it, and the path that its commands may not read.
struct Bare(Child, Lines<BufReader<ChildStdout>>, Option<String>);

impl Bare {
    fn start(world: &World, denies: bool) -> Self {
        let mut command = world.command(codex());
        command
            .arg("app-server")
            .args(["hooks", "goals", "shell_snapshot"].into_iter().flat_map(|feature| ["--disable", feature]));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut bare = Self(child, lines, denies.then(|| format!("{}/.codex", world.home.display())));
        bare.request("initialize", json!({ "clientInfo": { "name": "bare", "version": "0" } }));
        bare
    }

    fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.1.by_ref().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).find(is_wanted).unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        writeln!(self.0.stdin.as_ref().unwrap(), "{}", json!({ "id": method, "method": method, "params": params }))
            .unwrap();
        self.until(|message| message["id"] == method)
    }

    /// A turn with a `field` answers in JSON and only reads.
    fn turn(&mut self, directory: &Path, field: Option<&str>) {
        let path = directory.to_str().unwrap();
        let mut params = json!({ "cwd": path, "approvalPolicy": "never", "ephemeral": field.is_some() });
        params["config"] = json!({ "allow_login_shell": false, "projects": { path: { "trust_level": "untrusted" } } });
        // A `deny` entry slows Codex itself, so a turn without one is not the same turn.
        let denied = self.2.iter().map(|home| (home.clone(), json!("deny"))).collect::<serde_json::Map<_, _>>();
        params["config"]["default_permissions"] = "bare".into();
        params["config"]["permissions"]["bare"] =
            json!({ "extends": if field.is_some() { ":read-only" } else { ":workspace" }, "filesystem": denied });
        let thread = self.request("thread/start", params);
        let schema = field.map(|field| json!({ "type": "object", "properties": { field: {} } }));
        self.request("turn/start", json!({ "threadId": thread["result"]["thread"]["id"], "input": [{ "type": "text", "text": "go" }], "outputSchema": schema }));
        assert_eq!(
            self.until(|message| message["method"] == "turn/completed")["params"]["turn"]["status"],
            "completed"
        );
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// With `shortest`, one Codex process takes all three turns with nothing denied, and one worktree serves for everything.
fn bare(world: &World, name: &str, shortest: bool, issue: Option<(&Hub, u64)>) {
    if let Some((hub, number)) = issue {
        ["", "/comments"]
            .iter()
            .for_each(|part| drop(hub.curl(world, "GET", &format!("issues/{number}{part}"), Value::Null)));
        world.git(&["pull", "--quiet", "--ff-only", "origin", "main"]);
    }
    let worktree = |suffix: &str, arguments: &[&str]| {
        let path = world.root.join(format!("{name}-{}", if shortest { "" } else { suffix }));
        if !path.exists() {
            world.git(&[&["worktree", "add", "--quiet", path.to_str().unwrap()], arguments].concat());
        }
        path
    };
    let mut shared = shortest.then(|| Bare::start(world, false));
    let mut turn = |directory: &Path, field| match &mut shared {
        Some(codex) => codex.turn(directory, field),
        None => Bare::start(world, true).turn(directory, field),
    };
    let git_in =
        |directory: &Path, arguments: &[&str]| world.git(&[&["-C", directory.to_str().unwrap()], arguments].concat());

    let read = worktree("read", &if shortest { vec!["-b", name] } else { vec!["--detach"] });
    turn(&read, Some("steps"));
    let work = worktree("work", &["-b", name]);
    turn(&work, None);
    git_in(&work, &["add", "--all"]);
    git_in(&work, &["commit", "--quiet", "--message", name]);
    assert!(
        world
            .command("sh")
            .arg("test.sh")
            .current_dir(worktree("check", &["--detach", name]))
            .status()
            .unwrap()
            .success()
    );
    git_in(&read, &["checkout", "--quiet", "--detach", name]);
    turn(&read, Some("findings"));
    let Some((hub, _)) = issue else { return drop(world.git(&["merge", "--quiet", "--ff-only", name])) };
    world.git(&["push", "--quiet", "origin", name]);
    let pull = hub.curl(world, "POST", "pulls", json!({ "title": name, "head": name, "base": "main" }));
    let (number, head) = (&pull["number"], text(&pull["head"]["sha"]));
    assert_eq!(hub.curl(world, "GET", &format!("commits/{head}/check-runs"), Value::Null)["total_count"], 1);
    assert_eq!(hub.curl(world, "GET", &format!("pulls/{number}"), Value::Null)["mergeable"], true);
    hub.curl(world, "PUT", &format!("pulls/{number}/merge"), json!({ "sha": head, "merge_method": "squash" }));
}

fn main() -> ExitCode {
    let mut is_met = true;
    println!(
        "{:6}  {:>6}  {:>11}  {:>8}  {:>5}  {:>8}  {:>5}",
        "", "files", "patchwright", "bare", "ratio", "shortest", "ratio"
    );
    // A word on the command line chooses one place.
    let is_chosen =
        |(place, _): &(&str, _)| std::env::args().skip(1).all(|word| word.starts_with('-') || word == *place);
    let cases = [("local", 0), ("local", 1_000), ("local", 10_000), ("github", 0), ("github", 10_000)];
    for (place, files) in cases.into_iter().filter(is_chosen) {
        let world = World::new();
        world.git(&["config", "gc.auto", "0"]);
        (0..files).for_each(|n| {
            write(&world.repo.join(format!("src/{}/{n}.txt", n % 100)), &format!("line {n}\n").repeat(100))
        });
        world.commit(&[("README", "A repository to time.\n")]);
        world.git(&["gc", "--quiet"]);
        let hub = (place == "github").then(|| Hub::start(&world));
        let mut times = [(); 3].map(|()| Vec::<Duration>::new());
        // The first round warms Codex's home and the mirror, and does not count. The order rotates.
        for round in 0..=ROUNDS {
            for way in (0..3).map(|way| (way + round) % 3) {
                let name = format!("change-{round}-{way}");
                world.agent_will([
                    shell("cat calc.sh"),
                    Reply::Patch(format!("*** Add File: {name}\n+new")),
                    shell("sh test.sh"),
                    done(),
                ]);
                let issue = hub.as_ref().map(|hub| (hub, hub.0.open_issue("ada", REPO, &name, "Add it.")));
                // Otherwise one way's fsync pays for the files that another has left unwritten.
                rustix::fs::sync();
                let began = Instant::now();
                match (way, issue) {
                    (0, None) => assert_eq!(world.start(&[]).advance("completed"), THREE),
                    (0, Some((hub, number))) => {
                        let task = world.ask(&["task", "new", &format!("{}/{REPO}/issues/{number}", hub.0.url())]);
                        assert_eq!(Task { world: &world, id: text(&task["id"]).into() }.advance("completed"), THREE);
                    }
                    _ => bare(&world, &name, way == 2, issue),
                }
                times[way].extend((round > 0).then(|| began.elapsed()));
                assert!(
                    hub.as_ref()
                        .map_or(world.repo.join(&name).exists(), |hub| hub.0.file(REPO, "main", &name).is_some())
                );
            }
        }
        let [ours, bare, shortest] = times.map(|mut times| {
            times.sort();
            times[ROUNDS / 2].as_secs_f64()
        });
        println!(
            "{place:6}  {files:>6}  {ours:>10.2}s  {bare:>7.2}s  {:>5.2}  {shortest:>7.2}s  {:>5.2}",
            ours / bare,
            ours / shortest
        );
        is_met &= hub.is_some() || ours / bare <= TARGET;
    }
    println!("The target for local tasks, {TARGET}x of bare, is {}.", if is_met { "met" } else { "missed" });
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
