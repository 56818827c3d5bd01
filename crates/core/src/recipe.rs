//! How a repository is built and tested: its `.patchwright.toml`, or the operator's settings in the same form.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::Problem;
use crate::argv::Argv;
use crate::globs::Globs;
use crate::network::Hosts;
use crate::redact::redact;
use crate::service::ProposedService;
use crate::toml_file::{self, with_hint};

pub const REPOSITORY_FILE: &str = ".patchwright.toml";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A command, before policy has seen it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposed {
    pub name: Option<String>,
    #[serde(deserialize_with = "written_by_hand")]
    pub run: Argv,
    #[serde(default)]
    pub network: bool,
    #[serde(default = "default_timeout", deserialize_with = "time_limit")]
    pub timeout: Duration,
    /// Empty for the top of the checkout.
    #[serde(default, deserialize_with = "inner_path")]
    pub cwd: String,
    #[serde(default, deserialize_with = "variables")]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub paths: Globs,
    #[serde(default)]
    pub after: Vec<String>,
}

impl Proposed {
    pub fn new(name: Option<&str>, run: Argv, network: bool) -> Self {
        Self {
            name: name.map(str::to_owned),
            run,
            network,
            timeout: DEFAULT_TIMEOUT,
            cwd: String::new(),
            env: BTreeMap::new(),
            paths: Globs::default(),
            after: vec![],
        }
    }

    pub fn name(&self) -> String {
        let place = if self.cwd.is_empty() { String::new() } else { format!(" in {}", self.cwd) };
        self.name.clone().unwrap_or_else(|| format!("{}{place}", self.run))
    }
}

fn default_timeout() -> Duration {
    DEFAULT_TIMEOUT
}

pub(crate) fn time_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let hint = r#"give a number and a unit, in quotes: "90s", "10m" or "2h""#;
    let refuse = |cause: String| with_hint(Problem::new(cause, hint));
    let limit: Duration = humantime_serde::deserialize(deserializer).map_err(|error| refuse(error.to_string()))?;
    if limit.is_zero() || limit > Duration::from_secs(7 * 24 * 60 * 60) {
        return Err(refuse("a time limit must be above zero and at most 7 days".into()));
    }
    Ok(limit)
}

pub(crate) fn written_by_hand<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Argv, D::Error> {
    let argv = Argv::deserialize(deserializer)?;
    argv.check_written_by_hand().map_err(with_hint)?;
    argv.check_for_credentials().map_err(with_hint)?;
    Ok(argv)
}

/// Evidence is kept by name, so names must differ.
pub(crate) fn distinct<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Proposed>>, D::Error> {
    let commands = Vec::<Proposed>::deserialize(deserializer)?;
    let mut seen = BTreeSet::new();
    for (command, name) in commands.iter().map(|command| (command, command.name())) {
        if let Some(other) = command.after.iter().find(|other| !seen.contains(*other)) {
            let message = format!("{name:?} is to run after {other:?}, but no command above it has that name");
            return Err(with_hint(Problem::new(message, "put that command first, and give it this `name`")));
        }
        if !seen.insert(name.clone()) {
            return Err(with_hint(Problem::new(
                format!("two commands are named {name:?}"),
                "give each its own `name`",
            )));
        }
    }
    Ok(Some(commands))
}

/// Without `./` or a closing slash.
fn within_checkout(path: &str) -> Result<String, Problem> {
    let parts = Path::new(path.trim()).components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => name.to_str(),
        _ => None,
    });
    let outside = || {
        Problem::new(
            format!("{path:?} is not among the repository's files"),
            "give a path without `..` or a leading `/`",
        )
    };
    Ok(parts.collect::<Option<Vec<_>>>().ok_or_else(outside)?.join("/"))
}

pub(crate) fn inner_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    within_checkout(&String::deserialize(deserializer)?).map_err(with_hint)
}

pub(crate) fn inner_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let whole = || Problem::new("a path names the whole repository", "name a file or a directory in it");
    let one = |path: &String| Some(within_checkout(path)?).filter(|path| !path.is_empty()).ok_or_else(whole);
    Vec::<String>::deserialize(deserializer)?.iter().map(one).collect::<Result<_, _>>().map_err(with_hint)
}

/// They go into the log as written.
pub(crate) fn variables<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let variables = BTreeMap::<String, String>::deserialize(deserializer)?;
    for (name, value) in &variables {
        // The loader's variables would act on the sandbox's own program, before it confines anything.
        let is_reserved = ["LD_", "DYLD_", "PATCHWRIGHT_", "GLIBC_TUNABLES", "GCONV_PATH"]
            .iter()
            .any(|start| name.starts_with(start));
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') || is_reserved {
            let hint =
                r#"to set a variable of the loader, start the command with it: run = ["env", "NAME=value", ...]"#;
            return Err(with_hint(Problem::new(format!("`env` cannot set {name:?}"), hint)));
        }
        if redact(value) != *value {
            let hint = "keep it in an ignored file, and list that under `copy` in config.toml";
            return Err(with_hint(Problem::new(format!("`env` holds something like a credential in {name}"), hint)));
        }
    }
    Ok(variables)
}

/// A list of setup commands or checks that is absent is detected; an empty one means "none".
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepositoryFile {
    #[serde(deserialize_with = "distinct")]
    pub setup: Option<Vec<Proposed>>,
    #[serde(deserialize_with = "distinct")]
    pub check: Option<Vec<Proposed>>,
    #[serde(deserialize_with = "distinct")]
    pub format: Option<Vec<Proposed>>,
    #[serde(deserialize_with = "crate::service::distinct")]
    pub service: Option<Vec<ProposedService>>,
    pub serve: Option<Proposed>,
    pub hosts: Hosts,
    /// Directories of build output that the checks' tools bring up to date by themselves.
    #[serde(deserialize_with = "inner_paths")]
    pub cache: Vec<String>,
}

impl RepositoryFile {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        toml_file::parse(REPOSITORY_FILE, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, message: &str, hint: &str) {
        let problem = RepositoryFile::parse(text.as_bytes()).unwrap_err();
        assert!(problem.message.contains(message), "{problem:?}");
        assert!(problem.hint.contains(hint), "{problem:?}");
    }

    #[test]
    fn mistakes_name_the_line_and_the_way_out() {
        check("[[check]]\nrun = \"npm ci && npm test\"", "line 2: the command is a shell string", "as a list");
        check("[[check]]\nrun = [\"npm test\"]", "line 2: the command is a shell string", "as a list");
        check("[[check]]\nrun = [\"a\", \"&&\", \"b\"]", "shell string", "as a list");
        check("[[check]]\nrun = [\"CI=1\", \"make\"]", "shell syntax", "env");
        check("[[check]]\nrun = []", "names no program", "as a list");
        check(
            "\n[[checks]]\nrun = [\"a\"]",
            "line 2: unknown field `checks`, expected one of `setup`, `check`",
            "line",
        );
        check("[[check]]\nrun = [\"a\"]\ntimeout = 10", "line 3", "\"10m\"");
        check("[[check]]\nrun = [\"a\"]\ntimeout = \"0s\"", "above zero", "\"10m\"");
        check("[[check]]\nrun = [\"a\"]\n[[check]]\nrun = [\"a\"]", "two commands are named \"a\"", "name");
        check(&format!("[[check]]\nrun = [\"a\", \"ghp_{}\"]", "a1".repeat(18)), "credential", "script");
        check("[[check]]\nrun = [\"a\"]\ncwd = \"../b\"", "not among the repository's files", "`..`");
        check("[[check]]\nrun = [\"a\"]\nafter = [\"b\"]", "no command above it", "first");
        check("[[check]]\nrun = [\"a\"]\nenv = { LD_PRELOAD = \"b\" }", "cannot set", "env");
        check(&format!("[[check]]\nrun = [\"a\"]\nenv.A = \"ghp_{}\"", "a1".repeat(18)), "credential", "copy");
        check("cache = [\"./\"]", "whole repository", "directory");
        check(&"#".repeat(toml_file::MAX_BYTES + 1), "larger than 1 MiB", "right file");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let clean = "[[check]]\nname = \"tests\"\nrun = [\"./my tools/test\", \"a b\"]\ntimeout = \"10m\"\n";
        let saved = format!("\u{feff}{}", clean.trim_end().replace('\n', " \r\n"));
        let file = RepositoryFile::parse(clean.as_bytes()).unwrap();
        assert_eq!(RepositoryFile::parse(saved.as_bytes()).unwrap(), file);
        assert_eq!(file.check.unwrap()[0].run.to_string(), "'./my tools/test' 'a b'");
        assert_eq!(file.setup, None);
    }
}
