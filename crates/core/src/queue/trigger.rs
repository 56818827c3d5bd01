//! What people do on GitHub to ask for a task, and the part of policy that lets that count.

use serde::{Deserialize, Serialize};

use crate::globs::Globs;
use crate::link::Address;
use crate::{Problem, Timestamp};

const COMMAND: &str = "/patchwright";

/// Something that may be a trigger. Whether `by` has write access is still to be found out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// GitHub's id of the event or comment, which is the same however it was heard of.
    pub id: String,
    pub act: Act,
    pub by: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Act {
    Label(String),
    Assignment(String),
    Comment,
}

impl Call {
    pub fn words(&self) -> String {
        match &self.act {
            Act::Label(label) => format!("{} labelled it {label:?}", self.by),
            Act::Assignment(login) => format!("{} assigned it to {login}", self.by),
            Act::Comment => format!("{} commented {COMMAND}", self.by),
        }
    }
}

/// Only as the first word, so that quoting or explaining it starts nothing.
pub fn is_command(comment: &str) -> bool {
    comment.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case(COMMAND))
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// The daily cap is counted under it.
    pub name: String,
    #[serde(deserialize_with = "crate::globs::repositories")]
    pub repositories: Globs,
    #[serde(default)]
    labels: Vec<String>,
    #[serde(default)]
    assignees: Vec<String>,
    #[serde(default)]
    comments: bool,
    #[serde(default = "default_cap")]
    pub daily_cap: u32,
    pub agent: Option<String>,
}

fn default_cap() -> u32 {
    5
}

impl Trigger {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let is_deaf = self.labels.is_empty() && self.assignees.is_empty() && !self.comments;
        let message = format!("policy.toml, trigger {:?}: nothing sets it off", self.name);
        if is_deaf { Err(Problem::new(message, "give it `labels`, `assignees` or `comments = true`")) } else { Ok(()) }
    }

    pub fn covers(&self, repository: &Address) -> bool {
        self.repositories.matches(repository.key())
    }

    pub fn hears(&self, call: &Call) -> bool {
        let has = |names: &[String], name: &str| {
            names.iter().any(|known| known.trim().trim_start_matches('@').to_lowercase() == name.to_lowercase())
        };
        match &call.act {
            Act::Label(label) => has(&self.labels, label),
            Act::Assignment(login) => has(&self.assignees, login),
            Act::Comment => self.comments,
        }
    }
}
