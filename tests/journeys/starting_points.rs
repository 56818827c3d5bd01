//! Tasks that start from another branch, or from the operator's uncommitted work.

use std::fs;

use patchwright_practice::agent::Step;

use crate::world::*;

fn start<'a>(world: &'a World, option: &[&str], shell: &str) -> Task<'a> {
    let name = format!("scripted{}", read(world.state.join("config.toml")).len());
    world.add_agent(&name, &script(vec![scripted_fix(), Step::Run(vec!["sh".into(), "-c".into(), shell.into()])]));
    world.start(&[&["--agent", &name], option].concat())
}

/// Staged, unstaged, both, untracked, deleted and ignored.
fn busy_world() -> World {
    let world = World::new();
    world.commit(&[("edited", "old\n"), ("twice", "old\n"), ("deleted", ""), ("unrelated", "old\n")]);
    for (name, content) in [("staged", "staged\n"), ("twice", "first\n")] {
        write(&world.repo.join(name), content);
        world.git(&["add", name]);
    }
    for (name, content) in [("edited", "new\n"), ("twice", "second\n"), ("new/a [b]", "untracked\n"), ("ignored", "")] {
        write(&world.repo.join(name), content);
    }
    fs::remove_file(world.repo.join("deleted")).unwrap();
    world
}

#[test]
fn a_named_base_is_started_from_and_merged_into() {
    let world = World::new();
    world.git(&["branch", "release"]);
    world.git(&["update-ref", "refs/remotes/origin/theirs", "HEAD"]);
    world.commit(&[("later", "")]);
    assert_has(&world.refusal(&["task", "new", "--base", "theirs", "x"]), "git branch theirs origin/theirs");
    assert_has(&world.refusal(&["task", "new", "--base", "release", "--from-working-tree", "x"]), "is not on release");

    start(&world, &["--base", "release"], "true").advance("completed");

    assert!(world.is_fixed("release") && !world.is_fixed("main"));
    assert_eq!(world.git(&["ls-tree", "release", "later"]), "");
}

#[test]
fn uncommitted_work_is_copied_without_a_trace_and_merges_back_into_the_checkout_that_has_it() {
    let world = busy_world();
    let state = || (fs::read(world.repo.join(".git/index")).unwrap(), world.git(&["count-objects"]), world.refs());
    let before = state();
    let task = start(&world, &["--from-working-tree"], "echo more >> edited; test ! -e ignored");
    assert_has(&task.sheet(), "your uncommitted work");
    assert_eq!(read(world.state.join("tasks").join(&task.id).join("read/my repo/new/a [b]")), "untracked\n");
    assert_eq!(state(), before);
    write(&world.repo.join("unrelated"), "later\n");

    task.advance("completed");

    assert_eq!(world.git(&["status", "--porcelain"]), "M unrelated");
    assert_eq!(["edited", "twice"].map(|name| read(world.repo.join(name))), ["new\nmore\n", "second\n"]);
    assert_eq!(
        world.git(&["diff", "--name-only", "main~", "main"]),
        "calc.sh\ndeleted\nedited\nnew/a [b]\nstaged\ntwice"
    );
    let mirror = fs::read_dir(world.state.join("mirrors")).unwrap().next().unwrap().unwrap().path();
    world.git(&["fetch", mirror.to_str().unwrap(), text(&task.show()["contract"]["workingTree"])]);
    assert_eq!(world.git(&["show", "FETCH_HEAD^2:twice"]), "first");
    assert_eq!(world.ask(&["gc"])[0]["removed"], true);
}

#[test]
fn an_edit_made_after_the_copy_blocks_the_merge_and_no_file_is_touched() {
    let world = busy_world();
    let task = start(&world, &["--from-working-tree"], "echo more >> edited");
    write(&world.repo.join("twice"), "third\n");
    let before = world.git(&["status", "--porcelain"]);

    assert_has(&task.stops_as("blocked"), "are in the way: twice\n");
    assert_eq!((world.git(&["status", "--porcelain"]), read(world.repo.join("edited"))), (before, "new\n".into()));

    let mirror = std::fs::read_dir(world.state.join("mirrors")).unwrap().next().unwrap().unwrap().path();
    let stored = world.git(&["-C", mirror.to_str().unwrap(), "cat-file", "--batch-all-objects", "--batch-check"]);
    assert!(!stored.contains(&world.git(&["hash-object", "twice"])), "agents can read the later edit");

    world.git(&["stash", "--quiet", "--", "twice"]);
    task.run("resume", &[]);
    task.advance("completed");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_operator_may_commit_the_same_work_meanwhile() {
    let world = busy_world();
    let task = start(&world, &["--from-working-tree"], "true");
    task.advance("awaitingMergeApproval");
    world.commit(&[]);

    task.advance("completed");

    assert!(world.is_fixed("main") && world.git(&["status", "--porcelain"]).is_empty());
}
