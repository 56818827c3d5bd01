//! Picks out of a signed payload which repository and number it is about. Nothing else in it is used.

use patchwright_core::id::HostName;
use patchwright_core::link::Address;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Those after which a snapshot can differ.
const USED: [&str; 15] = [
    "check_run",
    "check_suite",
    "delete",
    "issue_comment",
    "issues",
    "label",
    "merge_group",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "pull_request_review_thread",
    "push",
    "repository",
    "status",
    "workflow_run",
];

#[derive(Deserialize)]
struct Payload {
    repository: Repository,
    issue: Option<Numbered>,
    pull_request: Option<Numbered>,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
    html_url: String,
}

#[derive(Deserialize)]
struct Numbered {
    number: Option<u64>,
}

/// `None` for JSON that gives no reason to read anything.
pub fn subject(event: &str, body: &[u8], is_form: bool) -> serde_json::Result<Option<(HostName, u64, Option<u64>)>> {
    let field = is_form.then(|| form_urlencoded::parse(body).find(|(name, _)| name == "payload")).flatten();
    let json = field.as_ref().map_or(body, |(_, payload)| payload.as_bytes());

    match USED.contains(&event).then(|| serde_json::from_slice::<Payload>(json).ok()).flatten() {
        Some(Payload { repository, issue, pull_request }) => {
            let number = issue.or(pull_request).and_then(|it| it.number);
            Ok(repository.html_url.parse().ok().map(|address: Address| (address.host, repository.id, number)))
        }
        None => serde_json::from_slice::<IgnoredAny>(json).map(|_| None),
    }
}
