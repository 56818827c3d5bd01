//! Fetches into the mirror from other servers, with the operator's credentials and addresses.

use git2::Oid;
use patchwright_core::CommitId;

use super::git::{Invocation, NO_SETTINGS};
use super::mirror::Mirror;
use super::operator::Repository;
use crate::failure::Result;
use crate::process::Kind;
use crate::sandbox::environment::inherited;

/// Git's own list of those that a repository may name. `ext` runs a program, and `file` reads this machine.
const SAFE_PROTOCOLS: &str = "https:http:ssh:git";
const ACCESS: [&str; 6] = ["credential.", "url.", "http.", "ssh.", "core.sshcommand", "core.askpass"];

/// Git's settings, in the order in which they were read.
#[derive(Default)]
pub struct Config(pub(super) Vec<(String, String)>);

impl Config {
    fn parse(listed: &str) -> Self {
        let entries = listed.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        Self(entries.map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Of `origin`, else of the first remote.
    pub fn remote_url(&self) -> Option<&str> {
        let first = || self.0.iter().find(|(key, _)| key.starts_with("remote.") && key.ends_with(".url"));
        self.get("remote.origin.url").or_else(|| first().map(|(_, url)| url.as_str()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NamedBy {
    Operator,
    Repository,
}

impl Repository {
    /// Resolved in the checkout, so that `includeIf` applies.
    pub async fn config(&self) -> Result<Config> {
        Ok(Config::parse(&self.git().args(["config", "--null", "--list"]).run(self.reading()).await?))
    }

    /// A file in git's syntax at the top of a tree or commit. Empty if there is none.
    pub(super) async fn committed_config(&self, mirror: &Mirror, tree: &str, name: &'static str) -> Result<Config> {
        let Some(blob) = mirror.top_entry(tree, name).await? else { return Ok(Config::default()) };
        let git = self.git.at(mirror.path(), Kind::Internal).envs(NO_SETTINGS);
        let list =
            git.args(["--git-dir=.", "config", "--no-includes", "--null", "--list", "--blob", &blob.to_string()]);
        Ok(Config::parse(&list.run(format!("read {name}")).await?))
    }

    /// Git in the mirror, reaching servers as it does in the checkout. `more` are further settings.
    pub(super) fn reaching(
        &self,
        mirror: &Mirror,
        config: &Config,
        address: NamedBy,
        more: Vec<(String, String)>,
    ) -> Invocation<'_> {
        let access = config.0.iter().filter(|(key, _)| ACCESS.iter().any(|start| key.starts_with(start))).cloned();
        let reads_files = address == NamedBy::Operator || config.get("protocol.file.allow") == Some("always");
        let protocols = if reads_files { format!("{SAFE_PROTOCOLS}:file") } else { SAFE_PROTOCOLS.into() };
        self.git
            .at(mirror.path(), Kind::Operator)
            .envs(NO_SETTINGS)
            .envs(inherited(["GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS"]))
            .envs([("GIT_ALLOW_PROTOCOL", protocols)])
            .settings(access.chain(more))
            .args(["--git-dir=.", "-c", "core.fsync=committed", "-c", "fetch.unpackLimit=1"])
            .args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"])
    }

    /// The caller holds the mirror's turn to fetch.
    pub(super) fn fetching(&self, mirror: &Mirror, config: &Config, address: NamedBy) -> Invocation<'_> {
        let options = ["--quiet", "--no-tags", "--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules"];
        self.reaching(mirror, config, address, vec![]).args(["fetch"]).args(options)
    }

    /// A partial clone cannot send content that it lacks. This gets what `tip` shares with its remote from there.
    pub(super) async fn fetch_promised(&self, mirror: &Mirror, tip: &CommitId, without_history: bool) -> Result<()> {
        let config = self.config().await?;
        let promisor = config.0.iter().find_map(|(key, _)| key.strip_prefix("remote.")?.strip_suffix(".promisor"));
        let remote = promisor.or(config.get("extensions.partialclone")).unwrap_or("origin");
        let own = self.git().args(["rev-list", "--boundary", tip.as_str(), "--not", &format!("--remotes={remote}")]);
        let own = own.run(self.reading()).await?;
        let shared = own.lines().filter_map(|line| line.strip_prefix('-')).chain(own.is_empty().then(|| tip.as_str()));
        self.fetching(mirror, &config, NamedBy::Operator)
            .args(without_history.then_some("--depth=1"))
            .args(["--", config.get(&format!("remote.{remote}.url")).unwrap_or(remote)])
            .args(shared.map(|commit| format!("{commit}:refs/remotes/promised/{commit}")))
            .run(format!("fetch what the partial clone {} lacks from {remote}", self.path.display()))
            .await
            .map(drop)
    }
}

impl Mirror {
    /// `tree` may also be a commit. One that the mirror lacks has no entries.
    pub(super) async fn top_entry(&self, tree: &str, name: &'static str) -> Result<Option<Oid>> {
        let tree = tree.to_owned();
        self.with("read a commit", move |objects| {
            let Ok(tree) = objects.find_object(super::oid(&tree)?, None) else { return Ok(None) };
            Ok(tree.peel_to_tree()?.get_name(name).map(|entry| entry.id()))
        })
        .await
    }
}
