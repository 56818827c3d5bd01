//! Pushes that carry Git LFS content, made and read back with the real `git lfs`.

use patchwright_practice::github::Fault;

use super::*;

/// The operator has a commit of their own with a picture, which GitHub lacks.
fn hub_with_picture() -> Hub {
    let hub = Hub::new();
    hub.git(&["lfs", "install", "--skip-repo"]);
    hub.commit(&[(".gitattributes", "*.psd filter=lfs -text\n"), ("art/logo.psd", "many pixels")]);
    hub
}

fn awaiting_delivery(hub: &Hub) -> Task<'_> {
    let task = hub.play(&script(vec![scripted_fix()]), &["make it add"]);
    task.advance("awaitingDeliveryApproval");
    task
}

#[test]
fn an_upload_is_on_the_sheet_and_is_made_only_after_the_approval() {
    let hub = hub_with_picture();
    let task = awaiting_delivery(&hub);
    assert_has(&task.sheet(), "uploads art/logo.psd to Git LFS (11 B");
    assert_eq!(hub.github.lfs_count(REPO), 0);

    hub.github.fault("PUT", "/info/lfs/content/", 1, Fault::Fail(503));
    assert_eq!(task.advance("completed"), ["delivery", "merge"]);

    hub.git(&["clone", "--quiet", &hub.github.git_url(REPO), "../second"]);
    assert_eq!((read(hub.root.join("second/art/logo.psd")).as_str(), hub.github.pending_faults()), ("many pixels", 0));
}

#[test]
fn content_that_is_not_the_approved_is_not_sent_and_nor_is_its_commit() {
    let hub = hub_with_picture();
    let oid = hub.git(&["lfs", "ls-files", "--long"])[..64].to_owned();
    // No checkout needs it now, so Patchwright has no copy of its own.
    hub.git(&["rm", "-q", "art/logo.psd"]);
    hub.commit(&[]);
    let stored = hub.repo.join(format!(".git/lfs/objects/{}/{}/{oid}", &oid[..2], &oid[2..4]));
    std::fs::remove_file(&stored).unwrap();
    write(&stored, "a secret!!!");

    let task = awaiting_delivery(&hub);
    assert_has(&task.stops_as("blocked"), "no sound copy");
    assert_eq!((hub.github.lfs_count(REPO), hub.github.writes().len()), (0, 0));

    write(&stored, "many pixels");
    task.run("resume", &[]);
    task.advance("completed");
    assert_eq!(hub.github.lfs_count(REPO), 1);
}

#[test]
fn content_is_fetched_for_the_checkouts_and_the_agents_own_is_uploaded() {
    let hub = hub_with_picture();
    hub.commit(&[("test.sh", "grep -q pixels art/logo.psd")]);
    awaiting_delivery(&hub).advance("completed");
    // The issue's task knows the clone, which has lost the content, and starts with a new mirror.
    hub.ask(&["engine", "stop"]);
    [hub.repo.join(".git/lfs"), hub.state.join("mirrors")]
        .iter()
        .for_each(|path| std::fs::remove_dir_all(path).unwrap());
    let edit = Step::Run(["sh", "-c", "cat art/logo.psd art/logo.psd > art/twice.psd"].map(String::from).into());

    let task = hub.play(&script(vec![edit]), &[&hub.issue()]);
    task.advance("awaitingDeliveryApproval");
    assert_has(&task.sheet(), "uploads art/twice.psd to Git LFS (22 B");
    task.advance("completed");

    hub.git(&["clone", "--quiet", &hub.github.git_url(REPO), "../second"]);
    assert_eq!(read(hub.root.join("second/art/twice.psd")), "many pixelsmany pixels");
}

#[test]
fn a_halt_ends_an_upload_and_its_push_is_not_sent() {
    let hub = hub_with_picture();
    let task = awaiting_delivery(&hub);
    hub.github.fault("PUT", "/info/lfs/content/", 1, Fault::Delay(std::time::Duration::from_secs(600)));
    task.approve(&[]);
    eventually("the upload", || hub.github.pending_faults() == 0);

    hub.ask(&["halt"]);
    assert_eq!(hub.github.writes(), []);

    hub.ask(&["halt", "--release"]);
    assert_eq!(task.advance("completed"), ["merge"]);
}

#[test]
fn content_for_another_server_is_refused_before_any_approval() {
    let (hub, elsewhere) = (hub_with_picture(), "https://lfs.example.invalid");
    let try_it = || hub.play(&script(vec![scripted_fix()]), &["do it"]);
    hub.commit(&[(".lfsconfig", &format!("[lfs]\nurl = {elsewhere}\n"))]);
    assert_has(&try_it().stops_as("blocked"), "`lfs.url` names a server of its own");

    hub.commit(&[(".lfsconfig", &format!("[lfs]\nurl = {}/info/lfs\n", hub.github.git_url(REPO)))]);
    try_it().advance("awaitingDeliveryApproval");
    hub.git(&["config", "remote.origin.lfspushurl", elsewhere]);
    assert_has(&try_it().stops_as("blocked"), "`remote.origin.lfspushurl` names");
}
