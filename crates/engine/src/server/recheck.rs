//! Whether the base of a merge that the operator is looking at is still where its sheet says.

use patchwright_core::preview::{Action, Subject};
use patchwright_core::remote::Mutation;
use patchwright_core::task::{Command, Order};
use patchwright_protocol::call::RecheckBase;

use super::Answer;
use crate::engine::Engine;
use crate::failure::Result;
use crate::repo::operator::Repository;

impl Answer for RecheckBase {
    const WAITS: bool = true;

    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let name = self.id.task();
        let task = engine.store.read(move |reader| reader.task(name.as_str())).await?;
        let asked = task.pending().find(|approval| approval.id == self.id).map(|approval| &approval.preview.subject);
        let Some(Subject::Merge(merge)) = asked else { return Ok(()) };
        let action = &merge.landing.action;
        let (branch, tip) = match (action, action.mutation(), &task.request.github) {
            (Action::AdvanceBranch { repository, branch, .. }, ..) => {
                (branch, Repository::new(repository, engine.git(&engine.stopping)).tip(branch).await?)
            }
            (_, Some(Mutation::Merge { base, base_commit: Some(_), .. }), Some(link)) => {
                let reach = engine.reach(&(&link.remote).into(), &engine.settings(&task.request.repository)?).await?;
                (base, reach.api.tip(&link.remote.name, base).await?)
            }
            // A merge queue or a waiver has freed it from its base.
            _ => return Ok(()),
        };
        if tip.as_ref() != Some(&merge.landing.base) {
            let why = format!("the base has moved: {branch} is no longer at {}", merge.landing.base.short());
            engine.store.submit(&task.id, Command::Order(Order::Outdate { id: self.id, why }), vec![]).await?;
        }
        Ok(())
    }
}
