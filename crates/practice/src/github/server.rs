//! The way of every request: faults, credentials, rate limits, the effect, ETags and the record.

use std::collections::HashMap;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, Uri};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::auth::Caller;
use super::http::{Outcome, Request, Response};
use super::inspect::{Exchange, Write};
use super::state::{State, now};
use super::{Fault, Github, graphql, lfs, rest, smart};

/// The primary rate limit. Each caller has one count for REST and one for GraphQL.
pub struct Quota {
    limit: u64,
    window: i64,
    /// The count, and when it starts again.
    used: HashMap<(String, &'static str), (u64, i64)>,
}

impl Quota {
    pub fn new(limit: u64, window: i64) -> Self {
        Self { limit, window, used: HashMap::new() }
    }

    fn count(&mut self, caller: &Caller, resource: &'static str) -> &mut (u64, i64) {
        let who = match caller {
            Caller::App(app) => format!("app {app}"),
            Caller::Installation(token) => format!("installation {}", token.installation),
            _ => caller.login(),
        };
        let count = self.used.entry((who, resource)).or_default();
        if count.1 <= now() {
            *count = (0, now() + self.window);
        }
        count
    }
}

impl Default for Quota {
    fn default() -> Self {
        Self::new(5_000, 3_600)
    }
}

pub fn router(github: Github) -> Router {
    let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let (path, query) = (uri.path().to_owned(), uri.query().unwrap_or_default().to_owned());
        let json = serde_json::from_slice(&body).unwrap_or_default();
        let request = Request { method: method.to_string(), path, query, headers, body, json };
        // On a thread of its own, the request is carried out even if the client dies meanwhile.
        let served = tokio::task::spawn_blocking(move || serve(&github, &request)).await;
        served.unwrap_or_else(|panic| Some(Response::error(500, panic.to_string()))).map_or_else(hang_up, send)
    };
    Router::new().fallback(handler).layer(DefaultBodyLimit::disable())
}

fn send(response: Response) -> axum::response::Response {
    let mut builder = axum::http::Response::builder().status(response.status);
    for (name, value) in &response.headers {
        builder = builder.header(name, value);
    }
    let built = match response.json {
        Value::Null => builder.body(response.raw.into()),
        json => builder.header("content-type", "application/json; charset=utf-8").body(json.to_string().into()),
    };
    built.unwrap_or_else(|error| send(Response::error(500, error.to_string())))
}

/// A body that fails at once makes hyper close the connection before it has sent the head.
fn hang_up() -> axum::response::Response {
    let failure = Err::<Bytes, _>(std::io::Error::other("dropped on purpose"));
    axum::response::Response::new(Body::from_stream(futures_util::stream::iter([failure])))
}

/// `None` closes the connection.
fn serve(github: &Github, request: &Request) -> Option<Response> {
    let faults = github.lock().take_faults(request);
    let mut instead = None;
    for fault in &faults {
        match fault {
            Fault::Delay(delay) => std::thread::sleep(*delay),
            Fault::Before(hook) => hook(github),
            Fault::Fail(status) => instead = Some(Some(Response::error(*status, "Server Error"))),
            Fault::DropRequest => instead = Some(None),
            Fault::Limited(seconds) => {
                let refusal = Response::error(403, "You have exceeded a secondary rate limit.");
                instead = Some(Some(refusal.with("retry-after", seconds)));
            }
            _ => {}
        }
    }
    if let Some(response) = instead {
        github.lock().record(request, response.as_ref().unwrap_or(&Response::default()), true);
        return response;
    }
    let response = if request.path.starts_with("/api/") {
        github.lock().answer(request, faults.iter().any(|fault| matches!(fault, Fault::Stale)))
    } else if let Some((name, rest)) = lfs::split(request) {
        lfs::serve(&mut github.lock(), request, name, rest).unwrap_or_else(|refusal| refusal)
    } else if smart::is_git(request) {
        smart::serve(github, request)
    } else {
        rest::site(&mut github.lock(), request).unwrap_or_else(|refusal| refusal)
    };
    github.announce_pushes();
    let mut response = Some(response);
    for fault in &faults {
        match fault {
            Fault::After(hook) => hook(github),
            Fault::FailAfter(status) => response = Some(Response::error(*status, "Server Error")),
            Fault::DropReply => response = None,
            Fault::Exhausted => {
                let fields = response.iter().flat_map(|it| it.json["data"].as_object()).flat_map(|data| data.keys());
                let error = |field| json!({ "type": "RESOURCE_LIMITS_EXCEEDED", "path": [field], "message": "Resource limits for this query exceeded." });
                let (data, errors): (serde_json::Map<_, _>, Vec<_>) =
                    fields.map(|field| ((field.clone(), Value::Null), error(field))).unzip();
                response = Some(Response::ok(json!({ "data": data, "errors": errors })));
            }
            _ => {}
        }
    }
    response
}

impl State {
    fn answer(&mut self, request: &Request, stale: bool) -> Response {
        let response = self.identify(request).and_then(|caller| self.meter(request, &caller, stale));
        let response = response.unwrap_or_else(|refusal| refusal);
        self.record(request, &response, false);
        response
    }

    fn meter(&mut self, request: &Request, caller: &Caller, stale: bool) -> Outcome {
        if request.header("x-github-api-version").is_some_and(|version| version != "2022-11-28") {
            return Err(Response::error(400, "The practice GitHub speaks only API version 2022-11-28."));
        }
        let (resource, limit) = (if request.is_graphql() { "graphql" } else { "core" }, self.quota.limit);
        let is_spent = self.quota.count(caller, resource).0 >= limit;
        let response = match (is_spent, request.is_graphql()) {
            (true, true) => {
                Response::ok(json!({ "errors": [{ "type": "RATE_LIMITED", "message": "API rate limit exceeded" }] }))
            }
            (true, false) => Response::error(403, "API rate limit exceeded"),
            (false, _) => tagged(request, self.carry_out(request, caller, stale)),
        };
        let is_free = is_spent || response.status == 304 && !matches!(caller, Caller::Anonymous);
        let (used, reset) = self.quota.count(caller, resource);
        // A query's points are in its answer, if it asked for them.
        let cost = response.json["data"]["rateLimit"]["cost"].as_u64().unwrap_or(1);
        *used = limit.min(*used + if is_free { 0 } else { cost });
        Ok(response
            .with("x-ratelimit-limit", limit)
            .with("x-ratelimit-remaining", limit - *used)
            .with("x-ratelimit-used", used)
            .with("x-ratelimit-reset", reset)
            .with("x-ratelimit-resource", resource))
    }

    fn carry_out(&mut self, request: &Request, caller: &Caller, stale: bool) -> Response {
        let serve = if request.is_graphql() { graphql::serve } else { rest::serve };
        let response = serve(self, request, caller).unwrap_or_else(|refusal| refusal);
        if response.wrote {
            let (method, path) = (request.method.clone(), request.path.clone());
            self.writes.push(Write { actor: caller.login(), method, path, body: request.json.clone() });
        }
        let is_query =
            request.is_graphql() && !request.text("query").unwrap_or_default().trim_start().starts_with("mutation");
        if self.is_forgetful || !(request.method == "GET" || is_query) || matches!(response.status, 401 | 403) {
            return response;
        }
        let read = format!("{} {}", request.target(), request.json);
        if let Some(previous) = self.answers.get(&read).filter(|_| stale) {
            return previous.clone();
        }
        self.answers.insert(read, response.clone());
        response
    }

    fn record(&mut self, request: &Request, response: &Response, injected: bool) {
        if request.path.starts_with("/api/") {
            self.request_counts.0 += 1;
            self.request_counts.1 += u64::from(response.status == 304);
        }
        if request.path.starts_with("/api/") && !self.is_forgetful {
            let is_malformed = request.json.is_null() && !request.body.is_empty();
            self.exchanges.push(Exchange {
                method: request.method.clone(),
                path: request.path.clone(),
                query: request.parameters(),
                request: if is_malformed {
                    String::from_utf8_lossy(&request.body).into()
                } else {
                    request.json.clone()
                },
                authorization: request.header("authorization").map(String::from),
                status: response.status,
                response: response.json.clone(),
                injected,
            });
        }
    }
}

/// As on GitHub, a tag stops matching when the token changes, and does not cover the `Link` header.
fn tagged(request: &Request, response: Response) -> Response {
    if request.method != "GET" || response.status != 200 {
        return response;
    }
    let token = request.header("authorization").and_then(|header| header.rsplit(' ').next()).unwrap_or_default();
    let digest = Sha256::digest(format!("{token} {}", response.json));
    let tag = format!("\"{}\"", hex::encode(digest));
    let is_known = request.header("if-none-match").is_some_and(|known| known.contains(&tag));
    if is_known { Response::new(304, Value::Null) } else { response }.with("etag", format!("W/{tag}"))
}
