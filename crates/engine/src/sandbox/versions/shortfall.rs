//! Tells a command that failed for want of a tool from one that failed because of the code.

use std::env;
use std::sync::LazyLock;

use regex::Regex;

use super::REFUSALS;
use super::pins::Pin;
use crate::process::Environment;

/// Only these count when a script cannot find them. Any other name may be a mistake in the change.
const TOOLS: &str = "node|npm|npx|pnpm|yarn|bun|deno|corepack|python3?|uv|poetry|cargo|rustc|go|java|mvn|gradle|ruby|bundle|\
                     php|dotnet|swift|make|cmake|ninja|cc|gcc|g\\+\\+|clang|pkg-config|protoc|docker";

/// As shells, `env` and make report it.
static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    let ends = "(?:command )?not found|No such file or directory";
    Regex::new(&format!(
        r"(?m)^\S*(?:sh|env|make)(?:\[[0-9]+\])?: (?:(?:line )?[0-9]+: )?['‘]?({TOOLS})['’]?: (?:{ends})"
    ))
    .expect("tested")
});

/// What the managers say, and the way out.
static COMPLAINTS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        (
            r"error: (toolchain '\S+' is not installed|rustup could not choose a version of \S+)",
            "install it with rustup",
        ),
        (r"error: ('\S+' is not installed for the toolchain '\S+')", "add it with `rustup component add`"),
        (r"pyenv: (version `\S+' is not installed|\S+: command not found)", "install or choose it with pyenv"),
        (r"error: (No interpreter found for .*)", "install it with `uv python install`"),
        (
            r"Error: (Cannot find matching keyid)",
            "corepack is too old for the registry's keys: `npm install --global corepack`",
        ),
        (
            r"Error: (No compatible signature found in package metadata)",
            "your npm mirror gives corepack no signatures, so install the package manager with `npm install --global`, and \
             put `versions = { pnpm = \"system\" }` (or `yarn`) under this repository in config.toml",
        ),
    ]
    .map(|(complaint, way_out)| (Regex::new(&format!("(?m)^{complaint}")).expect("tested"), way_out))
});

pub(super) fn lacking(pin: &Pin, installer: &str) -> String {
    let (Pin { tool, file, .. }, version) = (pin, pin.versions.first().map_or("", String::as_str));
    let key = if tool.contains([':', '.', '/', '@']) { format!("{tool:?}") } else { tool.clone() };
    format!(
        "{file} asks for {tool} {version}, which is not installed; {installer} installs it, or \
         `versions = {{ {key} = \"system\" }}` under this repository in config.toml takes the one on PATH"
    )
}

pub fn not_installed(program: &str) -> String {
    let how = match program {
        "pnpm" | "yarn" => format!("; `npm install --global {program}` installs it"),
        "uv" | "poetry" => format!("; `pipx install {program}` installs it"),
        _ => String::new(),
    };
    format!(
        "`{program}` is not installed, or is not on the engine's PATH (`patchwright engine stop` makes it take yours){how}"
    )
}

/// Why a command with these variables could not do its work, if its output shows that a tool was missing.
pub fn explain(variables: &Environment, output: &str) -> Option<String> {
    let path = variables.get(std::ffi::OsStr::new("PATH"))?;
    let refusals = std::fs::read_to_string(env::split_paths(path).next()?.join(REFUSALS)).unwrap_or_default();
    let refused = refusals.lines().find(|message| output.contains(message)).map(String::from);
    let absent = || {
        let mut names = NOT_FOUND.captures_iter(output).map(|found| found.extract::<1>().1[0]);
        names.find(|name| which::which_in(name, Some(path), "/").is_err()).map(not_installed)
    };
    let complained = || {
        COMPLAINTS
            .iter()
            .find_map(|(complaint, way_out)| Some(format!("{}; {way_out}", &complaint.captures(output)?[1])))
    };
    refused.or_else(absent).or_else(complained)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_tool_that_is_absent_counts() {
        let variables = Environment::from([("PATH".into(), "/nonexistent".into())]);
        for (output, cause) in [
            ("test.sh: 3: node: not found", Some("`node` is not installed")),
            ("/bin/bash: line 1: pnpm: command not found", Some("npm install --global pnpm")),
            ("/usr/bin/env: ‘python3’: No such file or directory", Some("`python3`")),
            ("make[1]: cargo: No such file or directory", Some("`cargo`")),
            ("error: 'cargo-clippy' is not installed for the toolchain 'stable'.", Some("rustup component add")),
            ("Error: No compatible signature found in package metadata", Some("versions = { pnpm")),
            ("test.sh: 3: add: not found", None),
            ("FAIL: node: not found", None),
        ] {
            let explained = explain(&variables, output);
            assert_eq!(
                explained.as_ref().map(|text| text.contains(cause.unwrap_or("?"))),
                cause.map(|_| true),
                "{output}"
            );
        }
    }
}
