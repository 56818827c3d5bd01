//! What an agent said and did, in a form that does not depend on the agent.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Planner,
    Implementer,
    Reviewer,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Entry {
    /// What Patchwright told the agent.
    Prompt {
        text: String,
    },
    Message {
        text: String,
    },
    Thought {
        text: String,
    },
    Command {
        command: String,
        outcome: Outcome,
        exit_code: Option<i32>,
        output: String,
        /// How long it ran, if the agent said.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        millis: Option<u64>,
    },
    Edit {
        paths: Vec<String>,
        outcome: Outcome,
    },
    Tool {
        name: String,
        outcome: Outcome,
    },
    Checklist {
        items: Vec<ChecklistItem>,
    },
    /// Patchwright's own remark on the turn.
    Notice {
        text: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Completed,
    Failed,
    Declined,
    /// The turn ended first.
    Unfinished,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChecklistItem {
    pub text: String,
    pub done: bool,
}

impl Entry {
    /// Every piece of free text in it.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Prompt { text } | Self::Message { text } | Self::Thought { text } | Self::Notice { text } => {
                vec![text]
            }
            Self::Command { command, output, .. } => vec![command, output],
            Self::Edit { paths, .. } => paths.iter_mut().collect(),
            Self::Tool { name, .. } => vec![name],
            Self::Checklist { items } => items.iter_mut().map(|item| &mut item.text).collect(),
        }
    }
}

/// Tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    /// The part of the input that the provider had cached.
    pub cached: u64,
    pub output: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
    }
}
