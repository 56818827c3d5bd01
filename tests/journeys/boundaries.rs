//! What each crate must not know, read from the dependency graph.

use std::process::Command;

#[test]
fn no_crate_links_what_it_must_not_know() {
    for (package, forbidden) in [
        ("patchwright-core", "tokio rusqlite git2 getrandom patchwright-protocol patchwright-practice"),
        ("patchwright-protocol", "tokio rusqlite git2 patchwright-engine patchwright-practice"),
        ("patchwright-cli", "rusqlite git2 reqwest patchwright-relay patchwright-engine patchwright-practice"),
        ("patchwright-engine", "patchwright-cli patchwright-practice patchwright-relay jsonwebtoken"),
        ("patchwright-github", "patchwright-engine patchwright-relay patchwright-practice jsonwebtoken"),
        ("patchwright-words", "tokio rusqlite git2 console gpui-kit patchwright-cli patchwright-engine"),
        (
            "patchwright-app",
            "rusqlite git2 reqwest patchwright-github patchwright-relay patchwright-engine patchwright-practice",
        ),
        ("patchwright", "gpui-kit gpui-pre patchwright-app"),
        ("patchwright-relay", "patchwright-engine patchwright-practice git2"),
    ] {
        let tree = Command::new(env!("CARGO"))
            .args(["tree", "--locked", "--edges", "normal", "--prefix", "none", "--package", package])
            .output()
            .unwrap();
        let tree = String::from_utf8(tree.stdout).unwrap();
        let linked: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();

        assert!(linked.contains(&"serde"), "cargo tree gave: {tree}");
        assert_eq!(forbidden.split(' ').find(|name| linked.contains(name)), None, "in {package}");
    }
}
