//! A model on loopback that speaks the Responses dialect and follows a script, for the real Codex to talk to.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// The answer to one request. An answer without a tool call ends the turn.
#[derive(Debug, Clone)]
pub enum Reply {
    Say(String),
    Shell(String),
    /// A command for which the model asks to leave the sandbox.
    Escalate(String),
    /// The lines between `*** Begin Patch` and `*** End Patch`.
    Patch(String),
    /// JavaScript, for the models whose only tool is code.
    Code(String),
    Status(u16),
    /// Begins to answer, and never finishes.
    Hang,
}

/// When a list runs out, the model makes a dull plan, says "Done." or has no objection.
#[derive(Default)]
pub struct Script {
    pub planning: VecDeque<Reply>,
    pub working: VecDeque<Reply>,
    pub reviewing: VecDeque<Reply>,
    /// The body of each request.
    pub requests: Vec<Value>,
    pub authorization: Option<String>,
}

type Shared = Arc<(Mutex<Script>, Condvar)>;

pub struct Model {
    shared: Shared,
    port: u16,
    _runtime: Runtime,
}

pub fn dull_plan() -> Value {
    json!({
        "subject": "Make add() add", "summary": "It subtracts.", "steps": ["Change the operator."],
        "acceptance": ["add(2, 3) is 5."], "files": ["calc.sh"], "questions": [],
    })
}

pub fn no_objection() -> Value {
    json!({ "summary": "It does what was asked.", "findings": [] })
}

impl Model {
    pub fn start() -> std::io::Result<Self> {
        let (shared, runtime) =
            (Shared::default(), tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?);
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let port = listener.local_addr()?.port();
        let router = Router::new()
            .route("/v1/responses", post(respond))
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Ok(Self { shared, port, _runtime: runtime })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// A `config.toml` with which Codex talks to this model and to nothing else. It ends inside the provider's table.
    pub fn codex_config(&self) -> String {
        format!(
            "model = \"gpt-5.5\"\nmodel_provider = \"scripted\"\ncheck_for_update_on_startup = false\nweb_search = \"disabled\"\n\
             [analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n\
             [model_providers.scripted]\nname = \"scripted\"\nbase_url = \"http://127.0.0.1:{}/v1\"\nwire_api = \"responses\"\n\
             request_max_retries = 0\nstream_max_retries = 0\n",
            self.port
        )
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.shared.0.lock().expect("not poisoned")
    }

    pub fn was_told(&self, words: &str) -> bool {
        self.script().requests.iter().any(|request| request.to_string().contains(words))
    }

    /// Blocks until the model has used up its working replies. False if that takes a minute.
    pub fn reaches_end_of_script(&self) -> bool {
        let waited = self
            .shared
            .1
            .wait_timeout_while(self.script(), Duration::from_secs(60), |script| !script.working.is_empty());
        waited.is_ok_and(|(_, waited)| !waited.timed_out())
    }
}

async fn respond(State(shared): State<Shared>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let (reply, number) = {
        let mut script = shared.0.lock().expect("not poisoned");
        let reply = match request["text"]["format"]["schema"]["properties"].as_object() {
            Some(fields) if fields.contains_key("findings") => {
                script.reviewing.pop_front().unwrap_or(Reply::Say(no_objection().to_string()))
            }
            Some(_) => script.planning.pop_front().unwrap_or(Reply::Say(dull_plan().to_string())),
            None => script.working.pop_front().unwrap_or(Reply::Say("Done.".into())),
        };
        script.authorization = headers.get("authorization").and_then(|value| value.to_str().ok()).map(String::from);
        script.requests.push(request);
        shared.1.notify_all();
        (reply, script.requests.len())
    };
    let id = format!("call_{number}");
    let command = |arguments: Value| json!({ "type": "function_call", "call_id": id, "name": "exec_command", "arguments": arguments.to_string() });
    let tool =
        |name: &str, input: String| json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input });
    let item = match reply {
        Reply::Say(text) => {
            json!({ "type": "message", "role": "assistant", "id": id, "content": [{ "type": "output_text", "text": text }] })
        }
        Reply::Shell(script) => command(json!({ "cmd": script, "yield_time_ms": 30_000 })),
        Reply::Escalate(script) => command(
            json!({ "cmd": script, "sandbox_permissions": "require_escalated", "justification": "It needs more." }),
        ),
        Reply::Patch(body) => tool("apply_patch", format!("*** Begin Patch\n{body}\n*** End Patch\n")),
        Reply::Code(javascript) => tool("exec", javascript),
        Reply::Status(code) => {
            return (StatusCode::from_u16(code).unwrap_or_default(), Json(json!({ "error": {} }))).into_response();
        }
        Reply::Hang => {
            let opening = frame(&json!({ "type": "response.created", "response": { "id": id } }));
            return streamed(Body::from_stream(
                stream::iter([Ok::<_, std::io::Error>(opening)]).chain(stream::pending()),
            ));
        }
    };
    let usage = json!({ "input_tokens": 100, "input_tokens_details": { "cached_tokens": 40 }, "output_tokens": 20, "total_tokens": 120 });
    let events = [
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": format!("response_{number}"), "usage": usage } }),
    ];
    streamed(events.iter().map(frame).collect::<String>().into())
}

fn frame(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
}

fn streamed(body: Body) -> Response {
    ([("content-type", "text/event-stream")], body).into_response()
}
