//! Requests and responses as plain values, GitHub's error shapes, and paging.

use axum::body::Bytes;
use axum::http::HeaderMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

/// The error is the response that refuses.
pub type Outcome<T = Response> = Result<T, Response>;

pub struct Request {
    pub method: String,
    /// Still percent-encoded, like `query`.
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn target(&self) -> String {
        if self.query.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, self.query) }
    }

    pub fn parameters(&self) -> Vec<(String, String)> {
        form_urlencoded::parse(self.query.as_bytes()).into_owned().collect()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters().into_iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Whether a filter is absent, or has this value.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        self.parameter(name).is_none_or(|wanted| wanted == value)
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.json[field].as_str()
    }

    pub fn required(&self, field: &str) -> Outcome<&str> {
        let given = self.text(field).filter(|text| !text.is_empty());
        given.ok_or_else(|| Response::error(422, format!("Invalid request.\n\n\"{field}\" wasn't supplied.")))
    }

    pub fn is_graphql(&self) -> bool {
        self.path == "/api/graphql"
    }

    /// The page that is asked for, as a list or under `field` beside a count.
    pub fn page<T>(&self, web: &str, items: &[T], field: Option<&str>, show: impl Fn(&T) -> Value) -> Response {
        let number = |name| self.parameter(name).and_then(|value| value.parse::<usize>().ok()).filter(|&n| n > 0);
        let (size, page) = (number("per_page").unwrap_or(30).min(100), number("page").unwrap_or(1));
        let last = items.len().div_ceil(size).max(1);
        let shown: Value = items.iter().skip((page - 1).saturating_mul(size)).take(size).map(show).collect();
        let mut response = Response::ok(match field {
            Some(field) => Value::from_iter([("total_count", items.len().into()), (field, shown)]),
            None => shown,
        });
        let kept = self.query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("page="));
        let kept = kept.fold(String::new(), |all, pair| all + pair + "&");
        let (back, on) = (page > 1, page < last);
        let links =
            [(back, page - 1, "prev"), (on, page.saturating_add(1), "next"), (on, last, "last"), (back, 1, "first")];
        let links = links.iter().filter(|link| link.0);
        let links: Vec<_> =
            links.map(|(_, to, rel)| format!("<{web}{}?{kept}page={to}>; rel=\"{rel}\"", self.path)).collect();
        if !links.is_empty() {
            response = response.with("link", links.join(", "));
        }
        response
    }
}

#[derive(Debug, Clone, Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// If it is null, `raw` is the body.
    pub json: Value,
    pub raw: Vec<u8>,
    /// It tells of a write that was carried out.
    pub wrote: bool,
}

impl Response {
    pub fn new(status: u16, json: Value) -> Self {
        Self { status, json, ..Self::default() }
    }

    pub fn ok(json: Value) -> Self {
        Self::new(200, json)
    }

    pub fn written(status: u16, json: Value) -> Self {
        Self { wrote: true, ..Self::new(status, json) }
    }

    pub fn plain(status: u16, text: impl Into<String>) -> Self {
        Self { status, raw: text.into().into_bytes(), ..Self::default() }.with("content-type", "text/plain")
    }

    pub fn redirect(location: String) -> Self {
        Self::new(302, Value::Null).with("location", location)
    }

    pub fn error(status: u16, message: impl Into<String>) -> Self {
        let manual = "https://docs.github.com/rest";
        Self::new(
            status,
            json!({ "message": message.into(), "documentation_url": manual, "status": status.to_string() }),
        )
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    /// A 422 whose `errors` are objects.
    pub fn invalid(message: impl Into<String>) -> Self {
        let mut response = Self::error(422, "Validation Failed");
        response.json["errors"] = json!([{ "code": "custom", "message": message.into() }]);
        response
    }

    /// A 422 whose `errors` are strings.
    pub fn unprocessable(message: &str) -> Self {
        let mut response = Self::error(422, "Unprocessable Entity");
        response.json["errors"] = json!([message]);
        response
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub fn message(&self) -> &str {
        self.json["message"].as_str().unwrap_or_default()
    }
}

pub fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The strings in a JSON list.
pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}
