//! Requests that read: conditional, paged, and mindful of rate limits. Nothing is retried here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use patchwright_core::{Problem, Timestamp};
use reqwest::header::{ETAG, HeaderMap, IF_NONE_MATCH, LINK, LOCATION};
use reqwest::{RequestBuilder, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Host;

const LARGEST_REPLY: usize = 32 << 20;
const MOST_PAGES: usize = 100;
const MOST_CACHED: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// A 4xx, or a GraphQL error under status 200.
    Refused {
        status: u16,
        message: String,
    },
    Limited {
        wait: Duration,
    },
    /// No answer, a 5xx, or an answer that makes no sense. A write may still have taken effect.
    Unavailable(String),
}

impl Failure {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404 | 410, .. })
    }

    /// GitHub's own, if it gave any.
    pub fn words(&self) -> &str {
        if let Self::Refused { message, .. } = self { message } else { "" }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused { status, message } => {
                Self::new(format!("GitHub answered {status}: {message}"), "`patchwright doctor` checks the access")
            }
            Failure::Limited { wait } => {
                Self::new("GitHub's rate limit is reached", format!("wait {} seconds", wait.as_secs())).passing()
            }
            Failure::Unavailable(why) => {
                Self::new(format!("GitHub is not available: {why}"), "check the network, and try again").passing()
            }
        }
    }
}

impl From<reqwest::Error> for Failure {
    /// Without the URL, which for a log holds a signature.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Unavailable(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

/// The primary rate limit that a request counted against.
#[derive(Debug, Clone, Copy)]
pub struct Quota {
    pub limit: u64,
    pub remaining: u64,
    pub resets_at: Timestamp,
}

/// A response with a status below 400.
#[derive(Debug, Clone)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    /// Sorts a response into an answer or a failure.
    pub async fn read(mut response: reqwest::Response) -> Result<Self, Failure> {
        let mut answer = Self { status: response.status(), headers: response.headers().clone(), body: vec![] };
        while let Some(chunk) = response.chunk().await? {
            answer.body.extend(chunk);
            if answer.body.len() > LARGEST_REPLY {
                return Err(Failure::Unavailable("its answer is larger than 32 MiB".into()));
            }
        }
        let status = answer.status.as_u16();
        if status < 400 {
            return Ok(answer);
        }
        let said: Value = answer.json().unwrap_or_default();
        // `errors` holds objects or strings.
        let details = said["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|error| error.as_str().or(error["message"].as_str()));
        let message = said["message"].as_str().into_iter().chain(details).collect::<Vec<_>>().join("; ");
        let is_limit = answer.header("retry-after").is_some()
            || answer.header("x-ratelimit-remaining") == Some("0")
            || message.contains("rate limit");
        Err(match status {
            500.. | 408 => Failure::Unavailable(format!("it answered {status}")),
            429 => answer.limit(),
            403 if is_limit => answer.limit(),
            _ => Failure::Refused { status, message },
        })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn tag(&self) -> Option<String> {
        self.header(ETAG.as_str()).map(String::from)
    }

    pub fn quota(&self) -> Option<Quota> {
        let number = |name| self.header(name)?.parse::<u32>().ok();
        let (limit, remaining) = (number("x-ratelimit-limit")?.into(), number("x-ratelimit-remaining")?.into());
        Some(Quota {
            limit,
            remaining,
            resets_at: Timestamp::from_millis(1000 * i64::from(number("x-ratelimit-reset")?)),
        })
    }

    fn limit(&self) -> Failure {
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let reset = number("x-ratelimit-reset")
            .filter(|_| number("x-ratelimit-remaining") == Some(0))
            .map(|reset| reset.saturating_sub(now) + 1);
        Failure::Limited { wait: Duration::from_secs(number("retry-after").or(reset).unwrap_or(60)) }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_slice(&self.body).map_err(not_understood)
    }

    /// The `data` of a GraphQL answer. Any error fails it, since partial data must not pass for whole.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let (data, failures) = self.data_by_field()?;
        match failures.into_iter().next() {
            Some((_, failure)) => Err(failure),
            None => serde_json::from_value(data).map_err(not_understood),
        }
    }

    /// For a query whose root fields have nothing to do with each other: its data, and the fields that failed. An error
    /// that names no field fails them all.
    pub fn data_by_field(&self) -> Result<(Value, Vec<(String, Failure)>), Failure> {
        let mut said: Value = self.json()?;
        let failed = |error: &Value| {
            let message = error["message"].as_str().unwrap_or_default().to_owned();
            let failure = match error["type"].as_str() {
                Some("RATE_LIMITED" | "RATE_LIMIT") => self.limit(),
                Some("NOT_FOUND") => Failure::Refused { status: 404, message },
                Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => Failure::Refused { status: 403, message },
                Some("UNPROCESSABLE" | "STALE_DATA") => Failure::Refused { status: 422, message },
                _ if message.contains("secondary rate limit") => self.limit(),
                _ => Failure::Unavailable(message),
            };
            match error["path"][0].as_str().filter(|_| said["data"].is_object()) {
                Some(field) => Ok((field.to_owned(), failure)),
                None => Err(failure),
            }
        };
        let failures = said["errors"].as_array().into_iter().flatten().map(failed).collect::<Result<_, _>>()?;
        Ok((said.get_mut("data").map(Value::take).unwrap_or_default(), failures))
    }

    pub fn next_page(&self) -> Option<String> {
        let link = self.header(LINK.as_str())?.split(',').find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('<')?.1.split_once('>')?.0.into())
    }
}

fn not_understood(error: serde_json::Error) -> Failure {
    Failure::Unavailable(format!("its answer is not understood: {error}"))
}

/// For one part of a path or one value in a query.
pub fn escape(text: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("%{byte:02X}")
        }
    };
    text.bytes().map(escape).collect()
}

/// Repeats nothing and follows nothing by itself, so the relay can write with it.
pub fn http_client() -> Result<reqwest::Client, Failure> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly and for macOS from Linux")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder().user_agent(concat!("patchwright/", env!("CARGO_PKG_VERSION")));
    let builder = builder.retry(reqwest::retry::never()).redirect(reqwest::redirect::Policy::none());
    Ok(builder.connect_timeout(Duration::from_secs(15)).timeout(Duration::from_secs(60)).build()?)
}

/// The headers that every request to the API has.
pub fn addressed(request: RequestBuilder, token: Option<&SecretString>) -> RequestBuilder {
    let request = request.header("accept", "application/vnd.github+json").header("x-github-api-version", "2022-11-28");
    match token {
        Some(token) => request.bearer_auth(token.expose_secret()),
        None => request,
    }
}

/// One host, read with one token or none. Clones share the ETags.
#[derive(Clone)]
pub struct Api {
    pub host: Host,
    pub token: Option<SecretString>,
    http: reqwest::Client,
    cache: Arc<Mutex<HashMap<String, Answer>>>,
}

impl Api {
    pub fn new(host: Host, token: Option<SecretString>) -> Result<Self, Failure> {
        Ok(Self { host, token, http: http_client()?, cache: Arc::default() })
    }

    /// Shares the connections, and not the ETags.
    pub fn with(&self, host: Host, token: Option<SecretString>) -> Self {
        Self { host, token, http: self.http.clone(), cache: Arc::default() }
    }

    /// The token goes only to the API's own origin.
    fn is_own(&self, url: &str) -> bool {
        Url::parse(url)
            .ok()
            .zip(Url::parse(&self.host.rest).ok())
            .is_some_and(|(url, own)| url.origin() == own.origin())
    }

    /// For a caller that keeps the ETag itself, and gets a 304 as it is. `target` is a path or a URL. It follows the redirect
    /// of a renamed repository.
    pub async fn get_unless(&self, target: &str, tag: Option<&str>) -> Result<Answer, Failure> {
        let mut url = if target.starts_with('/') { format!("{}{target}", self.host.rest) } else { target.into() };
        for _ in 0..3 {
            if !self.is_own(&url) {
                break;
            }
            let request = addressed(self.http.get(&url), self.token.as_ref());
            let request = tag.into_iter().fold(request, |request, tag| request.header(IF_NONE_MATCH, tag));
            let answer = Answer::read(request.send().await?).await?;
            match answer.header(LOCATION.as_str()) {
                _ if answer.status.is_success() || answer.status == StatusCode::NOT_MODIFIED && tag.is_some() => {
                    return Ok(answer);
                }
                Some(location) => url = location.into(),
                None => break,
            }
        }
        Err(Failure::Unavailable("it leads to another host, or in a circle".into()))
    }

    /// An unchanged answer costs no quota.
    async fn fetch(&self, url: String) -> Result<Answer, Failure> {
        let known = self.cache.lock().expect("not poisoned").get(&url).cloned();
        let answer = self.get_unless(&url, known.as_ref().and_then(Answer::tag).as_deref()).await?;
        if let Some(known) = known.filter(|_| answer.status == StatusCode::NOT_MODIFIED) {
            return Ok(known);
        }
        let mut cache = self.cache.lock().expect("not poisoned");
        if cache.len() >= MOST_CACHED {
            cache.clear();
        }
        cache.insert(url, answer.clone());
        Ok(answer)
    }

    /// `path` starts with a slash, and its parts are [`escape`]d.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.fetch(format!("{}{path}", self.host.rest)).await?.json()
    }

    /// Like [`Self::get`], where 404 and 410 are an answer.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        self.get(path).await.map(Some).or_else(|failure| if failure.is_not_found() { Ok(None) } else { Err(failure) })
    }

    /// Every page, or a failure: never a part. `field` names the list where a page is an object.
    pub async fn all<T: DeserializeOwned>(&self, path: &str, field: Option<&str>) -> Result<Vec<T>, Failure> {
        let (mut items, mut url) =
            (vec![], format!("{}{path}{}per_page=100", self.host.rest, if path.contains('?') { '&' } else { '?' }));
        for _ in 0..MOST_PAGES {
            let answer = self.fetch(url.clone()).await?;
            let mut page: Value = answer.json()?;
            let list = field.map_or(page.clone(), |field| page.get_mut(field).map(Value::take).unwrap_or_default());
            let list: Vec<T> = serde_json::from_value(list).map_err(not_understood)?;
            let is_full = list.len() == 100;
            items.extend(list);
            let Some(next) = answer.next_page() else {
                // A full last page keeps its ETag when a next one appears.
                is_full.then(|| self.cache.lock().expect("not poisoned").remove(&url));
                return Ok(items);
            };
            url = next;
        }
        Err(Failure::Unavailable(format!("{path} has more than {MOST_PAGES} pages")))
    }

    /// `selection` is what follows the word `query`. GitHub refuses a second, unnamed operation after it.
    pub async fn query<T: DeserializeOwned>(&self, selection: &str, variables: Value) -> Result<T, Failure> {
        self.send_query(selection, variables).await?.data()
    }

    pub async fn send_query(&self, selection: &str, variables: Value) -> Result<Answer, Failure> {
        let body = json!({ "query": format!("query {selection}"), "variables": variables });
        Answer::read(addressed(self.http.post(&self.host.graphql), self.token.as_ref()).json(&body).send().await?).await
    }

    /// The last `limit` bytes of a file that the API redirects to. The token does not go along.
    pub async fn download_tail(&self, path: &str, limit: usize) -> Result<String, Failure> {
        let answer = Answer::read(
            addressed(self.http.get(format!("{}{path}", self.host.rest)), self.token.as_ref()).send().await?,
        )
        .await?;
        let is_safe = |url: &&str| url.starts_with("https://") || self.is_own(url);
        let location = answer
            .header(LOCATION.as_str())
            .filter(is_safe)
            .ok_or_else(|| Failure::Unavailable("it gave no place for the file".into()))?;
        let (mut response, mut tail) = (self.http.get(location).send().await?.error_for_status()?, vec![]);
        while let Some(chunk) = response.chunk().await? {
            tail.extend(chunk);
            if tail.len() > 2 * limit {
                tail.drain(..tail.len() - limit);
            }
        }
        Ok(String::from_utf8_lossy(&tail[tail.len().saturating_sub(limit)..]).into_owned())
    }
}

/// The token of one of the operator's `gh` logins for a host, or of the active one. `gh` also honours `GH_TOKEN`.
pub async fn login_token(host: &patchwright_core::id::HostName, account: Option<&str>) -> Option<SecretString> {
    let mut gh = tokio::process::Command::new("gh");
    gh.args(["auth", "token", "--hostname", host.as_str()]).stdin(std::process::Stdio::null()).kill_on_drop(true);
    gh.args(account.map(|login| format!("--user={login}")));
    let said = tokio::time::timeout(Duration::from_secs(20), gh.output())
        .await
        .ok()?
        .ok()
        .filter(|said| said.status.success())?;
    String::from_utf8(said.stdout)
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty())
        .map(SecretString::from)
}
