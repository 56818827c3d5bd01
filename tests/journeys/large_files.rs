//! Git LFS in a repository that is only local, made and read back with the real `git lfs`.

use patchwright_practice::agent::Step;

use crate::world::*;

fn world_with_pictures() -> World {
    let world = World::new();
    world.git(&["lfs", "install", "--skip-repo"]);
    world.commit(&[
        ("art/.gitattributes", "*.psd filter=lfs -text\r\n"),
        ("art/a.psd", "many pixels"),
        ("art/b.psd", "other pixels"),
        ("test.sh", "grep -q pixels art/a.psd && grep -q pixels art/b.psd"),
    ]);
    world
}

fn running(shell: &str) -> patchwright_practice::agent::Script {
    script(vec![Step::Run(vec!["sh".into(), "-c".into(), shell.into()])])
}

#[test]
fn checkouts_have_the_content_and_a_change_is_delivered_as_a_pointer_with_its_content() {
    let world = world_with_pictures();
    let task =
        world.scripted(&running("test -z \"$(git status --porcelain)\" && echo ' more' >> art/a.psd; touch art/b.psd"));
    task.advance("awaitingMergeApproval");
    world.commit(&[("other", "")]);

    task.advance("completed");

    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "art/a.psd");
    assert_has(&world.git(&["show", "main:art/a.psd"]), "size 17");
    assert_eq!(read(world.repo.join("art/a.psd")), "many pixels more\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(world.ask(&["gc"])[0]["removed"], true);
}

#[test]
fn an_uncommitted_picture_goes_along() {
    let world = world_with_pictures();
    write(&world.repo.join("art/a.psd"), "fresh pixels");
    world.add_agent("scripted", &running("cp art/a.psd art/c.psd"));

    world.start(&["--agent", "scripted", "--from-working-tree"]).advance("completed");

    assert_eq!(read(world.repo.join("art/c.psd")), "fresh pixels");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_has(&world.git(&["lfs", "fsck"]), "OK");
}

#[test]
fn content_that_is_nowhere_blocks_until_it_is_left_out() {
    let world = world_with_pictures();
    world.commit(&[("test.sh", "grep -q sha256 art/a.psd")]);
    std::fs::remove_dir_all(world.repo.join(".git/lfs/objects")).unwrap();
    ["art/a.psd", "art/b.psd"].iter().for_each(|path| std::fs::remove_file(world.repo.join(path)).unwrap());
    let task = world.fixing();
    assert_has(&task.stops_as("blocked"), "cannot get the Git LFS content of art/a.psd");

    world.git(&["config", "lfs.fetchexclude", "*.psd"]);
    task.run("resume", &[]);
    task.advance("awaitingDeliveryApproval");
}
