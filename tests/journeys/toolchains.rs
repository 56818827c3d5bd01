//! Version managers, by their own directory layouts, for an engine that a desktop launcher started.

use std::os::unix::fs::symlink;

use crate::world::*;

/// The programs that the journeys need are where an installer would have put them.
fn launched_from_the_desktop() -> World {
    let mut world = World::new();
    std::fs::create_dir_all(world.home.join(".local/bin")).unwrap();
    symlink(codex(), world.home.join(".local/bin/codex")).unwrap();
    world.environment.insert("PATH", "/usr/bin:/bin".into());
    world
}

fn install(world: &World, program: &str, says: &str) {
    write_program(&world.home.join(program), &format!("echo {says}"));
}

#[test]
fn checks_and_the_agent_get_the_versions_that_the_repository_names() {
    let world = launched_from_the_desktop();
    for (program, says) in [
        (".nvm/versions/node/v98.2.0/bin/node", "98.2"),
        (".nvm/versions/node/v98.10.0/bin/node", "98.10"),
        (".nvm/versions/node/v99.0.0/bin/node", "99"),
        (".nvm/versions/node/v98.10.0/bin/corepack", "corepack $1"),
        (".pyenv/versions/3.98.1/bin/python3", "3.98"),
        (".local/share/uv/python/cpython-3.99.0-linux-x86_64-gnu/bin/python3", "3.99"),
        (".local/share/mise/installs/zig/0.13.0/zig", "0.13"),
        (".local/share/mise/installs/zig/0.14.0/zig", "0.14"),
        (".rustup/toolchains/1.80.1-host/bin/cargo", ""),
        (".cargo/bin/cargo", "$RUSTUP_TOOLCHAIN"),
    ] {
        install(&world, program, says);
    }
    write(&world.home.join(".nvm/alias/default"), "99\n");
    let report = "echo $(node) $(pnpm) $(python3) $(zig) $(cargo)";
    let inner = "[[check]]\nname = \"inner\"\ncwd = \"api\"\nrun = [\"sh\", \"-c\", \"test $(python3) = 3.99\"]\n";
    world.commit(&[
        (".nvmrc", "\u{feff}v98\r\n"),
        ("package.json", r#"{"packageManager": "pnpm@9.0.0"}"#),
        (".python-version", "3.98\r\n"),
        ("api/.python-version", "3.99"),
        ("mise.toml", "[tools]\r\nzig = \"0.13\"\r\n"),
        ("rust-toolchain.toml", "[toolchain]\nchannel = \"1.80\""),
        ("test.sh", &format!("test \"$({report})\" = \"$(cat seen)\"")),
        (".patchwright.toml", &format!("{CHECK}{inner}")),
    ]);
    let task = world.task([shell(&format!("{report} > seen")), done()]);

    task.advance("completed");

    assert_eq!(read(world.repo.join("seen")), "98.10 corepack pnpm 3.98 0.13 1.80.1-host\n");
}

#[test]
fn without_a_version_file_the_managers_defaults_count() {
    let world = launched_from_the_desktop();
    install(&world, ".nvm/versions/node/v98.0.0/bin/node", "98");
    install(&world, ".nvm/versions/node/v99.0.0/bin/node", "99");
    install(&world, ".local/share/mise/installs/zig/0.13.0/bin/zig", "0.13");
    write(&world.home.join(".nvm/alias/default"), "98\n");
    write(&world.home.join(".config/mise/config.toml"), "[tools]\nzig = \"latest\"\n");
    world.commit(&[("test.sh", "test \"$(node) $(zig)\" = '98 0.13'")]);
    let task = world.fixing();

    task.advance("awaitingDeliveryApproval");

    assert_eq!(task.evidence(), ["tests passed"]);
}

#[test]
fn a_missing_version_or_tool_could_not_run_and_each_way_out_works() {
    let world = launched_from_the_desktop();
    install(&world, ".nvm/versions/node/v99.0.0/bin/node", "v99.0.0");
    write(&world.home.join(".nvm/alias/default"), "99\n");
    install(&world, ".local/bin/python3", "Python 3.98.0");
    // The Python that is wanted is there under no manager, and pyenv's shim falls back to it.
    write_program(
        &world.home.join(".pyenv/shims/python3"),
        "PATH=$(echo \"$PATH\" | sed 's|[^:]*/shims:||') exec python3 \"$@\"",
    );
    world.commit(&[(".nvmrc", "98"), (".python-version", "3.98"), ("test.sh", "python3 && node && deno")]);
    let task = world.fixing();
    assert_has(&task.stops_as("blocked"), ".nvmrc asks for node 98, which is not installed; `nvm install 98`");
    assert_eq!(task.evidence(), ["tests couldNotRun"]);

    world.configure(&format!("[repositories.{:?}]\nversions = {{ node = \"system\" }}\n", world.repo));
    task.run("resume", &[]);
    assert_has(&task.stops_as("blocked"), "`deno` is not installed");

    install(&world, ".deno/bin/deno", "");
    task.run("resume", &[]);
    task.advance("awaitingDeliveryApproval");
    assert_eq!((task.evidence(), task.count_events("turnEnded")), (vec!["tests passed".to_owned()], 1));
}
