//! The console's targets, each a ratio within this run. It fails if one is missed. `docs/console.md` has the method.

mod probe;
#[path = "../../tests/console/screen.rs"]
mod screen;
#[path = "../../tests/console/stage.rs"]
mod stage;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use patchwright_core::task::Stage as At;
use patchwright_practice::agent::{Script, Step};
use serde_json::json;

use self::screen::Screen;
use self::stage::*;

const ROUNDS: usize = 3;

type Figures = BTreeMap<String, f64>;

struct Bench {
    screen: Option<Screen>,
    has_missed: bool,
}

impl Bench {
    /// Each measurement has a process and a window of its own.
    fn once(&self, stage: &Stage, surface: &str, probe: &str) -> Figures {
        std::fs::write(
            stage.home.path().join("console.json"),
            json!({ "surface": surface, "notifies": false }).to_string(),
        )
        .unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env_clear().env("HOME", stage.root.join("user")).envs(self.screen.iter().flat_map(Screen::environment));
        let ran = command
            .args(["--probe", probe])
            .arg(stage.home.path())
            .arg(&stage.program)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        serde_json::from_slice(&ran.stdout)
            .unwrap_or_else(|_| panic!("{probe}: {}", String::from_utf8_lossy(&ran.stderr)))
    }

    /// The medians for each stage. The stages take turns, after a round that warms up.
    fn compare<const N: usize>(
        &self,
        stages: [&Stage; N],
        surface: &str,
        probe: &str,
        before: fn(&Stage),
    ) -> [Figures; N] {
        let round = |_| stages.map(|stage| (before(stage), self.once(stage, surface, probe)).1);
        let rounds: Vec<_> = (0..=ROUNDS).map(round).collect();
        std::array::from_fn(|stage| {
            let all = |name: &String| rounds[1..].iter().map(|round| round[stage][name]).collect();
            rounds[0][stage].keys().map(|name| (name.clone(), probe::median(all(name)))).collect()
        })
    }

    fn judge(&mut self, what: &str, usual: f64, hard: f64, target: f64) {
        let is_met = hard / usual <= target;
        self.has_missed |= !is_met;
        println!(
            "| {what} | {usual:.1} | {hard:.1} | {:.2} | {target} |{}",
            hard / usual,
            if is_met { "" } else { " MISSED" }
        );
    }
}

/// A task that waits with what `commands` wrote.
fn with_change(commands: &str) -> Stage {
    let stage = Stage::local(&script(vec![("", vec![shell(commands)])]));
    stage.task_at("make a change", At::AwaitingDeliveryApproval);
    stage
}

/// One task that really ran, and copies of its row. Running them all would take hours, and no list reads the log.
fn with_tasks(count: usize) -> Stage {
    let stage = Stage::local(&script(vec![("", vec![write("new.txt", "new\n")])]));
    stage.task_at("add a file", At::Completed);
    stage.stop_engine();
    let copies = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
        INSERT INTO tasks SELECT 1000 + n, printf('%06d', n), 0, json_set(body, '$.id', printf('%06d', n),
            '$.request.title', 'Change number ' || n, '$.updatedAt', strftime('%Y-%m-%dT%H:%M:%SZ', 'now', -n || ' minutes'))
        FROM numbers, (SELECT body FROM tasks LIMIT 1)";
    assert_eq!(
        rusqlite::Connection::open(stage.home.database()).unwrap().execute(copies, [count as i64 - 1]).unwrap(),
        count - 1
    );
    stage
}

fn with_agents(pace: Duration) -> Stage {
    let say = |line: usize| {
        Step::Say(format!(
            "Step {line}: I read `parse.sh` and **changed** nothing yet.\n\n- one thought\n- and another"
        ))
    };
    let steps = (0..if pace.is_zero() { 40 } else { 19_000 }).map(say).chain([Step::Stall]).collect();
    let stage = Stage::local(&Script { pace, ..script(vec![("", steps)]) });
    (0..10).for_each(|number| stage.approve(&stage.start(&format!("talk {number}"))));
    stage
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, probe, home, program] = &arguments[..]
        && flag == "--probe"
    {
        probe::run(probe.clone(), home.as_ref(), program.into());
        return ExitCode::SUCCESS;
    }
    let wants =
        |part: &str| arguments.iter().all(|word| word.starts_with('-')) || arguments.iter().any(|word| word == part);
    let place = tempfile::tempdir().unwrap();
    let mut bench = Bench { screen: cfg!(target_os = "linux").then(|| Screen::start(place.path())), has_missed: false };
    println!("| | Usual | Hard | Ratio | Target |\n|---|---:|---:|---:|---:|");

    if wants("tasks") {
        let [few, many] =
            bench.compare([&with_tasks(100), &with_tasks(100_000)], "completed", "table", Stage::stop_engine);
        for (name, what) in [("start", "Start-up, ms"), ("frame", "A scrolled frame, ms"), ("memory", "Memory, MiB")] {
            bench.judge(&format!("{what}: 100 and 100,000 tasks"), few[name], many[name], 1.5);
        }
    }
    if wants("diffs") {
        let lines = |count| {
            with_change(&format!(
                "seq {count} | sed 's/.*/let value_& = compute(\"item &\", &); \\/\\/ a line/' > change.rs"
            ))
        };
        let [short, long] = bench.compare([&lines(200), &lines(20_000)], "approval", "diff", |_| {});
        bench.judge("First screen, ms: 200 and 20,000 lines", short["first"], long["first"], 2.);
        let files = with_change(
            "for d in $(seq 200); do mkdir d$d; for f in $(seq 100); do echo $d $f > d$d/$f.txt; done; done",
        );
        let line = |bytes| with_change(&format!("head -c {bytes} /dev/zero | tr '\\0' x > line.txt"));
        let [files, huge, large] =
            bench.compare([&files, &line(50_000_000), &line(15_000_000)], "approval", "diff", |_| {});
        for (what, hard) in
            [("20,000 lines", &long), ("20,000 files", &files), ("a 50 MB line", &huge), ("a 15 MB line", &large)]
        {
            bench.judge(&format!("Longest pause, ms: 200 lines and {what}"), short["pause"], hard["pause"], 3.);
            eprintln!("{what}: the first screen took {:.0} ms", hard["first"]);
        }
    }
    if wants("agents") {
        // One after the other, since the agents that talk would also slow the window of those that do not.
        let [quiet, loud] = [0, 50].map(|millis| {
            bench.compare([&with_agents(Duration::from_millis(millis))], "active", "typing", |_| {})[0]["key"]
        });
        bench.judge("From a key to its frame, ms: ten quiet agents and ten that stream", quiet, loud, 3.);
    }
    if wants("idle") {
        let idle = bench.once(&with_change("echo new > new.txt"), "approval", "idle");
        bench.judge("Idle, ms: time passed and processor time", idle["passed"], idle["busy"], 0.01);
    }
    if bench.has_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
