//! Reads the operator's files. They are read for each step, so an edit needs no restart.

use std::path::{Path, PathBuf};

use patchwright_core::contract::AgentChoice;
use patchwright_core::link::Address;
use patchwright_core::policy::Policy;
use patchwright_core::settings::{AgentSettings, Config, DEFAULT_AGENT, RepositorySettings, expand_home};
use patchwright_core::{Digest, Problem, toml_file};
use patchwright_protocol::Home;

use crate::failure::{Context, Result};
use crate::github::place::remotes;
use crate::machine::{read_optional, user_home};

pub struct Settings {
    pub config: Config,
    /// Absent if there is no `config.toml`.
    pub config_hash: Option<Digest>,
    /// The part of `config` for this repository.
    pub repository: RepositorySettings,
    pub policy: Policy,
    /// `[sandbox] readable`
    pub readable: Vec<PathBuf>,
}

/// For what needs no policy, and belongs to no checkout.
pub fn read_config(home: &Home) -> Result<Config> {
    toml_file::parse("config.toml", &read_optional(&home.config()).or_cannot("read config.toml")?)
}

/// It keeps the file's comments. The file is replaced whole or not at all, also through a link into a dotfiles repository.
pub fn edit_config(home: &Home, edit: impl FnOnce(&mut toml_edit::DocumentMut)) -> Result<()> {
    let (path, what) = (home.config(), "change config.toml");
    let text = String::from_utf8(read_optional(&path).or_cannot(what)?).or_cannot(what)?;
    let mut config: toml_edit::DocumentMut = text.parse().or_cannot(what)?;
    edit(&mut config);
    let real = path.canonicalize().unwrap_or(path);
    let unfinished = real.with_extension("toml.new");
    let keep_mode = |()| real.metadata().map_or(Ok(()), |old| std::fs::set_permissions(&unfinished, old.permissions()));
    std::fs::write(&unfinished, config.to_string())
        .and_then(keep_mode)
        .and_then(|()| std::fs::rename(&unfinished, &real))
        .or_cannot(what)
}

impl Settings {
    pub fn load(home: &Home, repository: &Path) -> Result<Self> {
        let read = |path: PathBuf| read_optional(&path).or_cannot(format!("read {}", path.display()));
        let user = user_home();
        let bytes = read(home.config())?;
        let config: Config = toml_file::parse("config.toml", &bytes)?;
        let resolve = |setting: &str, text: &String| {
            let path = expand_home(text, &user);
            let relative = || {
                Problem::new(format!("config.toml, {setting}: {text:?} is not a full path"), "start it with / or ~/")
            };
            path.is_absolute().then_some(path).ok_or_else(relative)
        };
        // A linked worktree is its main checkout's repository too.
        let main = git2::Repository::open(repository)
            .ok()
            .and_then(|objects| objects.commondir().parent()?.canonicalize().ok());
        let on_github = remotes(repository)
            .into_iter()
            .flat_map(|(_, address)| [address.key().to_lowercase(), address.name.to_string()]);
        let names: Vec<_> = on_github.map(PathBuf::from).chain(main).chain([repository.to_owned()]).collect();
        let mut own = RepositorySettings::default();
        for (path, settings) in &config.repositories {
            let name = match path.parse::<Address>() {
                Ok(address) if !path.starts_with(['/', '~']) => Some(address.key().to_lowercase().into()),
                _ => resolve("[repositories]", path)?.canonicalize().ok(),
            };
            if name.is_some_and(|name| names.contains(&name)) {
                own = settings.clone();
            }
        }
        Ok(Self {
            repository: own,
            policy: Policy::load(&read(home.policy())?, &user, &names, |path| path.canonicalize().ok())?,
            readable: config.sandbox.readable.iter().map(|path| resolve("[sandbox]", path)).collect::<Result<_>>()?,
            config_hash: (!bytes.is_empty()).then(|| Digest::of(bytes)),
            config,
        })
    }

    /// The agent that the task names, else the repository's, else the default.
    pub fn agent_name<'a>(&'a self, named: Option<&'a str>) -> &'a str {
        named.or(self.repository.agent.as_deref()).or(self.config.default_agent.as_deref()).unwrap_or(DEFAULT_AGENT)
    }

    pub fn agent(&self, name: &str) -> Result<AgentChoice> {
        let AgentSettings { protocol, command, env } = self.config.agent(name)?;
        Ok(AgentChoice { name: name.into(), protocol, command, env })
    }
}
