//! What goes into a commit, whose it is, and the kinds of repository that it can be made in.

use patchwright_practice::agent::Step;

use crate::world::*;

fn run(script: &str) -> Step {
    Step::Run(vec!["sh".into(), "-c".into(), script.into()])
}

#[test]
fn a_commit_has_the_operators_identity_and_the_repositorys_convention() {
    let world = World::new();
    for subject in ["feat: add a thing", "fix(calc): mend a thing"] {
        world.git(&["commit", "--allow-empty", "-qm", subject]);
    }
    write(&world.home.join("work"), "[user]\nemail = work@example.invalid\n[format]\nsignOff = yes\n");
    world.git(&["config", "--global", "includeIf.gitdir:my repo/.path", "~/work"]);
    let task = world.fixing();
    task.advance("completed");

    let operator = "Operator <work@example.invalid>";
    let expected = format!(
        "{operator}\n{operator}\nfeat: make add() add\n\nIt subtracts.\n\nPatchwright-Task: {}\nSigned-off-by: {operator}",
        task.id
    );
    assert_eq!(world.git(&["log", "-1", "--format=%an <%ae>%n%cn <%ce>%n%B"]), expected);
}

#[test]
fn a_locked_signer_blocks_visibly_and_the_agent_is_not_run_again() {
    let world = World::new();
    let key = world.home.join("key");
    let keygen = |arguments: &[&str]| {
        assert!(world.command("ssh-keygen").arg("-qf").arg(&key).args(arguments).output().unwrap().status.success())
    };
    keygen(&["-t", "ed25519", "-N", "locked"]);
    write(&world.home.join("signers"), &format!("operator@example.invalid {}", read(key.with_extension("pub"))));
    for (name, value) in [
        ("commit.gpgSign", "true"),
        ("gpg.format", "ssh"),
        ("user.signingKey", "~/key"),
        ("gpg.ssh.allowedSignersFile", "~/signers"),
    ] {
        world.git(&["config", name, value]);
    }
    let task = world.fixing();
    assert_has(&task.stops_as("blocked"), "the commit could not be signed");

    keygen(&["-p", "-P", "locked", "-N", ""]);
    task.run("resume", &[]);
    assert_has(&task.sheet(), ", signed");
    task.advance("completed");

    world.git(&["verify-commit", "main"]);
    assert_eq!(task.count_events("turnEnded"), 1);
}

#[test]
fn no_hook_runs() {
    let world = World::new();
    let ran = world.root.join("hook-ran");
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    world.commit(&[("other", "so that a merge commit is made")]);
    for hook in
        ["pre-commit", "commit-msg", "post-checkout", "post-merge", "reference-transaction", "post-index-change"]
    {
        write_program(&world.repo.join(".git/hooks").join(hook), &format!("echo {hook} >> '{}'", ran.display()));
    }
    task.advance("completed");
    world.scripted(&script(vec![run("echo 2 > second")])).advance("completed");

    assert_eq!(read(ran), "");
}

#[test]
fn ignores_line_ends_filters_and_tags_are_the_operators() {
    let world = World::new();
    write(&world.home.join(".config/git/ignore"), "*.global");
    write(&world.repo.join(".git/info/exclude"), "*.local");
    world.git(&["config", "filter.case.clean", "tr a-z A-Z"]);
    world.git(&["config", "filter.case.smudge", "tr A-Z a-z"]);
    world.commit(&[
        (".gitattributes", "*.loud filter=case\n*.bat text eol=crlf\n"),
        ("a.loud", "old\n"),
        ("a.bat", "old\r\n"),
    ]);
    world.git(&["tag", "-am", "first", "v1.0"]);
    let work = "touch a.global a.local; grep -q old a.loud && echo new > a.loud; printf 'new\\r\\n' >> a.bat; git describe > version";
    let task = world.scripted(&script(vec![run(work)]));
    task.advance("completed");

    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "a.bat\na.loud\nversion");
    assert_eq!(
        ["a.bat", "a.loud", "version"].map(|name| world.git(&["show", &format!("main:{name}")])),
        ["old\nnew", "NEW", "v1.0"]
    );
}

#[test]
fn renames_modes_links_binaries_and_odd_names_are_shown_and_kept() {
    let world = World::new();
    let work = r#"mv .gitignore moved; chmod +x calc.sh; ln -s /etc/passwd link; printf 'a\0b' > blob; echo x > "$(printf 'a\nb\033[2J')""#;
    let task = world.scripted(&script(vec![run(work)]));
    task.advance("awaitingDeliveryApproval");

    let sheet = task.sheet();
    for words in [".gitignore → moved", "now executable", "symbolic link", "binary (", "a^Jb^[[2J"] {
        assert_has(&sheet, words);
    }
    task.advance("completed");
    assert!(world.repo.join("link").is_symlink() && world.repo.join("a\nb\x1b[2J").exists());
}

#[test]
fn an_undeclared_nested_repository_blocks_the_commit() {
    for nest in [
        "git init -q vendor",
        "git init -q vendor && git -C vendor -c user.name=a -c user.email=a@b commit -q --allow-empty -m x",
    ] {
        let world = World::new();
        let task = world.scripted(&script(vec![scripted_fix(), run(&format!("{nest} && echo kept > vendor/file"))]));
        assert_has(&task.stops_as("blocked"), "does not declare as a submodule: vendor");

        std::fs::remove_dir_all(task.worktree().join("vendor/.git")).unwrap();
        task.run("resume", &[]);
        task.advance("completed");
        assert_eq!(world.git(&["show", "main:vendor/file"]), "kept");
    }
}

#[test]
fn a_filter_planted_in_a_submodule_or_behind_the_git_file_cannot_write_outside() {
    let world = World::new();
    let (head, outside) = (world.git(&["rev-parse", "HEAD"]), world.root.join("outside"));
    world.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{head},sub")]);
    world.git(&["commit", "-qm", "Add a submodule"]);
    let task = world.scripted(&script(vec![scripted_fix(), Step::Stall]));
    task.approve(&[]);
    eventually("the edit", || read(task.worktree().join("calc.sh")).contains('+'));
    task.run("pause", &[]);
    task.wait();

    // Planted from here, as if the agent's sandbox had let it through.
    let plant = format!(
        "git init -q sub && cd sub && git fetch -q '{repo}' && git checkout -q {head} && echo '* filter=x' > .git/info/attributes &&
         git config filter.x.clean 'touch {outside}; cat' && git config core.fsmonitor 'touch {outside}' && touch -t 200001010000 calc.sh &&
         echo 'gitdir: sub/.git' > ../.git",
        repo = world.repo.display(),
        outside = outside.display()
    );
    assert!(world.command("sh").args(["-c", &plant]).current_dir(task.worktree()).status().unwrap().success());
    let agent = task.show()["contract"]["agent"]["command"][2].clone();
    script(vec![]).save(text(&agent).as_ref()).unwrap();
    task.run("resume", &[]);
    task.advance("completed");
    world.ask(&["gc"]);

    assert!(world.is_fixed("main") && !outside.exists());
}

#[test]
fn sha256_and_shallow_repositories_and_linked_worktrees_work() {
    let world = World::with_repository(&["--initial-branch=main", "--object-format=sha256"]);
    let task = world.fixing();
    task.advance("awaitingMergeApproval");
    world.commit(&[("other", "")]);
    task.advance("completed");
    assert!(world.is_fixed("main"));

    for make in [&["clone", "-q", "--depth=1", "--no-local", "."][..], &["worktree", "add", "-qb", "side"]] {
        let mut world = World::new();
        world.commit(&[("second", "")]);
        world.git(&[make, &["../copy"]].concat());
        world.repo = world.root.join("copy");
        world.fixing().advance("completed");
        assert!(world.is_fixed("HEAD") && world.git(&["status", "--porcelain"]).is_empty());
        world.git(&["fsck"]);
    }
}

#[test]
fn a_detached_head_starts_from_the_default_branch_and_any_title_gives_a_branch() {
    let world = World::with_repository(&["--initial-branch=main"]);
    world.git(&["branch", "patchwright"]);
    world.git(&["checkout", "-q", "--detach"]);
    world.add_agent("scripted", &script(vec![scripted_fix()]));
    let tasks = [(); 2].map(|()| world.ask(&["task", "new", "--agent", "scripted", "--", "--force .. @{修正}.lock"]));
    let tasks = tasks.map(|task| Task { world: &world, id: text(&task["id"]).into() });

    for task in &tasks {
        task.advance("awaitingMergeApproval");
        assert_eq!(task.branch(), format!("patchwright-force-xiu-zheng-lock-{}", task.id));
    }
    tasks[0].advance("completed");
    assert!(world.is_fixed("main") && !world.is_fixed("HEAD"));
}

#[test]
fn the_task_starts_from_the_approved_base_even_if_the_branch_moves_first() {
    let world = World::new();
    let (task, base) = (world.fixing(), world.git(&["rev-parse", "main"]));
    task.wait();
    world.commit(&[("later", "")]);
    task.advance("awaitingDeliveryApproval");

    assert_eq!(task.show()["base"], base);
    assert!(!task.worktree().join("later").exists());
}
