//! The operator's own title and body for the task's pull request.

use serde::{Deserialize, Serialize};

use super::Event;
use super::draft::Draft;
use crate::preview::{Action, Subject};
use crate::remote::Mutation;
use crate::{ApprovalId, CommitId, Digest, Problem};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wording {
    pub title: Digest,
    pub body: Digest,
    /// The body tells of this commit's evidence, so another commit gets a new body. The title lasts.
    pub head: CommitId,
}

impl Wording {
    /// Returns whether one of the actions opens a pull request.
    pub(super) fn apply(&self, actions: &mut [Action]) -> bool {
        actions.iter_mut().any(|action| {
            let Action::Github(write) = action else { return false };
            let Mutation::CreatePull { title, body, head, .. } = &mut write.mutation else { return false };
            title.clone_from(&self.title);
            if *head == self.head {
                body.clone_from(&self.body);
            }
            true
        })
    }
}

impl Draft {
    /// An approval is never changed: it is void, and another is asked for.
    pub(super) fn reword(&mut self, id: &ApprovalId, title: Digest, body: Digest) -> Result<(), Problem> {
        let refusal = || {
            Problem::new(
                format!("approval {id} is not a task's delivery that opens a pull request"),
                "there is no text to edit",
            )
        };
        let Subject::Delivery(mut delivery) = self.find_pending(id)?.preview.subject else { return Err(refusal()) };
        let wording = Wording { title, body, head: delivery.change.head.clone() };
        if !wording.apply(&mut delivery.actions) {
            return Err(refusal());
        }
        self.void("the pull request's text was edited", |approval| approval.id == *id);
        self.emit(Event::Reworded(wording));
        self.ask(Subject::Delivery(delivery));
        Ok(())
    }
}
