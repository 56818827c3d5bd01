//! Writes detected commands down as a `.patchwright.toml`, with comments on what else it can hold.

use patchwright_core::recipe::Proposed;
use toml_edit::{Array, Value};

use super::detect::Detected;
use super::folder::{below, literally};

const OPENING: &str = "\
# How Patchwright builds and tests this project. It is read from a task's base commit, so commit it.
# `run` is a program and its arguments; no shell reads it. Paths are relative to this file.
# A command also takes: name, cwd, env = { NAME = \"value\" }, paths, after, network, timeout = \"30m\".

# Further hosts that setup may reach, beside the package registries.
# hosts = [\"downloads.example.com\"]

# Build output to keep from the base, which the tools bring up to date by themselves.
# cache = [\"build\"]
";
const SETUP: &str = "# Setup installs dependencies, for the agent and for the checks.";
const NO_SETUP: &str = "# [[setup]]\n# run = [\"make\", \"deps\"]\n# network = true\n";
const CHECKS: &str = "# Checks run in a fresh checkout, without the network, side by side unless `after` orders them.";
const NO_CHECKS: &str = "# None was detected.\n# [[check]]\n# name = \"tests\"\n# run = [\"make\", \"test\"]\n";
const CLOSING: &str = "
# A formatter runs before each commit.
# [[format]]
# run = [\"make\", \"format\"]

# A service runs beside the checks, which are given its address.
# [[service]]
# preset = \"postgres\"

# The development server, for `patchwright task serve`.
# [serve]
# run = [\"make\", \"serve\", \"PORT={port}\"]
";

/// The text of the file in `folder`.
pub fn render(found: &Detected, folder: &str) -> String {
    let tables = |kind, commands: &[Proposed], otherwise: &str| match commands {
        [] => otherwise.into(),
        _ => commands.iter().map(|command| table(kind, command, folder)).collect::<Vec<_>>().join("\n"),
    };
    let (setup, checks) = (tables("setup", &found.setup, NO_SETUP), tables("check", &found.checks, NO_CHECKS));
    let rest =
        found.passed_over.iter().map(|path| format!("\n# There is a further project in {}.\n", path.escape_debug()));
    format!("{OPENING}\n{SETUP}\n{setup}\n{CHECKS}\n{checks}{}{CLOSING}", String::from_iter(rest))
}

/// A workspace's install is written to run in its member, from where the package managers find their way up.
fn table(kind: &str, command: &Proposed, folder: &str) -> String {
    let words = [command.run.program()].into_iter().chain(command.run.arguments().iter().map(String::as_str));
    let paths: Array = command.paths.patterns().iter().filter_map(|path| below(&literally(folder), path)).collect();
    let name = command.name.as_ref().map(|name| name.trim_end_matches(&format!(" in {folder}")));
    let fields = [
        ("name", name.map(Value::from)),
        ("run", Some(Array::from_iter(words).into())),
        ("cwd", below(folder, &command.cwd).filter(|cwd| !cwd.is_empty()).map(Value::from)),
        ("paths", (!paths.is_empty()).then(|| paths.into())),
        ("network", command.network.then(|| true.into())),
    ];
    let lines = fields.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    format!("[[{kind}]]\n{}", String::from_iter(lines))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::project::{detect_for, read_settings};
    use crate::survey::sample::files;

    #[test]
    fn what_is_written_reads_back_as_what_was_detected() {
        let sample = files(&[("x/a \"b\"/go.mod", ""), ("x/c/Cargo.toml", "")]);
        for (folder, path) in [("", ".patchwright.toml"), ("x", "x/.patchwright.toml")] {
            let found = detect_for(&sample, folder);
            let file = read_settings(path, render(&found, folder).as_bytes()).unwrap();
            let essence =
                |list: Vec<Proposed>| Vec::from_iter(list.into_iter().map(|it| Proposed { name: None, ..it }));
            assert_eq!(essence(file.setup.unwrap()), essence(found.setup));
            assert_eq!(essence(file.check.unwrap()), essence(found.checks));
        }
    }

    #[test]
    fn the_examples_are_valid_once_their_comment_signs_are_gone() {
        let text = render(&Detected::default(), "");
        let is_example = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
        let examples: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("# ")).filter(is_example).collect();
        let file = read_settings(".patchwright.toml", examples.join("\n").as_bytes()).unwrap();
        assert!(file.format.is_some() && file.service.is_some() && file.serve.is_some() && !file.hosts.is_empty());
    }
}
