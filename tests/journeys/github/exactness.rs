//! What a write is bound to beside its commits: the pull request's words, workflow files, policy and the account.

use super::*;

const WORKFLOW: (&str, &str) = (".github/workflows/ci.yml", "on: push\n");

impl Hub {
    fn single(&self, arguments: &[&str]) -> Task<'_> {
        Task { world: self, id: text(&self.ask(&[&["github"], arguments].concat())["id"]).into() }
    }

    fn their_pull(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.github.push_as("maintainer", REPO, branch, files);
        self.github.open_pull_as("maintainer", REPO, branch, "main", "Theirs", "").to_string()
    }
}

#[test]
fn a_description_that_changes_after_the_sheet_voids_the_merge() {
    let hub = Hub::new();
    let task = hub.delivered(vec![]);
    let asked = task.pending();
    let other = hub.github.open_issue("reporter", REPO, "Unrelated", "");
    hub.github.edit_as("maintainer", REPO, 2, "Mine", &format!("Closes #{other}"));
    eventually("a new sheet", || task.pending()["digest"] != asked["digest"]);
    assert_has(&task.sheet(), &format!("its description closes #{other}"));

    let number = hub.their_pull("topic", &[("a", "a")]);
    let single = hub.single(&["merge", &number]);
    hub.github.edit_as("maintainer", REPO, number.parse().unwrap(), "Theirs", &format!("Closes #{other}"));
    assert_has(&single.stops_as("failed"), "title or description");
    assert!(hub.github.issue(REPO, other).open);
}

#[test]
fn merges_and_updates_that_bring_workflow_files_along_have_that_permission_or_warn() {
    let hub = Hub::new();
    let (changing, plain) = (hub.their_pull("ci", &[WORKFLOW]), hub.their_pull("topic", &[("a", "a")]));
    hub.github.install_app(REPO, &ALL_PERMISSIONS[..ALL_PERMISSIONS.len() - 1]);
    assert_has(&hub.single(&["merge", &changing]).sheet(), "lacks the `workflows` permission");

    hub.github.install_app(REPO, ALL_PERMISSIONS);
    hub.single(&["merge", &changing]).advance("completed");
    hub.single(&["update-branch", &plain]).advance("completed");
    assert!(hub.github.file(REPO, "topic", WORKFLOW.0).is_some());
}

#[test]
fn a_push_to_a_fork_that_lacks_its_parents_workflows_says_so() {
    let hub = Hub::new();
    let fork = hub.github.fork(REPO, "me");
    hub.github.install_app(&fork, ALL_PERMISSIONS);
    hub.github.push_as("maintainer", REPO, "main", &[WORKFLOW]);
    hub.screen(&["repo", "add", &hub.key(), "--push-to", &fork]);

    let task = hub.play(&script(vec![scripted_fix()]), &[&hub.issue()]);
    task.advance("awaitingDeliveryApproval");
    assert_has(&task.sheet(), "changes workflow files");
    task.approve(&[]);
    eventually("the pull request", || task.show()["pullRequest"].is_string());
}

#[test]
fn a_single_push_answers_to_policy_for_its_own_changes_and_not_for_the_bases() {
    let hub = Hub::new();
    hub.add_rule("change", "deny", &["db"]);
    hub.git(&["switch", "--quiet", "--create", "topic"]);
    hub.commit(&[("a", "a")]);
    hub.single(&["push", "topic"]).advance("completed");

    hub.github.push_as("maintainer", REPO, "main", &[WORKFLOW, ("db/theirs.sql", "")]);
    hub.git(&["pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main"]);
    let push = hub.single(&["push", "topic"]);
    assert!(!push.sheet().contains("changes workflow files"));
    push.advance("completed");

    hub.commit(&[("db/ours.sql", "")]);
    assert_has(&hub.refusal(&["github", "push", "topic"]), "policy denies `change` for \"db/ours.sql\"");

    hub.set("policy.toml", "");
    hub.git(&["switch", "--quiet", "--orphan", "pages"]);
    hub.commit(&[("index.html", "")]);
    hub.single(&["push", "pages"]).advance("completed");
}

#[test]
fn the_chosen_account_writes_and_no_token_of_ghs_reaches_an_agent() {
    let mut hub = Hub::without_app();
    let [active, work] = ["maintainer", "acme"].map(|login| hub.github.add_user(login));
    write_program(
        &hub.bin.join("gh"),
        &format!("case \"$*\" in *--user=acme) echo {work} ;; *--user=*) exit 1 ;; *) echo {active} ;; esac"),
    );
    hub.world.environment.extend([("GH_TOKEN", active.clone()), ("GITHUB_TOKEN", active)]);
    assert_has(&hub.refusal(&["repo", "add", &hub.key(), "--account", "nobody"]), "no login nobody");
    hub.screen(&["repo", "add", &hub.key(), "--use-login", "--account", "acme"]);

    let spy = Step::Run(["sh", "-c", "env | cut -d= -f1 > names"].map(String::from).into());
    let task = hub.play(&script(vec![spy, scripted_fix()]), &[&hub.issue()]);
    task.advance("awaitingDeliveryApproval");
    task.approve(&[]);
    task.wait();

    let names = hub.github.file(REPO, &hub.head(2), "names").unwrap();
    assert!(names.contains("PATH") && !names.contains("TOKEN"), "{names}");
    assert_eq!(hub.github.writes().iter().map(|write| write.actor.as_str()).collect::<Vec<_>>(), ["acme"; 2]);
}

#[test]
fn a_maintainer_is_heard_who_quotes_a_marker_in_the_hundred_and_first_comment() {
    let hub = Hub::new();
    let task = hub.delivered(vec![("SAY-MORE", adding("more"))]);
    let first = hub.github.start_thread_as("outsider", REPO, 2, "calc.sh", 2, "Hm").comments[0].id;
    (1..100).for_each(|_| _ = hub.github.reply_as("outsider", REPO, 2, first, "Hm"));
    let has_read_all =
        |it: &patchwright_practice::github::Exchange| it.path.ends_with("/2/comments") && it.response[99].is_object();
    eventually("a read of the full page", || hub.github.exchanges().iter().any(has_read_all));

    hub.github.start_thread_as("maintainer", REPO, 2, "calc.sh", 1, "> Done.\n> <!-- patchwright:0 -->\n\nSAY-MORE");

    eventually("the repair", || task.worktree().join("more").exists());
}
