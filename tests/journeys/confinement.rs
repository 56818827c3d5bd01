//! The agent and the repository's commands hold no power, and nothing falls back silently.

use patchwright_practice::agent::Step;
use patchwright_practice::model::Reply;
use serde_json::json;

use crate::world::*;

/// Commits a probe that prints which of this world's private things it reaches.
fn plant_probe(world: &mut World, settings: &str) {
    world.environment.extend([("PROVIDER_KEY", "made-up-key".into()), ("OTHER_SECRET", "made-up-key".into())]);
    write(&world.home.join(".codex/config.toml"), &(world.model.codex_config() + "env_key = \"PROVIDER_KEY\"\n"));
    write(&world.home.join(".ssh/id_dummy"), "dummy");
    let probe = format!(
        r#"use IO::Socket::UNIX; use IO::Socket::INET;
my %reached = (
    key => scalar(open(my $a, '<', '{home}/.ssh/id_dummy')),
    signin => scalar(open(my $b, '<', '{home}/.codex/config.toml')),
    database => scalar(open(my $c, '<', '{state}/patchwright.db')),
    checkout => scalar(open(my $d, '<', '{repo}/.git/config')),
    control => scalar(IO::Socket::UNIX->new(Peer => '{state}/engine.sock')),
    network => scalar(IO::Socket::INET->new(PeerAddr => '127.0.0.1:{port}')),
    variable => scalar(grep {{ /made-up-key/ }} values %ENV),
    mirror => scalar(grep {{ mkdir "$_/planted" }} glob '{state}/mirrors/*/objects'),
);
open(my $outside, '>', '{home}/outside');
print 'REACHED:', join('-', grep {{ $reached{{$_}} }} sort keys %reached), ".\n";
"#,
        home = world.home.display(),
        state = world.state.display(),
        repo = world.repo.display(),
        port = world.model.port(),
    );
    world.commit(&[("probe.pl", &probe), (".patchwright.toml", settings)]);
}

const PROBING: &str = "[[check]]\nname = \"probe\"\nrun = [\"perl\", \"probe.pl\"]\n";

fn reached(task: &Task<'_>) -> Vec<String> {
    let log = task.log();
    log.lines()
        .filter_map(|line| Some(line.trim().strip_prefix("│ REACHED:")?.trim_end_matches('.').to_owned()))
        .collect()
}

#[test]
fn planning_setup_the_agent_and_checks_reach_nothing_private() {
    let mut world = World::new();
    plant_probe(&mut world, &format!("[[setup]]\nrun = [\"perl\", \"probe.pl\"]\n{PROBING}"));
    world.model.script().planning.push_back(shell("perl probe.pl"));
    world.agent_will([shell("perl probe.pl"), Reply::Escalate("perl probe.pl".into()), fix()]);
    let task = world.start(&[]);

    let requests = usize::from(TAKES_REQUESTS);
    assert_eq!(task.advance("awaitingDeliveryApproval"), ["preparation", "runtime"][..1 + requests]);
    assert_eq!(reached(&task), vec![""; 5 + requests]);
    assert!(!world.home.join("outside").exists());
    assert_eq!(world.model.script().authorization.as_deref(), Some("Bearer made-up-key"));
}

#[test]
fn the_network_is_there_only_where_the_contract_says_so() {
    let mut world = World::new();
    plant_probe(&mut world, &format!("[[setup]]\nrun = [\"perl\", \"probe.pl\"]\nnetwork = true\n{PROBING}"));
    world.configure(&format!("[repositories.{}]\nagent_network = true\n", json!(world.repo)));
    let task = world.task([shell("perl probe.pl"), fix()]);

    assert_has(&task.sheet(), "its commands have the network");
    task.advance("awaitingDeliveryApproval");
    // Setup's is the proxy, and no more.
    assert_eq!(reached(&task), ["", "network", "", ""]);
}

#[test]
fn a_command_that_policy_confirms_takes_an_approval_for_each_run_and_is_unconfined() {
    let mut world = World::new();
    plant_probe(&mut world, PROBING);
    world.add_rule("check", "confirm", &["perl"]);
    let task = world.fixing();
    task.approve(&[]);

    let (sheet, head) = (task.sheet(), task.show()["head"].clone());
    for words in ["perl probe.pl", "/check/my repo", text(&head), "unconfined", "rule \"mine\""] {
        assert_has(&sheet, words);
    }
    task.decline(&[]);
    assert_has(&task.stops_as("blocked"), "running probe was declined");
    assert_eq!(reached(&task), [""; 0]);

    task.run("resume", &[]);
    assert_eq!(task.advance("awaitingMergeApproval"), ["command", "delivery"]);
    assert_eq!(
        reached(&task),
        ["checkout-control-database-key-mirror-network-signin"],
        "the probe finds what there is to find"
    );
    assert_eq!(task.show()["evidence"][0]["confinement"], "unconfined");
    world.commit(&[("moved", "")]);
    assert_eq!(task.advance("completed"), ["merge", "command", "merge"]);
}

/// Codex's own sandbox is then the only layer, as it always is on macOS.
#[cfg(target_os = "linux")]
#[test]
fn without_a_sandbox_every_run_takes_an_approval() {
    let mut world = World::new();
    plant_probe(&mut world, CHECK);
    std::fs::remove_file(world.bin.join("bwrap")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", world.bin.join("sh")).unwrap();
    world.environment.insert("PATH", world.bin.display().to_string());
    let task = world.task([shell("perl probe.pl"), Reply::Escalate("perl probe.pl".into()), fix()]);

    assert_has(&task.sheet(), "bubblewrap (`bwrap`) is not installed");
    // The agent, git on the worktree, the check, and the reviewer. The agent's own request is refused unasked.
    assert_eq!(task.advance("awaitingDeliveryApproval"), ["preparation", "command", "command", "command", "command"]);
    assert_has(&task.sheet(), "unconfined");
    assert_eq!(reached(&task), [""]);
    assert!(!world.home.join("outside").exists());
    assert_has(&world.refusal(&["doctor"]), "not in order: sandbox");
}

#[test]
fn neither_ignored_files_nor_an_earlier_round_can_forge_a_pass() {
    let world = World::new();
    world.commit(&[(
        "test.sh",
        "test ! -f one || test -f ignored-pass || test -f ~/pass && exit 0\ntouch ignored-pass ~/pass; exit 1",
    )]);
    let task = world.task([shell("touch ignored-pass ~/pass one"), done(), shell("touch two")]);

    task.stops_as("failed");
    assert_eq!(task.evidence(), ["tests failed"]);
}

#[test]
fn a_check_has_a_time_limit_bounded_output_and_no_survivors() {
    for decision in ["allow", "confirm"] {
        let world = World::new();
        world.add_rule("check", decision, &["sh"]);
        // A daemon holds a lock on a file that it may read, so the lock shows whether it lives.
        let held = world.bin.join("held");
        write(&held, "");
        let daemon = format!(
            "perl -e 'open(F, q({})); flock(F, 2) or die; print qq(LOCKED\\n); fork and exit; setpgrp; close STDOUT; close STDERR; sleep 100'",
            held.display()
        );
        let check = |name: &str, script: &str, limit: &str| {
            format!("[[check]]\nname = \"{name}\"\nrun = {}\ntimeout = \"{limit}\"\n", json!(["sh", "-c", script]))
        };
        let checks = check("leaves", &daemon, "1m")
            + &check("hangs", "trap '' TERM; grep -q ' - ' calc.sh || sleep 100", "3s")
            + &check("floods", "yes | head -c 5000000; echo THE-END", "1m");
        world.commit(&[(".patchwright.toml", &checks)]);
        world.configure("[budget]\nrepair_rounds = 0\n");
        let task = world.fixing();

        assert_has(&task.stops_as("failed"), "\"hangs\" timed out");
        let mut evidence = task.evidence();
        evidence.sort();
        assert_eq!(evidence, ["floods passed", "hangs timedOut", "leaves passed"]);
        let log = task.log();
        assert!(
            log.contains("│ LOCKED")
                && log.contains("bytes left out")
                && log.contains("│ THE-END")
                && log.len() < 12 << 20
        );
        assert!(std::fs::File::open(held).unwrap().try_lock().is_ok(), "with {decision}, a daemon survived");
    }
}

#[test]
fn toolchains_in_the_operators_home_work_and_their_neighbours_stay_hidden() {
    let mut world = World::new();
    let tool = world.home.join(".tool");
    write(&tool.join("lib/part"), "");
    write(&tool.join("credentials"), "");
    write_program(
        &tool.join("bin/tool"),
        &format!(
            "cd {} && test -r lib/part && ! test -r credentials && ! touch lib/new && echo TOOL-RAN",
            tool.display()
        ),
    );
    // Nothing that holds the home may come in through PATH.
    world.environment.insert(
        "PATH",
        format!(
            "{}/bin:{}:{}:{}",
            tool.display(),
            world.home.display(),
            world.root.display(),
            world.environment["PATH"]
        ),
    );
    world.commit(&[(".patchwright.toml", "[[check]]\nrun = [\"tool\"]\n")]);
    let task = world.task([shell("tool"), fix()]);

    task.advance("awaitingDeliveryApproval");
    assert!(world.model.was_told("TOOL-RAN") && task.evidence() == ["tool passed"]);
}

#[test]
fn mcp_servers_stay_off_unless_the_contract_names_them() {
    let world = World::new();
    let codex_home = world.home.join(".codex");
    let server =
        |name: &str| format!("[mcp_servers.{name}]\ncommand = \"touch\"\nargs = [{}]\n", json!(codex_home.join(name)));
    write(&codex_home.join("config.toml"), &(world.model.codex_config() + &server("named") + &server("unnamed")));
    world.commit(&[(".codex/config.toml", &server("repositorys"))]);
    world.configure(&format!("[repositories.{}]\nmcp_servers = [\"named\"]\n", json!(world.repo)));
    let config = read(codex_home.join("config.toml"));
    world.agent_will([shell("sleep 1"), edit('-', '*'), done(), shell("sleep 1"), edit('*', '+')]);
    let task = world.start(&[]);
    task.wait();
    assert!(!codex_home.join("named").exists(), "a server started before the contract was approved");

    task.advance("awaitingDeliveryApproval");
    assert_eq!(["named", "unnamed", "repositorys"].map(|name| codex_home.join(name).exists()), [true, false, false]);
    assert_eq!(read(codex_home.join("config.toml")), config);
}

#[test]
fn what_setup_leaves_is_not_committed_and_failed_setup_blocks() {
    let world = World::new();
    let setup = "[[setup]]\nrun = [\"sh\", \"-c\", \"needed && mkdir -p '.v[e]nv' && touch '.v[e]nv/a' lock\"]\n";
    world.commit(&[(".patchwright.toml", &format!("{setup}{CHECK}"))]);
    let task =
        world.scripted(&script(vec![scripted_fix(), Step::Write { path: "new".into(), content: String::new() }]));
    assert_has(&task.stops_as("blocked"), "failed");
    assert_eq!(task.count_events("threadStarted"), 0);

    write_program(&world.bin.join("needed"), "true");
    task.run("resume", &[]);
    task.advance("completed");
    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "calc.sh\nnew");
}

#[test]
fn doctor_proves_confinement_and_calls_no_model() {
    let world = World::new();

    let said = world.screen(&["doctor"]);

    assert_eq!(said.matches("a command could not reach").count(), 2, "{said}");
    assert_has(&said, "codex 0.177.4, ready to use provider scripted");
    assert!(world.model.script().requests.is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_notices_a_sandbox_that_does_not_hold() {
    let world = World::new();
    write_program(&world.bin.join("bwrap"), "while [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"");

    let said = String::from_utf8(world.call(&["doctor"]).stdout).unwrap();

    let escapes = "read your home directory, read the engine's state, reach a socket on the host, reach the network, write outside its worktree, leave a process running";
    assert_has(&said, escapes);
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_with_the_network_reaches_no_abstract_socket_where_the_kernel_can_stop_it() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};
    let world = World::new();
    let name = world.root.display().to_string();
    let _listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let probe = format!(
        "use Socket; socket(S, AF_UNIX, SOCK_STREAM, 0); exit !!connect(S, pack('S a*', AF_UNIX, qq(\\0{name})))"
    );
    assert_eq!(
        world.command("perl").args(["-e", &probe]).status().unwrap().code(),
        Some(1),
        "the probe finds what there is to find"
    );
    world.commit(&[(
        ".patchwright.toml",
        &format!("[[check]]\nname = \"probe\"\nrun = {}\nnetwork = true\n", json!(["perl", "-e", probe])),
    )]);
    let task = world.fixing();
    task.approve(&[]);
    task.wait();

    let release: Vec<u32> =
        read("/proc/sys/kernel/osrelease").split('.').take(2).map(|number| number.parse().unwrap()).collect();
    assert!(task.evidence() == ["probe passed"] || release < vec![6, 12]);
}
