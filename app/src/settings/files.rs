//! The operator's files, which the command line and the engine read too. All of this waits for the disk.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::PathBuf;

use patchwright_core::policy::Policy;
use patchwright_core::queue::Tuning;
use patchwright_core::settings::{Config, DEFAULT_AGENT};
use patchwright_core::{Problem, toml_file};
use patchwright_protocol::Home;
use toml_edit::{DocumentMut, Item, Table, Value};

use crate::prelude::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum File {
    Config,
    Policy,
    Queue,
    Instructions,
}

impl File {
    pub const ALL: [Self; 4] = [Self::Config, Self::Policy, Self::Queue, Self::Instructions];

    pub fn name(self) -> &'static str {
        ["config.toml", "policy.toml", "queue.toml", "instructions.md"][self as usize]
    }

    pub fn path(self, home: &Home) -> PathBuf {
        home.path().join(self.name())
    }

    fn cannot(self, verb: &str, error: impl std::fmt::Display) -> Problem {
        Problem::new(format!("cannot {verb} {}: {error}", self.name()), "check the file in Patchwright's home")
    }

    pub fn read(self, home: &Home) -> Result<String> {
        match std::fs::read_to_string(self.path(home)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(|error| self.cannot("read", error)),
        }
    }

    /// Refuses a text that the engine could not read, and a file that is no longer `was`.
    pub fn write(self, home: &Home, was: &str, text: &str) -> Result<()> {
        let user = std::env::home_dir().unwrap_or_default();
        match self {
            Self::Config => drop(toml_file::parse::<Config>(self.name(), text.as_bytes())?),
            Self::Policy => drop(Policy::load(text.as_bytes(), &user, &[], |path| path.canonicalize().ok())?),
            Self::Queue => drop(Tuning::load(text.as_bytes())?),
            Self::Instructions => {}
        }
        if self.read(home)? != was {
            return Err(Problem::new(
                format!("{} has changed since it was opened", self.name()),
                "copy your edit, reload, and make it again",
            ));
        }
        crate::memory::replace(&self.path(home), text.as_bytes()).map_err(|error| self.cannot("write", error))
    }
}

pub fn config(home: &Home) -> Result<Config> {
    toml_file::parse(File::Config.name(), File::Config.read(home)?.as_bytes())
}

pub fn agents(config: &Config) -> Vec<String> {
    config.agents.keys().cloned().chain([DEFAULT_AGENT.into()]).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Sets `key`, which may be in a table, and leaves all else as it is: the comment beside the old value too.
pub fn with_value(text: &str, key: &str, mut value: Value) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|error| File::Config.cannot("edit", error))?;
    let (table, name) = match key.split_once('.') {
        Some((table, name)) => (document.entry(table).or_insert(Item::Table(Table::new())), name),
        None => (document.as_item_mut(), key),
    };
    let slot =
        table.as_table_like_mut().ok_or_else(|| File::Config.cannot("edit", format!("{key} is not in a table")))?;
    match slot.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(slot.insert(name, Item::Value(value))),
    }
    Ok(document.to_string())
}
