//! What the operator approves before any work starts.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::argv::Argv;
use crate::globs::Globs;
use crate::network::Hosts;
use crate::preview::Change;
use crate::recipe::{Proposed, time_limit};
use crate::service::Service;
use crate::settings::Protocol;
use crate::{BranchName, CommitId, Digest};

/// Text is held by digest, so that the log has none of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contract {
    pub goal: Digest,
    /// The operator's notes on earlier plans.
    pub notes: Vec<Digest>,
    /// A [`Plan`], with the acceptance criteria.
    pub plan: Option<Digest>,
    pub base_branch: BranchName,
    pub base: CommitId,
    pub branch: BranchName,
    /// The pull request's head, for a task that starts from one. Commands and instructions still come from `base`.
    pub start: Option<Change>,
    /// Where in the repository the task was made. Empty for the top.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// The copy of the operator's uncommitted work, for a task that starts from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_tree: Option<CommitId>,
    pub setup: Vec<Step>,
    pub checks: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formatters: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    /// The development server, which only the operator starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serve: Option<Step>,
    /// What setup may reach.
    #[serde(default, skip_serializing_if = "Hosts::is_empty")]
    pub hosts: Hosts,
    /// Build output that is kept from the base, beside the directories that are tagged as caches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caches: Vec<String>,
    /// Ignored files that are copied from the operator's checkout for the checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
    pub instructions: Vec<InstructionSource>,
    pub capabilities: Capabilities,
    pub agent: AgentChoice,
    pub budget: Budget,
    pub risk: Risk,
}

/// One command of the contract.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub run: Argv,
    pub network: bool,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub origin: Origin,
    pub gate: Gate,
    /// Empty for the top of the checkout.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cwd: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The files that it depends on, from the top of the repository. Empty means all.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub paths: Globs,
    /// The checks that must pass first, in the same checkout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

impl Step {
    pub fn new(proposed: Proposed, origin: Origin, gate: Gate) -> Self {
        let name = proposed.name();
        let Proposed { run, network, timeout, cwd, env, paths, after, .. } = proposed;
        Self { name, run, network, timeout, origin, gate, cwd, env, paths, after }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Operator,
    Repository,
    Detected,
}

/// What stands between the contract and each run, from the least to the most.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Gate {
    /// Sandboxed, and covered by the preparation approval.
    Open,
    /// Sandboxed, after a `command` approval.
    Confirm { why: String },
    /// Outside the sandbox, after a `command` approval.
    Unconfined { why: String },
}

/// What the agent may do beyond editing its worktree.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    pub network: bool,
    pub mcp_servers: Vec<String>,
    /// Its worktree gets the copied files too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reads_copies: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentChoice {
    pub name: String,
    pub protocol: Protocol,
    pub command: Argv,
    /// Names of the variables that it is given.
    pub env: Vec<String>,
}

/// The keys are those of `[budget]` in `config.toml`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub repair_rounds: u32,
    /// Time spent waiting for the operator does not count.
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "time_limit")]
    pub turn_time: Duration,
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "time_limit")]
    pub reply_time: Duration,
    pub turn_events: u64,
    pub turn_bytes: u64,
    pub line_bytes: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            repair_rounds: 3,
            turn_time: Duration::from_secs(2 * 60 * 60),
            reply_time: Duration::from_secs(60),
            turn_events: 500_000,
            turn_bytes: 512 << 20,
            line_bytes: 32 << 20,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstructionSource {
    pub kind: SourceKind,
    pub path: String,
    /// Of the source as it was read.
    pub hash: Digest,
    /// The directory that it governs; `.` is the whole repository.
    pub scope: String,
    /// Where two disagree, the lower number wins.
    pub precedence: u32,
    /// Whether Patchwright holds the task to it, or only tells the agent.
    pub enforced: bool,
    /// What the agent is given. Absent for sources that it reads in the worktree, or never.
    pub text: Option<Digest>,
}

/// In order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SourceKind {
    Operator,
    Task,
    Directory,
    Repository,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Risk {
    pub level: RiskLevel,
    pub reasons: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RiskLevel {
    #[default]
    Low,
    Medium,
    High,
}

impl Risk {
    pub fn raise(&mut self, level: RiskLevel, reason: impl Into<String>) {
        self.level = self.level.max(level);
        self.reasons.push(reason.into());
    }
}

// The doc comments on the fields go to the model, as the descriptions in its output schema.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Plan {
    /// A commit subject for the change, in the style of the repository's recent ones.
    pub subject: String,
    /// What will change and why, in a few sentences that can serve as the commit's body.
    pub summary: String,
    /// The steps, in order.
    pub steps: Vec<String>,
    /// Observable statements that hold once the request is met.
    pub acceptance: Vec<String>,
    /// Paths likely to change, relative to the repository's root.
    pub files: Vec<String>,
    /// What the request leaves open, each with the assumption that the plan makes. Usually empty.
    pub questions: Vec<String>,
}
