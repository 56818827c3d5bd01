//! Takes an agent's requests to the operator, and the answers back. What cannot be shown exactly is declined.

use std::path::{Component, Path, PathBuf};

use patchwright_core::ApprovalId;
use patchwright_core::policy::Capability;
use patchwright_core::preview::Escalation;
use patchwright_core::task::Report;

use crate::agent::{Ask, RequestId, Session, Workspace};
use crate::failure::Result;
use crate::job::{Job, requested};
use crate::store::Text;

const MOST_WAITING: usize = 8;
/// For one turn, so that an agent that asks and withdraws cannot fill the log.
const MOST_ASKED: usize = 500;
const LARGEST_TEXT: usize = 256 << 10;

pub struct Escalations<'a> {
    job: &'a Job,
    /// Absent for a turn that may ask for nothing.
    worktree: Option<PathBuf>,
    waiting: Vec<(ApprovalId, RequestId)>,
    asked: usize,
}

impl<'a> Escalations<'a> {
    pub fn new(job: &'a Job, workspace: &Workspace) -> Self {
        Self {
            job,
            worktree: workspace.takes_requests().then(|| workspace.directory.clone()),
            waiting: vec![],
            asked: 0,
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn objection(&self, ask: &Ask) -> Result<Option<String>> {
        let Some(worktree) = &self.worktree else { return Ok(Some("this turn may ask for nothing".into())) };
        let length = ask.text.len() + ask.reason.as_ref().map_or(0, String::len);
        Ok(if self.waiting.len() >= MOST_WAITING || self.asked >= MOST_ASKED {
            Some("it has asked for too much".into())
        } else if length > LARGEST_TEXT || ask.directory.len() > 4096 {
            Some("it is too long to be read".into())
        } else if [&ask.text, &ask.directory].into_iter().any(|text| Text::new(text).content() != text) {
            Some("it holds something like a credential, so it cannot be shown exactly".into())
        } else if let Some(path) = ask.paths.iter().find(|path| !is_within(worktree, Path::new(path))) {
            Some(format!("{path} is not among the worktree's files"))
        } else {
            self.job
                .settings()?
                .policy
                .permit(Capability::Escalate, &self.job.contract()?.agent.name)
                .err()
                .map(|denial| denial.message)
        })
    }

    /// Returns why the request was declined, if that was done without the operator.
    pub async fn ask(&mut self, session: &mut dyn Session, request: RequestId, ask: Ask) -> Result<Option<String>> {
        if let Some(why) = self.objection(&ask)? {
            session.answer(&request, false);
            return Ok(Some(why));
        }
        self.asked += 1;
        let (text, reason) = (Text::new(&ask.text), ask.reason.as_deref().map(Text::new));
        let Ask { kind, directory, .. } = ask;
        let escalation = Escalation { kind, text: text.digest(), directory, reason: reason.as_ref().map(Text::digest) };
        let events =
            self.job.report_with(Report::AskRuntime(escalation), [text].into_iter().chain(reason).collect()).await?;
        match requested(&events) {
            Some(id) => self.waiting.push((id, request)),
            None => session.answer(&request, true),
        }
        Ok(None)
    }

    pub async fn pass_on_decisions(&mut self, session: &mut dyn Session) -> Result<()> {
        let task = self.job.live.borrow().clone();
        for (id, request) in std::mem::take(&mut self.waiting) {
            match task.approvals.iter().find(|approval| approval.id == id) {
                None => session.answer(&request, false),
                Some(approval) if approval.is_pending() => self.waiting.push((id, request)),
                Some(_) => match requested(&self.job.report_with(Report::Use(id), vec![]).await?) {
                    Some(asked_again) => self.waiting.push((asked_again, request)),
                    None => session.answer(&request, true),
                },
            }
        }
        Ok(())
    }

    pub async fn withdraw(&mut self, request: &RequestId) -> Result<()> {
        let Some(index) = self.waiting.iter().position(|(_, waiting)| waiting == request) else { return Ok(()) };
        self.job.report(Report::Withdraw(self.waiting.remove(index).0)).await
    }
}

/// Links are followed, and git's own file does not count as within.
fn is_within(worktree: &Path, path: &Path) -> bool {
    let path = worktree.join(path);
    let is_plain = path.components().all(|part| part != Component::ParentDir);
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok());
    let real =
        existing.and_then(|existing| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?)));
    let inner = real.as_ref().and_then(|real| real.strip_prefix(worktree).ok());
    is_plain && inner.is_some_and(|inner| inner.iter().all(|part| !part.eq_ignore_ascii_case(".git")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_within_only_if_it_leads_to_the_worktrees_files() {
        let directory = tempfile::tempdir().unwrap();
        let worktree = directory.path().canonicalize().unwrap();
        std::os::unix::fs::symlink("/etc", worktree.join("link")).unwrap();
        std::os::unix::fs::symlink("/nowhere", worktree.join("dangling")).unwrap();

        assert!(is_within(&worktree, &worktree.join(".codex/new/file")));
        for path in ["/etc/passwd", "../x", "new/../../x", "link/x", "dangling", ".git", "sub/.GIT/config"] {
            assert!(!is_within(&worktree, Path::new(path)), "{path}");
        }
    }
}
