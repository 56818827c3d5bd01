//! Which two versions a review compares.

use patchwright_core::CommitId;

use crate::prelude::*;
use crate::task::TaskModel;

pub type Commits = (CommitId, CommitId);

#[derive(Clone, PartialEq)]
pub struct Scope {
    pub title: &'static str,
    /// Without one: the task's whole change, with what the agent has not finished.
    pub range: Option<Commits>,
    /// The base has moved between the two, so other people's work shows as well.
    pub includes_base: bool,
}

/// `covered` is what an approval covers, and comes first.
pub fn scopes(model: &TaskModel, covered: Option<&Commits>, cx: &App) -> Vec<Scope> {
    let scope = |title, range| Scope { title, range, includes_base: false };
    let mut scopes =
        vec![covered.map_or(scope("All changes", None), |range| scope("This approval", Some(range.clone())))];
    let Some((task, head)) = model.task(cx).and_then(|task| Some((task, task.head.as_ref()?))) else { return scopes };
    if covered.is_some_and(|(from, to)| to == head && Some(from) != task.base.as_ref()) {
        scopes.push(scope("All changes", None));
    }
    for (title, was_approved) in [("Since my last approval", true), ("Since I last declined", false)] {
        scopes.extend(model.last_decided(was_approved).map(|seen| Scope {
            includes_base: task.base.as_ref() != Some(&seen.base),
            ..scope(title, Some((seen.head.clone(), head.clone())))
        }));
    }
    scopes
}
