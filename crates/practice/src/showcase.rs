//! Believable work for the console's demo: issues on the sample repository, and what the agent does about each.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::{Script, Step};
use crate::github::Github;
use crate::sample::{REPOSITORY, commit};

const README: &str = "# list-parser\n\nComma-separated lists for POSIX shells.\n\n| Function | |\n|---|---|\n\
                      | `parse LIST` | prints one item on each line |\n| `bullets LIST` | prints the items as a Markdown list |\n";

const FORMAT: &str = r#". ./parse.sh

# Prints a list's items as a Markdown list.
bullets() {
    parse "$1" | while read item; do
        echo "- $item"
    done
}
"#;

const JOINED: &str = r#". ./parse.sh

# Prints a list's items as a Markdown list.
bullets() {
    parse "$1" | while IFS= read -r item; do
        printf -- '- %s\n' "$item"
    done
}

# The inverse of parse: reads one item on each line, and prints a list.
join_items() {
    list=
    while IFS= read -r item; do
        case $item in
        '' | *,*)
            echo "cannot join: '$item'" >&2
            return 1
            ;;
        esac
        list=${list:+$list,}$item
    done
    printf '%s\n' "$list"
}
"#;

struct Story {
    title: &'static str,
    issue: &'static str,
    subject: &'static str,
    summary: &'static str,
    /// What is written, and a shell expression with what it must print.
    file: (&'static str, &'static str),
    test: (&'static str, &'static str),
    remark: Option<(&'static str, &'static str)>,
    /// The state in which its task is left. Without one, it waits in the queue.
    reaches: Option<&'static str>,
}

const STORIES: [Story; 8] = [
    Story {
        title: "Count the items of a list",
        issue: "Scripts keep writing `parse \"$list\" | wc -l`, which pads its answer on BSD.",
        subject: "feat: count the items of a list",
        summary: "Add count(), which prints how many items a list has, without padding.",
        file: ("count.sh", ". ./parse.sh\n\ncount() {\n    parse \"$1\" | grep -c ''\n}\n"),
        test: ("count a,b,c", "3"),
        remark: None,
        reaches: Some("completed"),
    },
    Story {
        title: "Pick an item by its position",
        issue: "I would like `nth 2 a,b,c` to print `b`.",
        subject: "feat: pick an item by its position",
        summary: "Add nth(), which prints the item at a position, counted from one.",
        file: ("nth.sh", ". ./parse.sh\n\nnth() {\n    parse \"$2\" | sed -n \"$1p\"\n}\n"),
        test: ("nth 2 a,b,c", "b"),
        remark: None,
        reaches: Some("awaitingMergeApproval"),
    },
    Story {
        title: "Benchmark long lists",
        issue: "We do not know how parse() copes with 10,000 items.",
        subject: "test: benchmark long lists",
        summary: "Add long_list(), which makes a list of any length for timing parse().",
        file: (
            "bench.sh",
            ". ./parse.sh\n\nlong_list() {\n    awk -v n=\"$1\" 'BEGIN { for (i = 1; i <= n; i++) printf \"%s%d\", (i > 1 ? \",\" : \"\"), i }'\n}\n",
        ),
        test: ("long_list 3", "1,2,3"),
        remark: None,
        reaches: Some("monitoring"),
    },
    Story {
        title: "Join items back into a list",
        issue: "There is `parse`, but nothing that goes the other way. It should refuse an item that **holds a comma**.",
        subject: "feat: join items into a list",
        summary: "Add join_items(), the inverse of parse(). It refuses empty items and those with a comma. bullets() now keeps backslashes too.",
        file: ("format.sh", JOINED),
        test: ("parse a,b,c | join_items", "a,b,c"),
        remark: Some((
            "format.sh:13",
            "A last item without a newline is dropped. `read -r item || [ -n \"$item\" ]` would keep it.",
        )),
        reaches: Some("awaitingDeliveryApproval"),
    },
    Story {
        title: "Sort the items of a list",
        issue: "The order should not depend on the locale.",
        subject: "feat: sort the items of a list",
        summary: "Add sorted(), which prints the items in byte order.",
        file: ("sorted.sh", ". ./parse.sh\n\nsorted() {\n    parse \"$1\" | LC_ALL=C sort\n}\n"),
        test: ("sorted b,a | xargs", "a b"),
        remark: None,
        reaches: Some("paused"),
    },
    Story {
        title: "Trim spaces around items",
        issue: "`a, b` gives an item that starts with a space.",
        subject: "feat: trim spaces around items",
        summary: "Add trimmed(), which drops the spaces around each item. parse() stays as it is, since callers may rely on it.",
        file: ("trimmed.sh", ". ./parse.sh\n\ntrimmed() {\n    parse \"$1\" | sed 's/^ *//; s/ *$//'\n}\n"),
        test: ("trimmed 'a, b' | tr -d '\\n'", "ab"),
        remark: None,
        reaches: Some("awaitingPreparationApproval"),
    },
    Story {
        title: "Drop duplicate items",
        issue: "`a,b,a` should be able to give a and b, in that order.",
        subject: "feat: drop duplicate items",
        summary: "Add unique(), which prints each item the first time that it occurs.",
        file: ("unique.sh", ". ./parse.sh\n\nunique() {\n    parse \"$1\" | awk '!seen[$0]++'\n}\n"),
        test: ("unique a,b,a | xargs", "a b"),
        remark: None,
        reaches: Some("implementing"),
    },
    Story {
        title: "Tell whether a list has an item",
        issue: "A plain `grep` also finds `ab` when I ask for `a`.",
        subject: "feat: tell whether a list has an item",
        summary: "Add has(), which succeeds only if the list holds exactly that item.",
        file: ("has.sh", ". ./parse.sh\n\nhas() {\n    parse \"$2\" | grep -qxF -- \"$1\"\n}\n"),
        test: ("has a ab,c || echo no", "no"),
        remark: None,
        reaches: None,
    },
];

impl Story {
    fn script(&self) -> Script {
        let ((file, content), (call, prints)) = (self.file, self.test);
        let (test, steps) = (
            format!("test-{file}"),
            ["Read how parse() reports its items".into(), format!("Write {file}"), "Test it".to_owned()],
        );
        let notify = |method: &str, params| Step::Notify { method: method.into(), params };
        let progress = |done: usize| {
            let status = |index| if index < done { "completed" } else { "pending" };
            let plan: Vec<Value> = steps
                .iter()
                .enumerate()
                .map(|(index, step)| json!({ "step": step, "status": status(index) }))
                .collect();
            notify("turn/plan/updated", json!({ "plan": plan }))
        };
        let run = |words: [&str; 2]| Step::Run(words.map(String::from).into());
        let checked = format!(
            ". ./{file}\n\ngot=$({call})\n[ \"$got\" = \"{prints}\" ] || {{ echo \"FAIL  got '$got'\"; exit 1; }}\necho \"ok    $got\"\n"
        );
        let spent = |input: usize| {
            let last = json!({ "inputTokens": input, "cachedInputTokens": input / 2, "outputTokens": content.len() });
            notify("thread/tokenUsage/updated", json!({ "tokenUsage": { "last": last } }))
        };
        let mut turn = vec![
            progress(0),
            run(["cat", "parse.sh"]),
            Step::Say(
                "`parse()` prints **one item on each line** and refuses empty ones, so I can build on its output."
                    .into(),
            ),
            spent(20 * self.summary.len()),
            progress(1),
            Step::Write { path: file.into(), content: content.into() },
            Step::Write { path: test.clone(), content: checked },
            progress(2),
            run(["sh", &test]),
            run(["sh", "test.sh"]),
            progress(3),
            Step::Say(format!(
                "{}\n\n```sh\n$ {call}\n{prints}\n```\n\n- The new test is `{test}`.\n- The existing tests still pass.",
                self.summary
            )),
        ];
        // The one that is left at work is slow enough to watch, and then stays in a long command.
        let is_at_work = self.reaches == Some("implementing");
        if is_at_work {
            let started = json!({ "item": { "type": "commandExecution", "id": "item-6", "command": "sleep 600", "status": "inProgress" } });
            turn.splice(turn.len() - 2..turn.len() - 2, [notify("item/started", started), run(["sleep", "600"])]);
        }
        let findings = self
            .remark
            .map(|(location, problem)| json!({ "blocking": false, "location": location, "problem": problem }));
        Script {
            plan: json!({
                "subject": self.subject, "summary": self.summary, "steps": [&steps[1], format!("Add {test}")],
                "acceptance": [format!("`{call}` prints {prints}.")], "files": [file, test], "questions": [],
            }),
            review: json!({ "summary": "It does what the issue asks, and has a test.", "findings": Vec::from_iter(findings) }),
            turns: vec![(String::new(), turn)],
            pace: Duration::from_secs(if is_at_work { 4 } else { 0 }),
            ..Script::default()
        }
    }
}

/// Adds to the sample repository, before it is published, and teaches its agent the stories.
pub fn extend(repository: &Path, script: &mut Script) -> io::Result<()> {
    script.others = STORIES.iter().map(|story| (story.title.into(), story.script())).collect();
    commit(repository, &[("README.md", README), ("format.sh", FORMAT)], "feat: print a list as Markdown")
}

/// The URL of each issue that gets a task, with the state to take it to.
pub fn open_issues(github: &Github) -> Vec<(String, &'static str)> {
    let open = |story: &Story| {
        let number = github.open_issue("sample-user", REPOSITORY, story.title, story.issue);
        Some((format!("{}/{REPOSITORY}/issues/{number}", github.url()), story.reaches?))
    };
    STORIES.iter().filter_map(open).collect()
}

/// How long CI takes on a branch of a task that is staged here.
pub fn ci_time(branch: &str) -> Option<Duration> {
    let is_its =
        |story: &&Story| branch.contains(&story.title.to_lowercase().split(' ').take(3).collect::<Vec<_>>().join("-"));
    match STORIES.iter().find(is_its)?.reaches? {
        "monitoring" => Some(Duration::from_secs(10 * 60)),
        "completed" | "awaitingMergeApproval" => Some(Duration::ZERO),
        _ => None,
    }
}
