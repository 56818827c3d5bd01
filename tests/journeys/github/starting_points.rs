//! What a task on GitHub starts from: another branch, and submodules that only a server has.

use super::*;

#[test]
fn an_issue_can_be_resolved_on_another_branch() {
    let hub = Hub::new();
    hub.github.move_branch_as("maintainer", REPO, "release", Some(&hub.git(&["rev-parse", "main"])));
    let issue = hub.issue();
    assert_has(&hub.refusal(&["task", "new", "--base", "absent", &issue]), "has no branch absent");
    assert_has(&hub.refusal(&["task", "new", "--from-working-tree", &issue]), "starts from what GitHub has");

    let task = hub.play(&script(vec![scripted_fix()]), &["--base", "release", &issue]);

    assert_has(&task.sheet(), "release at ");
}

#[test]
fn a_submodule_that_the_clone_lacks_is_fetched_from_beside_its_remote() {
    let hub = Hub::new();
    hub.github.create_repository("acme/lib", &hub.repo, "main");
    let link = format!("160000,{},lib", hub.git(&["rev-parse", "HEAD"]));
    hub.commit(&[
        (".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib.git\n"),
        ("test.sh", "test -f lib/calc.sh"),
    ]);
    hub.git(&["update-index", "--add", "--cacheinfo", &link]);
    hub.git(&["commit", "-qm", "Add a submodule"]);

    let task = hub.play(&script(vec![scripted_fix()]), &["make it add"]);
    task.advance("awaitingDeliveryApproval");

    assert_eq!(task.evidence(), ["tests passed"]);
}
