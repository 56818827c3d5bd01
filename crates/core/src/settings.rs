//! The operator's `config.toml` and a repository's `.patchwright.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use crate::Problem;
use crate::argv::Argv;
use crate::contract::Budget;
use crate::globs::Globs;
use crate::id::RepositoryName;
use crate::link::Address;
use crate::remote::MergeMethod;
use crate::toml_file::{self, with_hint};

pub const REPOSITORY_FILE: &str = ".patchwright.toml";
pub const DEFAULT_AGENT: &str = "codex";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A setup command or a check, before policy has seen it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposed {
    name: Option<String>,
    #[serde(deserialize_with = "written_by_hand")]
    pub run: Argv,
    #[serde(default)]
    pub network: bool,
    #[serde(default = "default_timeout", deserialize_with = "time_limit")]
    pub timeout: Duration,
}

impl Proposed {
    pub fn new(name: Option<&str>, run: Argv, network: bool) -> Self {
        Self { name: name.map(str::to_owned), run, network, timeout: DEFAULT_TIMEOUT }
    }

    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.run.to_string())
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

fn written_by_hand<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Argv, D::Error> {
    let argv = Argv::deserialize(deserializer)?;
    argv.check_written_by_hand().map_err(with_hint)?;
    argv.check_for_credentials().map_err(with_hint)?;
    Ok(argv)
}

/// Evidence is kept by name, so names must differ.
fn distinct<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Proposed>>, D::Error> {
    let commands = Vec::<Proposed>::deserialize(deserializer)?;
    let mut seen = BTreeSet::new();
    match commands.iter().map(Proposed::name).find(|name| !seen.insert(name.clone())) {
        Some(name) => {
            Err(with_hint(Problem::new(format!("two commands are named {name:?}"), "give each its own `name`")))
        }
        None => Ok(Some(commands)),
    }
}

/// `.patchwright.toml`. A list that is absent is detected; an empty one means "none".
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepositoryFile {
    #[serde(deserialize_with = "distinct")]
    pub setup: Option<Vec<Proposed>>,
    #[serde(deserialize_with = "distinct")]
    pub check: Option<Vec<Proposed>>,
}

impl RepositoryFile {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        toml_file::parse(REPOSITORY_FILE, bytes)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub default_agent: Option<String>,
    /// The fingerprints of tokens and keys that may be delivered.
    pub harmless_secrets: Vec<String>,
    pub agents: BTreeMap<String, AgentSettings>,
    pub budget: Budget,
    pub sandbox: SandboxSettings,
    pub monitoring: Monitoring,
    pub sync: SyncSettings,
    /// By the path of the checkout, or by the name on GitHub.
    pub repositories: BTreeMap<String, RepositorySettings>,
    /// By `OWNER/NAME` or `HOST/OWNER/NAME`.
    pub github: BTreeMap<String, GithubSettings>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub protocol: Protocol,
    #[serde(deserialize_with = "written_by_hand")]
    pub command: Argv,
    /// Names of variables to pass through.
    #[serde(default, deserialize_with = "variable_names")]
    pub env: Vec<String>,
}

fn variable_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    if names.iter().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
        let hint = r#"list only names, such as "OPENAI_API_KEY"; the values come from the engine's environment"#;
        return Err(with_hint(Problem::new("`env` holds something that is not a variable's name", hint)));
    }
    Ok(names)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Codex,
    Acp,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Toolchains in places that the sandbox does not find by itself.
    pub readable: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepositorySettings {
    pub agent: Option<String>,
    #[serde(deserialize_with = "distinct")]
    pub setup: Option<Vec<Proposed>>,
    #[serde(deserialize_with = "distinct")]
    pub check: Option<Vec<Proposed>>,
    pub agent_network: bool,
    pub mcp_servers: Vec<String>,
    pub sign_off: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GithubSettings {
    /// The operator's clone.
    pub path: Option<String>,
    /// The fork that gets the tasks' branches.
    pub push_to: Option<RepositoryName>,
    /// Where no App is installed, write with the operator's `gh` login.
    pub use_login: bool,
    /// Which of the `gh` logins for its host is used, if not the active one.
    pub account: Option<String>,
    /// Keeps it out of the queue.
    pub ignore: bool,
    pub draft: bool,
    pub merge_method: Option<MergeMethod>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Monitoring {
    #[serde(deserialize_with = "time_limit")]
    pub interval: Duration,
    /// After this, a check that has not appeared is absent and no longer late.
    #[serde(deserialize_with = "time_limit")]
    pub checks_due: Duration,
}

impl Default for Monitoring {
    fn default() -> Self {
        Self { interval: Duration::from_secs(15), checks_due: Duration::from_secs(3 * 60) }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SyncSettings {
    /// Of the repositories that the operator may push to, those that are followed. Absent means all on `gh`'s host.
    pub discover: Option<Globs>,
    /// Whether the engine syncs by itself, once it has a repository or a trigger.
    pub poll: bool,
    #[serde(deserialize_with = "time_limit")]
    pub interval: Duration,
    /// How many requests one sync may spend beyond each repository's first look.
    pub budget: u32,
    /// Who the operator is in repositories that only the App can read.
    pub login: Option<String>,
}

impl Default for SyncSettings {
    fn default() -> Self {
        Self { discover: None, poll: true, interval: Duration::from_secs(5 * 60), budget: 1_000, login: None }
    }
}

impl Config {
    /// The choice of the login covers the fork that a repository pushes to.
    pub fn github(&self, address: &Address) -> Result<GithubSettings, Problem> {
        let (mut found, mut upstream) = (GithubSettings::default(), None);
        for (key, settings) in &self.github {
            let named: Address = key.parse().map_err(|Problem { message, hint, .. }| {
                Problem::new(format!("config.toml, [github]: {message}"), hint)
            })?;
            if named.is_repository(&address.host, &address.name) {
                found = settings.clone();
            }
            if settings.use_login
                && settings.push_to.as_ref().is_some_and(|fork| address.is_repository(&named.host, fork))
            {
                upstream = Some(settings);
            }
        }
        found.use_login |= upstream.is_some();
        found.account = found.account.or(upstream.and_then(|upstream| upstream.account.clone()));
        Ok(found)
    }

    pub fn agent(&self, name: &str) -> Result<AgentSettings, Problem> {
        match self.agents.get(name) {
            Some(agent) => Ok(agent.clone()),
            None if name == DEFAULT_AGENT => Ok(AgentSettings {
                protocol: Protocol::Codex,
                command: Argv::new("codex", ["app-server"]),
                env: vec![],
            }),
            None => {
                let known: BTreeSet<_> = self.agents.keys().map(String::as_str).chain([DEFAULT_AGENT]).collect();
                let known = Vec::from_iter(known).join(", ");
                let hint = format!("choose one of: {known}; or add [agents.{name}] to config.toml");
                Err(Problem::new(format!("there is no agent named {name:?}"), hint))
            }
        }
    }
}

/// Resolves a leading `~`.
pub fn expand_home(path: &str, home: &Path) -> PathBuf {
    Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| home.join(rest).components().collect())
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
        check("\n[[checks]]\nrun = [\"a\"]", "line 2: unknown field `checks`, expected `setup` or `check`", "line");
        check("[[check]]\nrun = [\"a\"]\ntimeout = 10", "line 3", "\"10m\"");
        check("[[check]]\nrun = [\"a\"]\ntimeout = \"0s\"", "above zero", "\"10m\"");
        check("[[check]]\nrun = [\"a\"]\n[[check]]\nrun = [\"a\"]", "two commands are named \"a\"", "name");
        check(&format!("[[check]]\nrun = [\"a\", \"ghp_{}\"]", "a1".repeat(18)), "credential", "script");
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

    #[test]
    fn a_value_in_an_agents_env_is_refused_without_quoting_it() {
        let text = "[agents.a]\nprotocol = \"codex\"\ncommand = [\"a\"]\nenv = [\"KEY=hunter2\"]";
        let problem = toml_file::parse::<Config>("config.toml", text.as_bytes()).unwrap_err();
        assert_eq!(problem.message, "config.toml, line 4: `env` holds something that is not a variable's name");
    }
}
