//! The GraphQL mutations. Each needs both `pull_requests` and `contents`.

use serde_json::{Value, json};

use super::fields::{Node, find, queue_entry, unsupported};
use super::{Failure, Resolved};
use crate::github::auth::{Caller, Need};
use crate::github::state::State;

pub fn perform(state: &mut State, caller: &Caller, name: &str, input: &Value) -> Result<Resolved, Failure> {
    let (payload, id) = match name {
        "markPullRequestReadyForReview" => ("MarkPullRequestReadyForReviewPayload", "pullRequestId"),
        "convertPullRequestToDraft" => ("ConvertPullRequestToDraftPayload", "pullRequestId"),
        "enqueuePullRequest" => ("EnqueuePullRequestPayload", "pullRequestId"),
        "resolveReviewThread" => ("ResolveReviewThreadPayload", "threadId"),
        _ => return Err(unsupported("Mutation", name)),
    };
    let (node, by) = (find(state, caller, &input[id])?, caller.login());
    let (repo, number) = match (&node, id) {
        (&Node::Pull(repo, number), "pullRequestId") | (&Node::Thread(repo, number, _), "threadId") => (repo, number),
        _ => return Err(Failure::new("NOT_FOUND", format!("{id} names a {}", node.type_name()))),
    };
    state.permit_author(caller, repo, number, &["pull_requests"])?;
    state.permit_author(caller, repo, number, &["contents"])?;
    let result = match name {
        "resolveReviewThread" => {
            state.set_resolved(repo, number, &by, input[id].as_str().unwrap_or_default(), true)?;
            Some(("thread", node))
        }
        "enqueuePullRequest" => {
            state.permit(caller, repo, Need::Write(&["contents"]))?;
            state.permit_workflows(
                caller,
                repo,
                &state.repos[repo].pull(number)?.base_sha,
                &state.repos[repo].pull(number)?.head,
            )?;
            state.enqueue(repo, number, &by, input["expectedHeadOid"].as_str())?;
            queue_entry(state, repo, number).map(|entry| ("mergeQueueEntry", entry))
        }
        _ => {
            state.set_draft(repo, number, &by, name == "convertPullRequestToDraft")?;
            Some(("pullRequest", node))
        }
    };
    let echo = json!({ "clientMutationId": input["clientMutationId"] });
    Ok(Resolved::One(Node::Record(payload, echo, result.into_iter().collect())))
}
