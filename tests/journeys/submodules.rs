//! Submodules, in the agent's and the checks' checkouts.

use patchwright_practice::agent::{Script, Step};

use crate::world::*;

fn running(shell: &str) -> Script {
    script(vec![scripted_fix(), Step::Run(vec!["sh".into(), "-c".into(), shell.into()])])
}

fn shell_in(world: &World, commands: &str) {
    let ran = world.command("sh").args(["-ec", commands]).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
}

/// `vendor/lib` holds `deep`, which has a file in Git LFS. Both come from repositories beside this one.
fn world_with_submodules() -> World {
    let world = World::new();
    shell_in(
        &world,
        "git lfs install --skip-repo; add='git -c protocol.file.allow=always submodule -q'
         git init -q ../deep; git init -q ../lib
         (cd ../deep; echo 'big filter=lfs' > .gitattributes; echo deep > big; git add .; git commit -qm deep)
         (cd ../lib; echo one > file; $add add ../deep deep; git add .; git commit -qm lib)
         $add add ../lib vendor/lib; $add update --init --recursive",
    );
    world.commit(&[("test.sh", "test -f vendor/lib/file && grep -qx deep vendor/lib/deep/big")]);
    world
}

#[test]
fn nested_submodules_come_from_the_clone_and_are_no_unsaved_work() {
    let world = world_with_submodules();
    ["lib", "deep"].iter().for_each(|name| std::fs::remove_dir_all(world.root.join(name)).unwrap());
    let setup = "[[setup]]\nrun = [\"touch\", \"vendor/lib/built\"]\n";
    world.commit(&[(".patchwright.toml", &format!("{setup}{CHECK}"))]);
    let task =
        world.scripted(&running("cat vendor/lib/deep/big > seen; git -C vendor/lib/deep log --format=%s >> seen"));

    task.advance("completed");

    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "calc.sh\nseen");
    assert_eq!(read(world.repo.join("seen")), "deep\ndeep\n");
    write(&task.worktree().join("vendor/lib/deep/mine"), "");
    assert_has(text(&world.ask(&["gc"])[0]["reason"]), "vendor/lib/deep/mine");
    std::fs::remove_file(task.worktree().join("vendor/lib/deep/mine")).unwrap();
    assert_eq!(world.ask(&["gc"])[0]["removed"], true);
}

#[test]
fn a_copy_of_the_bases_build_gets_the_submodules_of_its_own_commit() {
    let world = world_with_submodules();
    let setup = "[[setup]]\nrun = [\"cp\", \"vendor/lib/file\", \"ignored\"]\n";
    world.commit(&[(".patchwright.toml", &format!("{setup}{CHECK}"))]);
    world.fixing().advance("completed");
    eventually("the base's build", || world.ask(&["engine", "status"])["warming"] == 0);
    shell_in(&world, "cd vendor/lib; echo two > file; git commit -qam two");
    world.commit(&[("test.sh", "grep -q two ignored && grep -qx deep vendor/lib/deep/big")]);

    let task = world.scripted(&running("cat ignored vendor/lib/deep/big > seen"));
    task.advance("completed");

    assert_eq!(read(world.repo.join("seen")), "two\ndeep\n");
    assert_has(&task.evidence().join(", "), "tests passed");
}

#[test]
fn an_edit_in_a_submodule_blocks_until_it_is_undone() {
    let world = world_with_submodules();
    let task = world.scripted(&running("echo two > vendor/lib/file"));
    assert_has(&task.stops_as("blocked"), "submodule vendor/lib, and a commit cannot hold them: vendor/lib/file");

    write(&task.worktree().join("vendor/lib/file"), "one\n");
    task.run("resume", &[]);
    task.advance("completed");
}

#[test]
fn a_base_that_moves_or_drops_a_submodule_is_followed() {
    let bump = "cd vendor/lib; echo two > file; git rm -q deep; git commit -qam two";
    let flatten = "git rm -q vendor/lib; mkdir -p vendor/lib; echo two > vendor/lib/file";
    for change in [bump, flatten] {
        let world = world_with_submodules();
        let mut agent = running("true");
        agent.turns.insert(0, ("has moved".into(), vec![scripted_fix()]));
        let task = world.scripted(&agent);
        task.advance("awaitingMergeApproval");
        shell_in(&world, change);
        world.commit(&[("calc.sh", &CALC.replace('-', "*")), ("test.sh", "grep -q two vendor/lib/file")]);
        let base = world.git(&["rev-parse", "main"]);

        task.advance("completed");

        let lib = task.worktree().join("vendor/lib");
        assert_eq!((read(lib.join("file")).as_str(), lib.join("deep").exists()), ("two\n", false), "{change}");
        assert_eq!(world.git(&["diff", "--name-only", &base, "main"]), "calc.sh");
    }
}

#[test]
fn an_address_on_this_machine_is_not_followed_unless_the_operator_allows_it() {
    let world = world_with_submodules();
    shell_in(&world, "git submodule -q deinit --all; rm -rf .git/modules");
    let task = world.fixing();
    let why = task.stops_as("blocked");
    assert!(why.contains("transport 'file' not allowed") && why.contains("submodule.vendor/lib.update none"), "{why}");

    world.git(&["config", "protocol.file.allow", "always"]);
    task.run("resume", &[]);
    task.advance("completed");
}

#[test]
fn a_submodule_that_the_operator_leaves_out_stays_empty() {
    let world = world_with_submodules();
    world.git(&["config", "submodule.vendor/lib.update", "none"]);
    world.commit(&[("test.sh", "test ! -e vendor/lib/file")]);

    world.fixing().advance("completed");
}
