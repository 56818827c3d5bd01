//! The parts of Codex's messages that we read. Unknown fields, items and notifications are ignored.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

/// Codex's request ids overlap ours, so only `method` tells a request from a reply.
#[derive(Deserialize)]
pub struct Message {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub params: Option<Box<RawValue>>,
    pub result: Option<Box<RawValue>>,
    pub error: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Failure {
    pub message: String,
    pub codex_error_info: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Initialized {
    pub user_agent: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    pub account: Option<IgnoredAny>,
    pub requires_openai_auth: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConfigRead {
    pub config: Config,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub mcp_servers: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct Named {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadOpened {
    pub thread: Named,
    #[serde(default)]
    pub model_provider: String,
    pub active_permission_profile: Option<Named>,
}

#[derive(Deserialize)]
pub struct TurnStarted {
    pub turn: Named,
}

/// The parameters of every notification and request that we act on.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Params {
    pub thread_id: String,
    pub turn_id: Option<String>,
    pub turn: Option<Turn>,
    pub item: Option<Item>,
    pub item_id: String,
    pub delta: String,
    pub token_usage: Option<TokenUsage>,
    pub plan: Vec<PlanStep>,
    pub error: Option<Failure>,
    pub will_retry: bool,
    pub request_id: Option<Value>,
    pub kind: Option<String>,
    pub command: Option<String>,
    pub cwd: Option<String>,
    pub reason: Option<String>,
    pub grant_root: Option<String>,
    pub network_approval_context: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub id: String,
    pub status: String,
    pub error: Option<Failure>,
    pub items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Item {
    AgentMessage {
        id: String,
        text: String,
    },
    Reasoning {
        summary: Option<Vec<String>>,
    },
    CommandExecution {
        id: String,
        command: String,
        status: String,
        exit_code: Option<i32>,
        aggregated_output: Option<String>,
        duration_ms: Option<u64>,
    },
    FileChange {
        id: String,
        changes: Vec<FileChange>,
        status: String,
    },
    McpToolCall {
        server: String,
        tool: String,
        status: String,
    },
    WebSearch {
        query: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    #[serde(default)]
    pub diff: String,
}

#[derive(Deserialize)]
pub struct ChangeKind {
    #[serde(rename = "type")]
    pub name: String,
    pub move_path: Option<String>,
}

#[derive(Deserialize)]
pub struct TokenUsage {
    pub last: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Deserialize)]
pub struct PlanStep {
    pub step: String,
    pub status: String,
}
