//! Repositories that hold several projects.

use crate::world::*;

const PASSING: &str = "test:\n\ttest -f Makefile\n";

#[test]
fn a_task_made_in_a_folder_takes_the_nearest_settings_and_the_agent_is_told() {
    let world = World::new();
    let settings = "\u{feff}[[check]]\r\nname = \"api\"\r\nrun = [\"test\", \"-f\", \"here\"]\r\ncwd = \"e2e\"\r\n";
    world.commit(&[("my api/.patchwright.toml", settings), ("my api/e2e/here", ""), ("my api/src/a", "")]);
    world.agent_will([shell("touch 'my api/src/b'"), done()]);
    let task = world.start(&["--repo", "my api/src"]);
    assert_has(&task.sheet(), "my api/.patchwright.toml");

    task.advance("awaitingDeliveryApproval");

    assert_eq!(task.evidence(), ["api passed"]);
    assert_has(&task.log(), "In the folder `my api/src`");
}

#[test]
fn a_mistake_in_a_folders_settings_names_that_file() {
    let world = World::new();
    world.commit(&[("api/.patchwright.toml", "[[check]]\nrun = \"a && b\"")]);

    assert_has(&world.start(&["--repo", "api"]).stops_as("blocked"), "api/.patchwright.toml, line 2");
}

#[test]
fn without_a_project_at_the_top_those_below_it_are_checked_each_in_its_folder() {
    let mut world = World::new();
    world.git(&["rm", "-q", ".patchwright.toml"]);
    world.commit(&[("a/Makefile", PASSING), ("a/setup.py", ""), ("b/c/Makefile", PASSING), ("b/c/setup.py", "")]);
    let both =
        || script(vec![patchwright_practice::agent::Step::Run(["touch", "a/x", "b/c/x"].map(String::from).into())]);
    let evidence = |world: &World| {
        let task = world.scripted(&both());
        task.advance("awaitingDeliveryApproval");
        let mut evidence = task.evidence();
        evidence.sort();
        evidence
    };
    assert_eq!(evidence(&world), ["make test in a passed", "make test in b/c passed"]);

    world.repo = world.repo.join("b/c");
    assert_eq!(evidence(&world), ["make test in b/c passed"]);
}
