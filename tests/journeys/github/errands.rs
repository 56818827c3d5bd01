//! Each mutation, proposed from the command line for a pull request that no task made.

use patchwright_practice::github::{Fault, Rules};
use rustix::process::{Pid, Signal, kill_process};

use super::*;

const PUSH: (&str, &str) = ("POST", "git-receive-pack");

/// The command, and the request that makes its write. `N` is a new pull request on branch `B`, `C` is a review
/// comment on it, `I` is a new issue, and `L` is a branch in the clone.
const ERRANDS: [(&str, (&str, &str)); 20] = [
    ("create-branch new-B", ("POST", "/git/refs$")),
    ("push L", PUSH),
    ("delete-branch B", PUSH),
    ("create-pr B --base other --title Title --body Body", ("POST", "/pulls$")),
    ("edit-pr N --title Other", ("PATCH", "/pulls/")),
    ("ready N", ("POST", "markPullRequestReadyForReview")),
    ("draft N", ("POST", "convertPullRequestToDraft")),
    ("close-pr N", ("PATCH", "/pulls/")),
    ("close-issue I --not-planned", ("PATCH", "/issues/")),
    ("comment I --body Hello", ("POST", "/comments$")),
    ("reply N C --body Hello", ("POST", "/replies$")),
    ("review N --approve --body Fine --line B:1:Nice", ("POST", "/reviews$")),
    ("resolve N C", ("POST", "resolveReviewThread")),
    ("request-review N reviewer", ("POST", "/requested_reviewers$")),
    ("label N bug", ("POST", "/labels$")),
    ("check-run N audit success --body Fine", ("POST", "/check-runs$")),
    ("rerun N", ("POST", "/rerun-failed-jobs$")),
    ("update-branch N", ("PUT", "/update-branch$")),
    ("merge N --method merge", ("PUT", "/merge-async$")),
    ("enqueue N", ("POST", "enqueuePullRequest")),
];

fn propose<'a>(hub: &'a Hub, command: &str, round: &str) -> Task<'a> {
    let (github, verb) = (&hub.github, command.split(' ').next().unwrap());
    let branch = format!("{verb}-{round}");
    let head = github.push_as("maintainer", REPO, &branch, &[(&branch, "line\n")]);
    let number = github.open_pull_as(
        "maintainer",
        REPO,
        &branch,
        if verb == "enqueue" { "queued" } else { "main" },
        "Theirs",
        "",
    );
    match verb {
        "ready" => github.set_draft_as("maintainer", REPO, number, true),
        "rerun" => _ = github.run_ci(REPO, &head, "build", "failure", ""),
        "update-branch" => drop(github.push_as("maintainer", REPO, "main", &[(&format!("moved-{round}"), "")])),
        _ => {}
    }
    let word = |word: &str| match word {
        "N" => number.to_string(),
        "I" => hub.issue(),
        "C" => github.start_thread_as("maintainer", REPO, number, &branch, 1, "Why?").comments[0].id.to_string(),
        "L" => {
            hub.git(&["switch", "-qc", &format!("local-{round}")]);
            hub.commit(&[(round, "")]);
            format!("local-{round}")
        }
        "Body" => word.into(),
        word => word.replace('B', &branch),
    };
    let words: Vec<String> = ["github"].into_iter().chain(command.split(' ')).map(word).collect();
    Task { id: text(&hub.ask(&words.iter().map(String::as_str).collect::<Vec<_>>())["id"]).into(), world: hub }
}

#[test]
fn each_is_written_exactly_once_also_if_the_engine_is_killed_before_or_after_it() {
    let hub = Hub::new();
    hub.github.add_collaborator(REPO, "reviewer", "write");
    for branch in ["other", "queued"] {
        hub.github.move_branch_as("maintainer", REPO, branch, hub.github.tip(REPO, "main").as_deref());
    }
    hub.github.set_rules(REPO, "queued", Rules { merge_queue: true, ..Rules::default() });
    let lock = hub.state.join("engine.lock");
    let kill = move |_: &Github| {
        kill_process(Pid::from_raw(read(&lock).trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap()
    };

    for (command, (method, request)) in ERRANDS {
        for (round, fault) in [("before", Fault::before(kill.clone())), ("after", Fault::after(kill.clone()))] {
            let (task, before) = (propose(&hub, command, round), hub.github.writes().len());
            let approval = task.pending();
            assert_eq!(approval["class"] == "merge", command.starts_with("merge") || command.starts_with("enqueue"));
            assert_eq!(hub.github.writes().len(), before, "{command} wrote before its approval");
            hub.github.fault(method, request, 1, fault);

            hub.call(&["approval", "approve", text(&approval["id"]), "--digest", text(&approval["digest"])]);

            assert_eq!(task.wait()["state"], "completed", "{command}, killed {round}:\n{}", task.log());
            assert_eq!(
                (hub.github.writes().len() - before, hub.github.pending_faults()),
                (1, 0),
                "{command}, killed {round}"
            );
        }
    }
    hub.ask(&["audit", "verify"]);
}

#[test]
fn one_whose_head_has_moved_or_that_is_declined_writes_nothing() {
    let hub = Hub::new();
    let moved = propose(&hub, "merge N", "moved");
    hub.github.push_as("maintainer", REPO, "merge-moved", &[("more", "")]);
    assert_has(&moved.stops_as("failed"), "nothing was written");

    let declined = propose(&hub, "comment N --body @team", "declined");
    assert_has(&declined.sheet(), "may notify @team");
    declined.decline(&[]);
    assert_eq!((text(&declined.wait()["state"]), hub.github.writes()), ("cancelled", vec![]));
}

#[test]
fn a_rewind_must_be_asked_for_and_has_a_capability_of_its_own() {
    let hub = Hub::new();
    hub.github.push_as("maintainer", REPO, "shared", &[("theirs", "")]);
    hub.git(&["branch", "shared"]);
    assert_has(&hub.refusal(&["github", "push", "shared"]), "--rewind");
    hub.add_rule("rewind", "deny", &["shared"]);
    assert_has(&hub.refusal(&["github", "push", "shared", "--rewind"]), "policy denies `rewind`");
    hub.set("policy.toml", "");

    let task = Task { id: text(&hub.ask(&["github", "push", "shared", "--rewind"])["id"]).into(), world: &hub };
    assert_has(&task.sheet(), "which drops commits");
    task.advance("completed");
    assert_eq!(hub.github.tip(REPO, "shared"), Some(hub.git(&["rev-parse", "shared"])));
}
