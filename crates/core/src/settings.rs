//! The operator's `config.toml`.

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
use crate::network::{Hosts, NetworkSettings};
use crate::recipe::{Proposed, distinct, inner_paths, time_limit, written_by_hand};
use crate::remote::MergeMethod;
use crate::service::ProposedService;
use crate::toml_file::with_hint;

pub const DEFAULT_AGENT: &str = "codex";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub default_agent: Option<String>,
    /// The fingerprints of tokens and keys that may be delivered.
    pub harmless_secrets: Vec<String>,
    pub agents: BTreeMap<String, AgentSettings>,
    pub budget: Budget,
    pub sandbox: SandboxSettings,
    pub network: NetworkSettings,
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
    #[serde(deserialize_with = "distinct")]
    pub format: Option<Vec<Proposed>>,
    #[serde(deserialize_with = "crate::service::distinct")]
    pub service: Option<Vec<ProposedService>>,
    pub serve: Option<Proposed>,
    pub hosts: Hosts,
    #[serde(deserialize_with = "inner_paths")]
    pub cache: Vec<String>,
    /// Ignored files in the operator's checkout that the checks need.
    #[serde(deserialize_with = "inner_paths")]
    pub copy: Vec<String>,
    pub agent_reads_copies: bool,
    pub agent_network: bool,
    pub mcp_servers: Vec<String>,
    pub sign_off: bool,
    /// A version or `system` for each tool whose version file is not to count.
    pub versions: BTreeMap<String, String>,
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

    #[test]
    fn a_value_in_an_agents_env_is_refused_without_quoting_it() {
        let text = "[agents.a]\nprotocol = \"codex\"\ncommand = [\"a\"]\nenv = [\"KEY=hunter2\"]";
        let problem = crate::toml_file::parse::<Config>("config.toml", text.as_bytes()).unwrap_err();
        assert_eq!(problem.message, "config.toml, line 4: `env` holds something that is not a variable's name");
    }
}
