//! Settings, repositories and operators that are ordinary but awkward.

use patchwright_practice::agent::Step;

use crate::world::*;

fn running<'a>(world: &'a World, shell: &str) -> Task<'a> {
    world.scripted(&script(vec![Step::Run(vec!["sh".into(), "-c".into(), shell.into()])]))
}

#[test]
fn a_filter_that_the_agent_has_rewritten_runs_only_in_the_sandbox() {
    let world = World::new();
    let outside = world.home.join("outside");
    world.commit(&[("a.sh", "cat"), (".gitattributes", "z.txt filter=f\n"), ("z.txt", "old")]);
    world.git(&["config", "filter.f.smudge", "sh a.sh"]);
    let task =
        running(&world, &format!("echo 'touch {} ran 2>/dev/null; cat' > a.sh; echo new > z.txt", outside.display()));

    task.advance("awaitingDeliveryApproval");

    assert!(world.state.join("tasks").join(&task.id).join("read/my repo/ran").exists() && !outside.exists());
}

#[test]
fn a_filter_that_fails_in_the_sandbox_blocks_and_is_not_skipped() {
    let world = World::new();
    write_program(&world.home.join("filters/strip"), "sed 's/=.*/=/'");
    world.git(&["config", "filter.f.clean", &format!("{}/filters/strip", world.home.display())]);
    world.commit(&[(".gitattributes", "*.cfg filter=f\n")]);
    let task = running(&world, "echo KEY=private > a.cfg");
    assert_has(&task.stops_as("blocked"), "one of your git filters fails in the sandbox");

    world.configure("[sandbox]\nreadable = [\"~/filters\"]\n");
    task.run("resume", &[]);
    task.advance("completed");
    assert_eq!(world.git(&["show", "main:a.cfg"]), "KEY=");
}

#[test]
fn a_filter_that_fails_on_checkout_stops_the_preparation_before_the_agent_starts() {
    let world = World::new();
    world.commit(&[(".gitattributes", "*.enc filter=f\n"), ("a.enc", "sealed")]);
    world.git(&["config", "filter.f.smudge", "echo no key >&2; false"]);
    world.git(&["config", "filter.f.clean", "cat"]);
    world.add_agent("scripted", &script(vec![scripted_fix()]));
    let task = world.start(&["--no-plan", "--agent", "scripted"]);
    for required in ["false", "true"] {
        world.git(&["config", "filter.f.required", required]);
        let why = task.stops_as("blocked");
        assert!(why.contains("one of your git filters fails") && why.contains("no key"), "{why}");
        assert_eq!((task.count_events("turnEnded"), task.show()["worktree"].is_null()), (0, true));
        world.git(&["config", "filter.f.smudge", if required == "true" { "cat" } else { "echo no key >&2; false" }]);
        task.run("resume", &[]);
    }
    task.advance("completed");
}

#[test]
fn a_partial_clone_gets_from_its_remote_what_it_never_fetched() {
    let mut world = World::new();
    world.commit(&[("far/file", "first"), ("test.sh", "test -f far/file")]);
    world.git(&["config", "uploadpack.allowFilter", "true"]);
    world.git(&["clone", "-q", "--filter=blob:none", "--sparse", "--no-local", ".", "../partial"]);
    let (origin, partial) = (world.repo.clone(), world.root.join("partial"));
    world.repo = partial.clone();
    world.commit(&[("unpushed", "")]);
    let id = world.fixing().id;
    Task { world: &world, id: id.clone() }.advance("awaitingMergeApproval");
    world.repo = origin;
    ["second", "third"].iter().for_each(|content| world.commit(&[("far/file", content)]));
    world.repo = partial;
    world.git(&["pull", "-q", "--no-rebase", "--no-edit"]);

    Task { world: &world, id }.advance("completed");
    assert!(world.is_fixed("main") && !world.repo.join("far").exists());
}

#[test]
fn a_rule_for_a_directory_holds_through_a_link_and_in_a_linked_worktree() {
    let mut world = World::new();
    std::os::unix::fs::symlink(&world.repo, world.home.join("work")).unwrap();
    world.set(
        "policy.toml",
        "[[rule]]\nname = \"no\"\ncapabilities = [\"provider\"]\nrepositories = [\"~/work\"]\ndecision = \"deny\"",
    );
    world.git(&["worktree", "add", "-q", "../hotfix"]);
    for place in ["my repo", "hotfix"] {
        world.repo = world.root.join(place);
        assert_has(&world.start(&[]).stops_as("blocked"), "policy denies `provider`");
    }
    assert!(world.model.script().requests.is_empty());
}

#[test]
fn commits_that_the_operator_took_off_the_base_do_not_come_back() {
    for (state, amends) in
        [("awaitingPreparationApproval", true), ("awaitingMergeApproval", true), ("awaitingMergeApproval", false)]
    {
        let world = World::new();
        world.commit(&[("credentials", "oops"), ("kept", "")]);
        let task = world.fixing();
        task.advance(state);
        if amends {
            world.git(&["rm", "-q", "credentials"]);
            world.git(&["commit", "-q", "--amend", "--no-edit"]);
        } else {
            world.git(&["reset", "--hard", "HEAD~"]);
        }
        task.advance("completed");

        assert!(world.is_fixed("main"));
        assert_eq!(
            world.git(&["log", "--all", "--full-history", "--oneline", "--", "credentials"]),
            "",
            "{state} {amends}"
        );
    }
}

#[test]
fn merge_settings_cannot_change_what_lands() {
    let world = World::new();
    for (key, value) in [("pull.twohead", "ours"), ("merge.ff", "false"), ("branch.main.mergeOptions", "--squash")] {
        world.git(&["config", key, value]);
    }
    let task = world.fixing();
    task.advance("completed");

    assert_eq!(world.git(&["rev-parse", "main"]), task.show()["head"]);
}

#[test]
fn work_that_a_commit_cannot_hold_is_named_and_kept() {
    let world = World::new();
    world.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},lib", world.git(&["rev-parse", "HEAD"]))]);
    world.git(&["commit", "-qm", "Add a submodule"]);
    assert_has(&running(&world, "echo x > lib/x").stops_as("blocked"), "files in the submodule lib");

    let both = running(&world, "echo x > ignored-too; echo x > new");
    both.advance("awaitingDeliveryApproval");
    assert_has(&both.sheet(), "not included, since git ignores them: ignored-too");

    let only = running(&world, "echo x > ignored-only");
    only.advance("completed");
    assert_has(text(&only.show()["reason"]), "git ignores what the agent made");
    world.ask(&["gc"]);
    assert!(only.worktree().join("ignored-only").exists());
}

#[test]
fn what_setup_rewrote_stays_out_and_what_the_agent_put_beside_its_files_goes_in() {
    let world = World::new();
    let setup = "[[setup]]\nrun = [\"sh\", \"-c\", \"mkdir -p gen; touch gen/stamp; echo new > lock\"]\n";
    world.commit(&[(".patchwright.toml", &format!("{setup}{CHECK}")), ("lock", "old")]);
    let task = running(&world, "touch gen/mine");
    task.advance("completed");

    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "gen/mine");
    assert_eq!(world.ask(&["gc"])[0]["removed"], true);
}

#[test]
fn a_partial_clone_works() {
    let mut world = World::new();
    world.commit(&[("file", "first")]);
    world.commit(&[("file", "second")]);
    world.git(&["config", "uploadpack.allowFilter", "true"]);
    world.git(&["clone", "-q", "--filter=blob:none", "--no-local", ".", "../partial"]);
    world.repo = world.root.join("partial");
    let task = world.fixing();
    task.advance("awaitingMergeApproval");
    world.commit(&[("other", "")]);

    task.advance("completed");
    assert!(world.is_fixed("main"));
}

#[test]
fn a_worktree_that_was_deleted_is_made_again_from_the_last_commit() {
    let world = World::new();
    let task = world.task([fix(), done(), shell("touch more")]);
    task.advance("awaitingDeliveryApproval");
    std::fs::remove_dir_all(task.worktree()).and_then(|()| std::fs::create_dir(task.worktree())).unwrap();

    task.run("steer", &["go on"]);

    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "calc.sh\nmore");
}

#[test]
fn a_tool_that_is_only_linked_into_the_home_works_from_a_script() {
    let mut world = World::new();
    write_program(&world.home.join(".local/share/pipx/tool/bin/tool"), "true");
    std::fs::create_dir(world.home.join(".local/bin")).unwrap();
    std::os::unix::fs::symlink("../share/pipx/tool/bin/tool", world.home.join(".local/bin/tool")).unwrap();
    world.environment.insert("PATH", format!("{}/.local/bin:{}", world.home.display(), world.environment["PATH"]));
    world.commit(&[("test.sh", "tool")]);

    world.fixing().advance("awaitingDeliveryApproval");
}

#[test]
fn an_identity_from_the_environment_is_the_tasks_and_not_the_engines() {
    let mut world = World::new();
    world.environment.insert("GIT_AUTHOR_EMAIL", "other@example.invalid".into());
    world.fixing().advance("completed");
    world.environment.remove("GIT_AUTHOR_EMAIL");
    running(&world, "touch second").advance("completed");

    assert_eq!(world.git(&["log", "-2", "--format=%ae"]), "operator@example.invalid\nother@example.invalid");
}

#[test]
fn a_commit_stores_only_what_changed_and_sees_an_edit_of_the_same_size_at_once() {
    let world = World::new();
    (0..100).for_each(|n| write(&world.repo.join(format!("{n}.txt")), &format!("{n}\n")));
    world.commit(&[]);
    let task = running(&world, "echo x > 7.txt");
    task.advance("awaitingDeliveryApproval");

    let stored = world.git(&["-C", task.worktree().to_str().unwrap(), "count-objects"]);
    assert!(stored.split(' ').next().unwrap().parse::<u32>().unwrap() < 5, "{stored}");
    assert_has(&world.screen(&["task", "diff", &task.id]), "-7\n+x");
}
