//! The demo's repository, and the script for the agent that works on it. It needs only git and a shell.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use serde_json::json;

use crate::agent::{Script, Step};
use crate::github::{ALL_PERMISSIONS, Github, Rules, fill};

pub const REPOSITORY: &str = "sample/list-parser";
pub const REQUEST: &str = "make the parser accept trailing commas";

const PARSER: &str = r#"# Prints the items of a comma-separated list, one on each line.
parse() {
    list=$1
    case $list in
    ,* | *, | *,,*)
        echo "empty item in: $1" >&2
        return 1
        ;;
    esac
    echo "$list" | tr , '\n'
}
"#;

const TESTS: &str = r#". ./parse.sh

failures=0
expect() {
    got=$(parse "$1" 2>/dev/null | xargs)
    if [ "$got" = "$2" ]; then
        echo "ok    $1"
    else
        echo "FAIL  $1: expected '$2', got '$got'"
        failures=1
    fi
}

expect "a,b,c" "a b c"
expect "a,,b" ""
expect "a,," ""
exit $failures
"#;

const SETTINGS: &str = "[[check]]\nname = \"tests\"\nrun = [\"sh\", \"test.sh\"]\ntimeout = \"1m\"\n";

fn git_in(path: &Path, arguments: &[&str]) -> io::Result<()> {
    let mut command = Command::new("git");
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
    let ran = command.args(arguments).current_dir(path).output()?;
    ran.status.success().then_some(()).ok_or_else(|| io::Error::other(String::from_utf8_lossy(&ran.stderr)))
}

/// Puts the repository on a practice GitHub with an App, issue 1, and a required check that takes `ci_time`.
pub fn publish(directory: &Path, repository: &Path, pull_requests: usize, ci_time: Duration) -> io::Result<Github> {
    let github = Github::start(directory)?;
    github.stop_recording();
    github.set_rate_limit(u64::from(u32::MAX), Duration::from_secs(60 * 60));
    github.create_repository(REPOSITORY, repository, "main");
    git_in(repository, &["remote", "add", "origin", &github.git_url(REPOSITORY)])?;
    github.create_app();
    github.install_app(REPOSITORY, ALL_PERMISSIONS);
    github.open_issue(
        "sample-user",
        REPOSITORY,
        "Accept a trailing comma",
        "`parse a,b,` fails with \"empty item\". It should give a and b.",
    );
    github.set_rules(REPOSITORY, "main", Rules { required_checks: vec!["build".into()], ..Rules::default() });
    fill(&github, REPOSITORY, pull_requests);
    github.on_push(move |github, push| {
        let (github, head) = (github.clone(), push.sha.clone());
        let report = move |outcome| github.run_ci(REPOSITORY, &head, "build", outcome, "");
        let ci_time = crate::showcase::ci_time(&push.branch).unwrap_or(ci_time);
        if ci_time.is_zero() {
            report("success");
        } else {
            report("in_progress");
            std::thread::spawn(move || (std::thread::sleep(ci_time), report("success")));
        }
    });
    Ok(github)
}

pub fn make_repository(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let git = |arguments: &[&str]| git_in(path, arguments);
    git(&["init", "--quiet", "--initial-branch=main"])?;
    git(&["config", "user.name", "Patchwright demo"])?;
    git(&["config", "user.email", "demo@example.invalid"])?;
    let commits = [
        (&[("parse.sh", PARSER)][..], "feat: parse comma-separated lists"),
        (
            &[
                ("test.sh", TESTS),
                (".patchwright.toml", SETTINGS),
                ("AGENTS.md", "Use only POSIX sh. Every change needs a test.\n"),
            ],
            "test: cover empty items",
        ),
    ];
    commits.into_iter().try_for_each(|(files, subject)| commit(path, files, subject))
}

pub fn commit(path: &Path, files: &[(&str, &str)], subject: &str) -> io::Result<()> {
    files.iter().try_for_each(|(name, content)| fs::write(path.join(name), content))?;
    git_in(path, &["add", "--all"])?;
    git_in(path, &["commit", "--quiet", "--message", subject])
}

/// The first attempt is wrong, so that the demo shows a repair.
pub fn script(pace: Duration) -> Script {
    let write = |path: &str, content: String| Step::Write { path: path.into(), content };
    let say = |text: &str| Step::Say(text.into());
    let run = |words: [&str; 2]| Step::Run(words.map(String::from).into());
    let lenient = PARSER.replace(",* | *, | *,,*)", ",* | *,,?*)");
    let tests = TESTS.replace("expect \"a,,b\"", "expect \"a,b,\" \"a b\"\nexpect \"a,,b\"");
    Script {
        plan: json!({
            "subject": "feat: accept one trailing comma",
            "summary": "parse() refuses any list that ends in a comma. Drop one trailing comma first, and keep refusing empty items.",
            "steps": ["Drop one trailing comma in parse() before it looks for empty items.", "Add a test for \"a,b,\"."],
            "acceptance": ["\"a,b,\" gives a and b.", "\"a,,b\" and \"a,,\" are still refused."],
            "files": ["parse.sh", "test.sh"],
            "questions": [],
        }),
        review: json!({ "summary": "One trailing comma is accepted, empty items are still refused, and both are tested.", "findings": [] }),
        turns: vec![
            (
                "did not pass".into(),
                vec![
                    say(
                        "\"a,,\" slips through now. I will drop exactly one comma, and keep the old test for empty items.",
                    ),
                    write("parse.sh", PARSER.replace("list=$1", "list=${1%,}")),
                    run(["sh", "test.sh"]),
                    say("All four cases pass."),
                ],
            ),
            (
                "A note from the operator".into(),
                vec![say("I am only a script, so I cannot follow your note. A real agent would.")],
            ),
            (
                String::new(),
                vec![
                    run(["cat", "parse.sh"]),
                    write("parse.sh", lenient),
                    write("test.sh", tests),
                    say("A comma at the end no longer counts as an empty item, and there is a test for it."),
                ],
            ),
        ],
        pace,
        ..Script::default()
    }
}
