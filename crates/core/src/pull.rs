//! What an open pull request waits for. Checks that are late, absent or pending are three different things.

use serde::{Deserialize, Serialize};

use crate::problem::some_of;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteCheck {
    pub name: String,
    pub status: CheckStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CheckStatus {
    Passed,
    /// It finished without judging, which GitHub lets pass.
    Skipped,
    Failed,
    Pending,
    /// Expected, and not reported yet.
    Late,
    /// Expected, and not reported in time.
    Absent,
}

impl CheckStatus {
    /// Of a check run or a workflow run, as REST or GraphQL words it. A word that is not known is never a pass.
    pub fn of_run(status: Option<&str>, conclusion: Option<&str>) -> Self {
        match conclusion.unwrap_or_default().to_ascii_lowercase().as_str() {
            _ if !status.is_some_and(|status| status.eq_ignore_ascii_case("completed")) => Self::Pending,
            "success" => Self::Passed,
            "neutral" | "skipped" => Self::Skipped,
            _ => Self::Failed,
        }
    }

    /// Of a commit status.
    pub fn of_state(state: Option<&str>) -> Self {
        match state.unwrap_or_default().to_ascii_lowercase().as_str() {
            "success" => Self::Passed,
            "pending" | "expected" => Self::Pending,
            _ => Self::Failed,
        }
    }
}

/// All of it is about one exact head.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    /// As a command takes it.
    pub address: String,
    pub is_draft: bool,
    pub is_queued: bool,
    /// `None` while GitHub works it out.
    pub is_mergeable: Option<bool>,
    /// GraphQL's `mergeStateStatus`.
    pub merge_state: String,
    /// GraphQL's `reviewDecision`. It is absent where no review is required.
    pub review_decision: Option<String>,
    pub reported: Vec<RemoteCheck>,
    pub required: Vec<String>,
    /// Whether the repository shows signs of CI.
    pub expects_checks: bool,
    /// Whether the time for checks to appear has passed.
    pub checks_are_due: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub words: String,
    /// Nothing will change by itself.
    pub needs_operator: bool,
}

impl Facts {
    /// Those reported, and those that should have been.
    pub fn checks(&self) -> Vec<RemoteCheck> {
        let status = if self.checks_are_due { CheckStatus::Absent } else { CheckStatus::Late };
        let missing =
            self.required.iter().filter(|name| self.reported.iter().all(|check| check.name != **name)).cloned();
        let any =
            (self.expects_checks && self.reported.is_empty() && self.required.is_empty()).then(|| "CI".to_owned());
        self.reported.iter().cloned().chain(missing.chain(any).map(|name| RemoteCheck { name, status })).collect()
    }

    pub fn named(&self, status: CheckStatus) -> Vec<String> {
        self.checks().into_iter().filter(|check| check.status == status).map(|check| check.name).collect()
    }

    /// Whether more results are on their way.
    pub fn is_running(&self) -> bool {
        self.checks().iter().any(|check| matches!(check.status, CheckStatus::Pending | CheckStatus::Late))
    }

    /// `None` means that it can be merged. Feedback that the agent has not heard is dealt with before this is asked.
    pub fn waiting(&self) -> Option<Waiting> {
        let with = |status| Some(self.named(status)).filter(|names| !names.is_empty()).map(|names| some_of(&names));
        let (words, needs_operator) = if self.is_queued {
            ("it is in the merge queue".into(), false)
        } else if let Some(names) = with(CheckStatus::Pending) {
            (format!("checks are running: {names}"), false)
        } else if let Some(names) = with(CheckStatus::Late) {
            (format!("checks have not been reported yet: {names}"), false)
        } else if let Some(names) = with(CheckStatus::Failed) {
            (
                format!(
                    "checks still fail, and the agent has had its turn: {names}. Steer the task, or try `patchwright github rerun {}`",
                    self.address
                ),
                true,
            )
        } else if let Some(names) = with(CheckStatus::Absent).filter(|_| !self.required.is_empty()) {
            (format!("required checks were never reported: {names}"), true)
        } else if self.is_draft {
            (format!("it is a draft, until `patchwright github ready {}`", self.address), true)
        } else {
            match (self.is_mergeable, self.review_decision.as_deref(), self.merge_state.as_str()) {
                (Some(false), ..) | (.., "DIRTY") => ("it conflicts with its base".into(), true),
                (_, Some("CHANGES_REQUESTED"), _) => {
                    ("a reviewer has asked for changes, and has not approved since".into(), false)
                }
                (_, Some("REVIEW_REQUIRED"), _) => ("it needs an approving review".into(), false),
                (None, ..) | (.., "UNKNOWN") => ("GitHub is working out whether it can be merged".into(), false),
                (.., "CLEAN" | "HAS_HOOKS") => return None,
                (.., "BEHIND") => ("its branch must first be brought up to date".into(), true),
                (.., state) => (format!("the repository's rules hold it back ({})", state.to_lowercase()), false),
            }
        };
        Some(Waiting { words, needs_operator })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(change: impl FnOnce(&mut Facts), expected: Option<(&str, bool)>) {
        let mut facts = Facts {
            address: "a/b#1".into(),
            is_mergeable: Some(true),
            merge_state: "CLEAN".into(),
            ..Facts::default()
        };
        change(&mut facts);
        let waiting = facts.waiting();
        assert_eq!(waiting.as_ref().map(|waiting| (waiting.words.as_str(), waiting.needs_operator)), expected);
    }

    fn build(status: CheckStatus) -> Vec<RemoteCheck> {
        vec![RemoteCheck { name: "build".into(), status }]
    }

    #[test]
    fn late_absent_and_pending_differ_and_none_is_green() {
        check(|facts| facts.reported = build(CheckStatus::Pending), Some(("checks are running: build", false)));
        check(|facts| facts.required = vec!["build".into()], Some(("checks have not been reported yet: build", false)));
        check(|facts| facts.expects_checks = true, Some(("checks have not been reported yet: CI", false)));
        let overdue = |facts: &mut Facts| {
            (facts.required, facts.checks_are_due, facts.reported) =
                (vec!["lint".into()], true, build(CheckStatus::Passed))
        };
        check(overdue, Some(("required checks were never reported: lint", true)));
        check(
            |facts| facts.reported = build(CheckStatus::Failed),
            Some((
                "checks still fail, and the agent has had its turn: build. Steer the task, or try `patchwright github rerun a/b#1`",
                true,
            )),
        );
    }

    #[test]
    fn ci_that_nobody_requires_and_that_never_came_is_shown_as_absent() {
        let facts = Facts {
            is_mergeable: Some(true),
            merge_state: "CLEAN".into(),
            expects_checks: true,
            checks_are_due: true,
            ..Facts::default()
        };
        assert_eq!((facts.waiting(), facts.named(CheckStatus::Absent)), (None, vec!["CI".into()]));
    }

    #[test]
    fn a_sole_operator_can_merge_and_nothing_unknown_can() {
        check(|facts| facts.reported = build(CheckStatus::Passed), None);
        check(
            |facts| facts.review_decision = Some("REVIEW_REQUIRED".into()),
            Some(("it needs an approving review", false)),
        );
        check(|facts| facts.is_mergeable = None, Some(("GitHub is working out whether it can be merged", false)));
        check(
            |facts| facts.merge_state = "SOMETHING_NEW".into(),
            Some(("the repository's rules hold it back (something_new)", false)),
        );
        check(|facts| facts.is_draft = true, Some(("it is a draft, until `patchwright github ready a/b#1`", true)));
    }
}
