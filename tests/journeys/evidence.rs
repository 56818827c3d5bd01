//! Which checks run, and what their results are taken to mean.

use crate::world::*;

const READY: &str = "awaitingDeliveryApproval";
/// Reports as TAP does.
const SUITE: &str = "s=0; for t in tests/*.sh; do sh $t || { echo not ok - $t; s=1; }; done; exit $s\n";
const ADDS: &str = ". ./calc.sh; [ $(add 2 3) = 5 ]\n";

fn world_with(commands: &[String]) -> World {
    let world = World::new();
    world.commit(&[(".patchwright.toml", &commands.concat()), ("web/page", "1\n"), ("api/code", "1\n")]);
    world
}

fn world_with_suite(tests: &[(&str, &str)]) -> World {
    let world = World::new();
    world.commit(&[&[("test.sh", SUITE), ("tests/zero.sh", ". ./calc.sh; [ $(add 0 0) = 0 ]\n")], tests].concat());
    world
}

fn flat(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn a_failure_that_the_base_does_not_have_is_the_changes_and_goes_back_to_the_agent() {
    let world = World::new();
    let wrong = writing("calc.sh", &CALC.replace('-', "*"));
    let task = world.scripted(&repairing(vec![wrong], "broken by this change", vec![scripted_fix()]));
    task.advance(READY);

    assert_has(&flat(&task.log()), "broken by this change: it passes on the base");
    assert_eq!(task.show()["repairs"], 1);
}

#[test]
fn a_check_that_is_already_broken_costs_no_repair_and_is_delivered_knowingly() {
    let world = world_with_suite(&[("tests/old.sh", "false\n")]);
    let task = world.fixing();
    task.advance(READY);

    assert_eq!((task.evidence(), &task.show()["repairs"]), (vec!["tests failed".into()], &0.into()));
    assert_has(&flat(&task.sheet()), "\"tests\" failed; already broken");

    let second = world.scripted(&script(vec![writing("other", "1\n")]));
    second.advance(READY);
    let on_base = |task: &Task<'_>| task.evidence_of("tests")["trial"]["run"].clone();
    assert!(on_base(&task).is_object() && on_base(&task) == on_base(&second));

    task.advance("awaitingMergeApproval");
    assert_has(&flat(&task.sheet()), "already broken");
    task.advance("completed");
    assert!(world.is_fixed("main"));
}

#[test]
fn a_new_failure_does_not_hide_behind_an_old_one() {
    let world = world_with_suite(&[("tests/old.sh", "false\n")]);
    let task = world.scripted(&script(vec![writing("calc.sh", "add() { echo 7; }\n")]));

    assert_has(&task.stops_as("blocked"), "the base fails too, but not alike");
    assert_eq!(task.show()["repairs"], 1);

    task.run("resume", &[]);
    assert_has(&flat(&task.sheet()), "has new failures here");
}

#[test]
fn a_check_that_passes_when_it_is_run_again_is_flaky_and_not_passed() {
    let luck = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let asks = format!("perl -MIO::Socket -e 'exit readline IO::Socket::INET->new(q({}))'", luck.local_addr().unwrap());
    std::thread::spawn(move || {
        for (code, stream) in ["1", "0", "0"].into_iter().zip(luck.incoming()) {
            std::io::Write::write_all(&mut stream.unwrap(), code.as_bytes()).unwrap();
        }
    });
    let world = world_with(&[declare("check", "tests", &asks, "network = true")]);
    let task = world.fixing();
    task.advance(READY);

    assert_eq!((task.evidence(), &task.show()["repairs"]), (vec!["tests failed".into()], &0.into()));
    assert_has(&flat(&task.sheet()), "flaky: it passed when it was run again");
}

#[test]
fn a_check_that_lacks_its_after_is_neither_blamed_on_the_change_nor_reused() {
    let builds = "while [ ! -e tried ] && [ $((i += 1)) -lt 100 ]; do sleep 0.02; done; touch built";
    let world = world_with(&[
        declare("check", "build", builds, ""),
        declare("check", "tests", "[ -e built ] || ! touch tried", ""),
    ]);
    let task = world.fixing();
    task.advance(READY);
    assert_eq!(task.evidence_of("tests")["trial"]["shows"], "flaky");

    let second = world.fixing();
    second.advance(READY);
    assert_eq!(second.evidence_of("tests")["trial"]["shows"], "flaky");
}

#[test]
fn a_tool_that_a_script_misses_is_no_failure() {
    let world = world_with(&[declare("check", "tests", "no-such-runner tests", "")]);
    let task = world.fixing();

    assert_has(&task.stops_as("blocked"), "could not run: `no-such-runner` is not installed");
    assert_eq!(task.show()["repairs"], 0);
}

#[test]
fn a_new_test_that_fails_on_the_base_proves_the_fix_and_one_that_passes_there_proves_nothing() {
    let world = world_with_suite(&[]);
    let proven = world.scripted(&script(vec![scripted_fix(), writing("tests/adds.sh", ADDS)]));
    let idle =
        world.scripted(&script(vec![scripted_fix(), writing("tests/idle.sh", ". ./calc.sh; [ $(add 1 0) = 1 ]\n")]));
    proven.advance(READY);
    idle.advance(READY);

    let (proven_sheet, idle_sheet) = (flat(&proven.sheet()), flat(&idle.sheet()));
    assert_has(&proven_sheet, "the change's tests fail on the base's code and pass here");
    assert!(!proven_sheet.contains("prove nothing"), "{proven_sheet}");
    assert_has(&idle_sheet, "the change's tests prove nothing: they pass on the base's code too");
    assert_eq!(idle.evidence_of("tests")["trial"]["shows"], "provesNothing");
}

#[test]
fn a_failure_that_the_base_has_anyway_is_no_proof() {
    let world = world_with_suite(&[("tests/adds.sh", ADDS)]);
    let task = world.scripted(&script(vec![scripted_fix(), writing("tests/idle.sh", "true\n")]));
    task.advance(READY);

    assert_eq!(task.evidence_of("tests")["trial"]["shows"], "unclear");
}

#[test]
fn of_two_new_tests_the_one_that_proves_nothing_is_named() {
    let world = World::new();
    let runner = "for t in $(sed -n 's/^def \\(.*\\)(.*/\\1/p' test_calc.py); do [ $t != test_adds ] || sh adds.sh || { echo FAILED $t; exit 1; }; done";
    world.commit(&[("test.sh", runner), ("adds.sh", ADDS), ("test_calc.py", "def test_old():\n    pass\n")]);
    let more = "printf '\\ndef test_idle():\\n    1\\n\\ndef test_adds():\\n    2\\n' >> test_calc.py";
    let task = world.scripted(&script(vec![scripted_fix(), running(more)]));
    task.advance(READY);

    assert_has(
        &flat(&task.sheet()),
        "(test_adds) fail on the base's code and pass here; the others (test_idle) are not",
    );
}

#[test]
fn checks_run_side_by_side_in_their_own_directories_unless_one_comes_after_another() {
    let meets = |own: &str, other: &str| {
        format!("touch ../{own}; while [ ! -e ../{other} ]; do sleep 0.02; done; sleep 0.2; touch built")
    };
    let world = world_with(&[
        declare("check", "web", &meets("$OWN", "b"), "cwd = \"./web/\"\nenv.OWN = \"a\"\ntimeout = \"60s\""),
        declare("check", "api", &meets("b", "a"), "cwd = \"api\"\ntimeout = \"60s\""),
        declare("check", "both", "[ -e web/built ] && [ -e api/built ]", "after = [\"web\", \"api\"]"),
    ]);
    let task = world.fixing();
    assert_has(&flat(&task.sheet()), "in web; with OWN=a");
    task.advance(READY);

    let mut evidence = task.evidence();
    evidence.sort();
    assert_eq!(evidence, ["api passed", "both passed", "web passed"]);
}

fn monorepo() -> World {
    world_with(&[
        declare("check", "web", "! grep -q bad web/page", "paths = [\"web\"]"),
        declare("check", "api", "! grep -q bad api/code", "paths = [\"api/**\"]"),
    ])
}

#[test]
fn a_check_is_skipped_only_if_every_changed_file_belongs_to_others() {
    let world = monorepo();
    let task = world.scripted(&script(vec![writing("web/page", "2\n")]));
    task.advance(READY);
    assert_eq!(task.evidence(), ["api unaffected", "web passed"]);
    assert_has(&flat(&task.sheet()), "api was skipped");

    let shared = world.scripted(&script(vec![writing("web/page", "2\n"), scripted_fix()]));
    shared.advance(READY);
    assert_eq!(shared.evidence_of("api")["status"], "passed");
}

#[test]
fn a_repair_runs_what_it_affects_first_and_delivery_waits_for_the_rest() {
    let world = monorepo();
    let mut script = script(vec![writing("api/code", "2\n"), writing("web/page", "bad\n")]);
    script.turns.insert(
        0,
        (
            "did not pass".into(),
            vec![running("if grep -q again web/page; then echo 3; else echo bad again; fi > new; mv new web/page")],
        ),
    );
    let task = world.scripted(&script);
    task.advance(READY);

    let all = task.show()["evidence"].as_array().unwrap().clone();
    let of_api: Vec<_> = all.iter().filter(|item| item["name"] == "api").map(|item| text(&item["status"])).collect();
    assert_eq!(of_api, ["passed", "skipped", "passed"]);
    assert_eq!(task.evidence(), ["web passed", "api passed"]);
}

#[test]
fn a_pass_is_reused_for_the_same_tree_command_and_environment_and_for_no_other() {
    let world = World::new();
    let is_reused = |task: Task<'_>| {
        task.advance(READY);
        task.evidence_of("tests")["reused"] == true
    };
    assert!(!is_reused(world.fixing()) && is_reused(world.fixing()));
    assert!(!is_reused(world.scripted(&script(vec![scripted_fix(), writing("more", "")]))));

    write_program(&world.bin.join("sh"), "exec /bin/sh \"$@\"");
    assert!(!is_reused(world.fixing()));
    world.configure(&format!(
        "[repositories.\"{}\"]\ncheck = [{{ name = \"tests\", run = [\"sh\", \"test.sh\"], env.A = \"1\" }}]\n",
        world.repo.display()
    ));
    assert!(!is_reused(world.fixing()));
}

#[test]
fn formatters_shape_the_tasks_own_files_before_the_commit_and_no_others() {
    let tidy = "for f in web/page api/code; do tr a-z A-Z < $f > t; mv t $f; done; touch litter";
    let world = world_with(&[
        declare("check", "tests", "grep -q NEW web/page", ""),
        declare("format", "tidy", tidy, ""),
        declare("format", "broken", "false", ""),
    ]);
    world.commit(&[("api/code", "untidy\n")]);
    let task = world.scripted(&script(vec![writing("web/page", "new\n")]));
    task.advance(READY);
    assert_has(&flat(&task.sheet()), "the formatter \"broken\" failed");
    assert_eq!(read(task.worktree().join("web/page")), "NEW\n");
    task.advance("completed");

    assert_eq!(world.git(&["show", "--format=", "--name-only", "main"]), "web/page");
    assert_eq!(read(world.repo.join("web/page")), "NEW\n");
}

fn world_with_secret(settings: &str) -> World {
    let world =
        world_with(&[declare("check", "tests", "cat ignored.env; grep -q hunter2 ignored.env conf/ignored-key", "")]);
    write(&world.repo.join("ignored.env"), "\u{feff}PASSWORD_FOR_DB=\"hunter2-and-more\"\r\nSITE=hunter2-staging\r\n");
    write(&world.repo.join("conf/ignored-key"), "hunter2\n");
    world.configure(&format!(
        "[repositories.\"{}\"]\ncopy = [\"ignored.env\", \"conf\"]\n{settings}\n",
        world.repo.display()
    ));
    world
}

#[test]
fn copied_files_reach_the_checks_and_neither_the_agent_nor_the_log() {
    let world = world_with_secret("");
    let task = world
        .scripted(&script(vec![running("cat ignored.env ../../check/*/ignored.env > seen; true"), scripted_fix()]));
    assert_has(&flat(&task.sheet()), "ignored.env, conf for the checks only");
    task.advance(READY);

    assert_eq!(task.evidence(), ["tests passed"]);
    assert_eq!(read(task.worktree().join("seen")), "");
    assert!(task.log().contains("SITE=[redacted]") && !task.log().contains("hunter2-"), "{}", task.log());
}

#[test]
fn a_copied_file_is_never_committed_even_if_the_agent_may_read_it_and_stops_ignoring_it() {
    let world = world_with_secret("agent_reads_copies = true");
    let task = world.scripted(&script(vec![running("wc -l < ignored.env > lines; echo '!ignored*' > .gitignore")]));
    task.advance("awaitingMergeApproval");

    assert_eq!(world.git(&["show", "--format=", "--name-only", &task.branch()]), ".gitignore\nlines");
    assert_eq!(world.git(&["show", &format!("{}:lines", task.branch())]), "2");
}

#[test]
fn a_copy_follows_no_link_that_the_agent_commits_and_a_missing_one_is_named() {
    let world = world_with_secret("");
    let elsewhere = world.root.join("elsewhere");
    std::fs::create_dir(&elsewhere).unwrap();
    let task = world.scripted(&script(vec![running(&format!("ln -s {} conf", elsewhere.display()))]));
    assert_has(&task.stops_as("blocked"), "cannot copy conf/ignored-key into the checkout");
    assert!(!elsewhere.join("ignored-key").exists());

    std::fs::remove_file(world.repo.join("ignored.env")).unwrap();
    assert_has(&world.fixing().stops_as("blocked"), "ignored.env: No such file");
}

#[test]
fn uncommitted_work_is_not_copied_while_it_would_hand_over_a_file_for_the_checks() {
    let world = world_with_secret("");
    write(&world.repo.join("conf/password"), "hunter2\n");

    assert_has(&world.refusal(&["task", "new", "--from-working-tree", "go on"]), "git does not ignore: conf/password");
}

#[test]
fn a_checks_directory_that_the_change_removes_is_repaired_and_one_that_never_was_could_not_run() {
    let world = world_with(&[declare("check", "tests", "true", "cwd = \"web\"")]);
    let task =
        world.scripted(&repairing(vec![running("mv web site")], "no directory web", vec![running("cp -R site web")]));
    task.advance(READY);
    assert_eq!(task.show()["repairs"], 1);

    world.commit(&[(".patchwright.toml", &declare("check", "tests", "true", "cwd = \"wbe\""))]);
    assert_has(&world.fixing().stops_as("blocked"), "could not run: there is no directory wbe");
}
