//! The one place where a write leaves for GitHub. Nothing is retried, and no redirect is followed.

use patchwright_core::remote::{Mutation, Receipt};
use patchwright_core::token::Authorized;
use patchwright_core::{BranchName, CommitId, Problem};
use patchwright_github::Failure;
use patchwright_github::api::{Answer, addressed};
use reqwest::Method;
use serde_json::{Value, json};

use super::Job;
use super::read::at_commit;

pub enum Call {
    Rest {
        method: Method,
        path: String,
        body: Option<Value>,
    },
    Graphql {
        field: &'static str,
        input: Value,
    },
    /// With a lease on `from`. Without `to`, it deletes the branch.
    Git {
        branch: BranchName,
        from: Option<CommitId>,
        to: Option<CommitId>,
    },
    Merge {
        number: u64,
        body: Value,
    },
}

pub enum Sent {
    Done(Receipt),
    /// GitHub does it in the background, and it may still fail.
    Accepted {
        ticket: Option<String>,
    },
    /// A compare-and-swap refused it, or the state that it needs has gone.
    Stale(String),
    /// GitHub has not caught up with our own push, and did nothing.
    TooEarly,
    Refused(Problem),
    /// It may have taken effect.
    Unknown,
}

/// Why an HTTP write gave no answer to use.
pub(super) enum Miss {
    Unsent(Failure),
    Failed(Failure),
}

pub(super) fn receipt_of(object: &Value) -> Receipt {
    Receipt { id: object["id"].as_u64(), url: object["html_url"].as_str().map(From::from), ..Receipt::default() }
}

impl Job<'_> {
    /// The proof of approval is in the signature so that no path can send without one.
    pub async fn send(&self, _: &Authorized, call: Call) -> Sent {
        let sent = match call {
            Call::Git { branch, from, to } => return self.push(&branch, from.as_ref(), to.as_ref()).await,
            Call::Merge { number, body } => self.merge(number, body).await,
            Call::Rest { method, path, body } => {
                self.rest(method, &path, body.as_ref()).await.map(|it| self.understand(&it))
            }
            Call::Graphql { field, input } => self.graphql(field, input).await,
        };
        sent.unwrap_or_else(|miss| self.explain(miss))
    }

    pub(super) async fn rest(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer, Miss> {
        self.request(method, format!("{}{path}", self.api.host.rest), body).await
    }

    /// It selects nothing more, so an error can only be about the mutation itself.
    async fn graphql(&self, field: &str, input: Value) -> Result<Sent, Miss> {
        let input_type = format!("{}{}Input", field[..1].to_uppercase(), &field[1..]);
        let query = format!("mutation($input: {input_type}!) {{ {field}(input: $input) {{ clientMutationId }} }}");
        let body = json!({ "query": query, "variables": { "input": input } });
        let answer = self.request(Method::POST, self.api.host.graphql.clone(), Some(&body)).await?;
        let data: Value = answer.data().map_err(Miss::Failed)?;
        Ok(if data[field].is_object() { Sent::Done(Receipt::default()) } else { Sent::Unknown })
    }

    async fn request(&self, method: Method, url: String, body: Option<&Value>) -> Result<Answer, Miss> {
        // On a connection of its own, an idle one that GitHub has dropped cannot leave the outcome in doubt.
        let request = self.credentials.sender.request(method, url).header("connection", "close");
        let request = addressed(request, self.api.token.as_ref());
        let response = if let Some(body) = body { request.json(body) } else { request }.send().await;
        let response = response.map_err(|error| match error.is_connect() || error.is_builder() {
            true => Miss::Unsent(error.into()),
            false => Miss::Failed(error.into()),
        })?;
        let answer = Answer::read(response).await.map_err(Miss::Failed)?;
        if answer.status.is_redirection() {
            let message = "it has moved, and a write follows no redirect".into();
            return Err(Miss::Failed(Failure::Refused { status: answer.status.as_u16(), message }));
        }
        Ok(answer)
    }

    fn understand(&self, answer: &Answer) -> Sent {
        let said: Value = answer.json().unwrap_or_default();
        let receipt = match self.mutation() {
            Mutation::UpdateBranch { .. } => return Sent::Accepted { ticket: None },
            Mutation::CreateBranch { at, .. } => return Sent::Done(at_commit(at)),
            Mutation::CreatePull { .. } => Receipt { id: said["number"].as_u64(), ..receipt_of(&said) },
            Mutation::Comment { .. } | Mutation::Reply { .. } | Mutation::Review { .. } | Mutation::CheckRun { .. } => {
                receipt_of(&said)
            }
            _ => return Sent::Done(Receipt { id: None, ..receipt_of(&said) }),
        };
        if receipt.id.is_some() { Sent::Done(receipt) } else { Sent::Unknown }
    }

    fn explain(&self, miss: Miss) -> Sent {
        let (status, message) = match miss {
            Miss::Failed(Failure::Unavailable(_)) => return Sent::Unknown,
            Miss::Failed(Failure::Refused { status, message }) => (status, message),
            Miss::Failed(failure) | Miss::Unsent(failure) => return Sent::Refused(failure.into()),
        };
        let says = |words: &str| message.to_lowercase().contains(words);
        match (self.mutation(), status) {
            (Mutation::CreatePull { head, .. }, 422)
                if says("no commits between") && self.just_pushed.contains(head) =>
            {
                Sent::TooEarly
            }
            (Mutation::CreateBranch { .. } | Mutation::CreatePull { .. }, 422) if says("already exists") => {
                Sent::Stale(message)
            }
            (Mutation::UpdateBranch { .. } | Mutation::Enqueue { .. }, 422) if says("expected") => Sent::Stale(message),
            (Mutation::Merge { .. }, 400 | 405 | 409) => Sent::Stale(format!("GitHub did not merge it: {message}")),
            _ => {
                if status == 401 {
                    self.credentials.forget(&self.api);
                }
                let hint = match status {
                    401 | 403 | 404 => "`patchwright doctor` checks the access",
                    _ => "put that right, and propose the write again",
                };
                Sent::Refused(Problem::new(
                    format!("GitHub refused to {} ({status}): {message}", self.mutation()),
                    hint,
                ))
            }
        }
    }
}
