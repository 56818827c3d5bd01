//! Follows Codex's items from their start, through their deltas, to transcript entries.

use std::collections::BTreeMap;

use patchwright_core::preview::EscalationKind;
use patchwright_core::redact::redact;
use patchwright_core::transcript::{Entry, Outcome};

use super::wire::{FileChange, Item, Params};
use crate::agent::{Ask, Happening};
use crate::process::output::Capture;

const MOST_OPEN: usize = 64;
const DELTA_BYTES: usize = 64 << 10;

enum Open {
    Message(Capture),
    Command(String, Capture),
    Patch(Vec<FileChange>),
}

#[derive(Default)]
pub struct Items {
    open: BTreeMap<String, Open>,
    pub last_message: String,
}

fn outcome(status: &str) -> Outcome {
    match status {
        "completed" => Outcome::Completed,
        "declined" => Outcome::Declined,
        "inProgress" => Outcome::Unfinished,
        _ => Outcome::Failed,
    }
}

fn paths(changes: &[FileChange]) -> Vec<String> {
    changes.iter().flat_map(|change| [&change.path].into_iter().chain(&change.kind.move_path)).cloned().collect()
}

/// The script inside "/bin/bash -c '…'", which is how Codex runs every command.
fn script(command: String) -> String {
    match shlex::split(&command).as_deref() {
        Some([shell, flag, script]) if shell.ends_with("sh") && matches!(flag.as_str(), "-c" | "-lc") => script.clone(),
        _ => command,
    }
}

impl Items {
    pub fn started(&mut self, item: Item) -> Option<Happening> {
        let (id, open, activity) = match item {
            Item::AgentMessage { id, .. } => (id, Open::Message(Capture::new(DELTA_BYTES)), "Writing".into()),
            Item::FileChange { id, changes, .. } => (id, Open::Patch(changes), "Editing".into()),
            Item::CommandExecution { id, command, .. } => {
                let command = script(command);
                let activity = format!("$ {}", redact(&command).lines().next().unwrap_or_default());
                (id, Open::Command(command, Capture::new(DELTA_BYTES)), activity)
            }
            Item::Reasoning { .. } => return Some(Happening::Activity("Thinking".into())),
            _ => return None,
        };
        if self.open.len() < MOST_OPEN {
            self.open.insert(id, open);
        }
        Some(Happening::Activity(activity))
    }

    pub fn delta(&mut self, id: &str, delta: &str) -> Option<Happening> {
        let (Open::Message(capture) | Open::Command(_, capture)) = self.open.get_mut(id)? else { return None };
        capture.push(delta).map(Happening::Activity)
    }

    pub fn completed(&mut self, item: Item) -> Option<Entry> {
        if let Item::AgentMessage { id, .. } | Item::CommandExecution { id, .. } | Item::FileChange { id, .. } = &item {
            self.open.remove(id);
        }
        Some(match item {
            Item::AgentMessage { text, .. } => {
                self.last_message.clone_from(&text);
                Entry::Message { text }
            }
            Item::Reasoning { summary } => {
                Entry::Thought { text: summary.filter(|parts| !parts.is_empty())?.join("\n") }
            }
            Item::CommandExecution { command, status, exit_code, aggregated_output, duration_ms, .. } => {
                Entry::Command {
                    command: script(command),
                    outcome: outcome(&status),
                    exit_code,
                    output: aggregated_output.unwrap_or_default(),
                    millis: duration_ms,
                }
            }
            Item::FileChange { changes, status, .. } => {
                Entry::Edit { paths: paths(&changes), outcome: outcome(&status) }
            }
            Item::McpToolCall { server, tool, status } => {
                Entry::Tool { name: format!("{server}: {tool}"), outcome: outcome(&status) }
            }
            Item::WebSearch { query } => {
                Entry::Tool { name: format!("web search: {query}"), outcome: Outcome::Completed }
            }
            Item::Other => return None,
        })
    }

    pub fn unfinished(&mut self) -> Vec<Entry> {
        let entry = |open| match open {
            Open::Message(capture) => {
                Some(capture.finish().0).filter(|text| !text.is_empty()).map(|text| Entry::Message { text })
            }
            Open::Command(command, capture) => Some(Entry::Command {
                millis: None,
                command,
                outcome: Outcome::Unfinished,
                exit_code: None,
                output: capture.finish().0,
            }),
            Open::Patch(changes) => Some(Entry::Edit { paths: paths(&changes), outcome: Outcome::Unfinished }),
        };
        std::mem::take(&mut self.open).into_values().filter_map(entry).collect()
    }

    /// Only a plain command can be shown exactly: not terminal input, and not a grant of the network.
    pub fn command_request(params: Params) -> Option<Ask> {
        let is_plain = params.kind.is_none_or(|kind| kind == "command") && params.network_approval_context.is_none();
        let (text, directory) = params.command.zip(params.cwd).filter(|_| is_plain)?;
        Some(Ask { kind: EscalationKind::Command, text, directory, paths: vec![], reason: params.reason })
    }

    /// The request has neither paths nor a diff. They came when the item started.
    pub fn edit_request(&self, params: Params) -> Option<Ask> {
        let (Open::Patch(changes), None) = (self.open.get(&params.item_id)?, params.grant_root) else { return None };
        let describe = |change: &FileChange| {
            let target = change.kind.move_path.as_ref().map(|path| format!(" to {path}")).unwrap_or_default();
            format!("{} {}{target}\n{}", change.kind.name, change.path, change.diff)
        };
        let text = changes.iter().map(describe).collect::<Vec<_>>().join("\n");
        Some(Ask {
            kind: EscalationKind::Edit,
            text,
            directory: String::new(),
            paths: paths(changes),
            reason: params.reason,
        })
    }
}
