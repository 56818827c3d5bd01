//! Builds what clients are shown.

use patchwright_core::approval::Approval;
use patchwright_core::preview::Subject;
use patchwright_core::task::Task;
use patchwright_core::{ApprovalId, Problem};
use patchwright_github::Host;
use patchwright_protocol::call::HaltCause;
use patchwright_protocol::view::{ApprovalView, EngineStatus, Sheet, TaskView};

use crate::engine::Engine;
use crate::failure::Result;

pub fn status(engine: &Engine) -> EngineStatus {
    EngineStatus {
        pid: std::process::id(),
        socket: engine.home.socket(),
        database: engine.home.database(),
        version: env!("CARGO_PKG_VERSION").into(),
        halted: engine.halt_cause(),
        working: engine.board.busy_count(),
        warming: engine.chores.warming(),
        sequence: *engine.store.head().borrow(),
    }
}

pub fn task(engine: &Engine, task: &Task) -> TaskView {
    let halt = engine.halt_cause().filter(|_| task.next().is_some()).map(HaltCause::problem);
    let (halt_reason, halt_hint) = halt.map(|Problem { message, hint, .. }| (message, hint)).unzip();
    TaskView {
        id: task.id.clone(),
        title: task.request.title.clone(),
        state: task.state(),
        stage: task.stage,
        reason: task.reason().or(halt_reason),
        hint: task.hold.as_ref().map(|hold| hold.reason.hint.clone()).or(halt_hint),
        activity: engine.board.activity(&task.id).filter(|_| !task.is_at_rest()),
        repository: task.request.repository.clone(),
        base_branch: task.request.base_branch.clone(),
        branch: task.contract.as_ref().map(|contract| contract.branch.clone()),
        worktree: task.worktree.as_ref().filter(|_| !task.collected).map(|worktree| worktree.path.clone()),
        base: task.base.clone(),
        head: task.head().cloned(),
        evidence: task.evidence.clone(),
        review: task.current_review().cloned(),
        approvals: task.pending().map(|pending| approval(task, pending)).collect(),
        github: task.request.github.clone(),
        pull_request: task
            .request
            .github
            .as_ref()
            .zip(task.pull)
            .map(|(link, number)| format!("{}/{}/pull/{number}", Host::named(&link.remote.host).web, link.remote.name)),
        is_at_rest: task.is_at_rest() || engine.halt_cause().is_some(),
        is_delivery_unknown: task.write.as_ref().is_some_and(|write| write.unknown),
        has_server: task.contract.as_ref().is_some_and(|contract| contract.serve.is_some()),
        server_url: engine.chores.url(&task.id),
        is_taken_over: task.taken_over,
        repairs: task.repairs,
        usage: task.usage,
        created_at: task.created_at,
        updated_at: task.updated_at,
    }
}

pub fn approval(task: &Task, approval: &Approval) -> ApprovalView {
    ApprovalView {
        id: approval.id.clone(),
        task: task.id.clone(),
        title: task.request.title.clone(),
        class: approval.class(),
        digest: approval.digest.clone(),
        status: approval.status.clone(),
        requested_at: approval.requested_at,
    }
}

pub async fn sheet(engine: &Engine, id: ApprovalId) -> Result<Sheet> {
    let (view, preview, texts, github) = engine
        .store
        .read(move |reader| {
            let found = reader.approval(&id)?;
            let texts = found
                .preview
                .subject
                .texts()
                .into_iter()
                .map(|digest| Ok((digest.clone(), reader.text(digest)?)))
                .collect::<Result<_>>()?;
            let task = reader.task(id.task().as_str())?;
            Ok((approval(&task, &found), found.preview, texts, task.request.github))
        })
        .await?;
    let written = match &preview.subject {
        Subject::Delivery(delivery) => {
            Some((delivery.since.as_ref().unwrap_or(&delivery.change.base), &delivery.change.head, &delivery.commits))
        }
        Subject::Merge(merge) => Some((&merge.landing.base, &merge.landing.result, &merge.landing.commits)),
        Subject::Errand(errand) => errand.range.as_ref().map(|(from, to)| (from, to, &errand.commits)),
        Subject::Preparation(_) | Subject::Runtime(_) | Subject::Command(_) => None,
    };
    let range = written.map(|(from, to, _)| (from.clone(), to.clone()));
    let mirror = engine.mirrors.of(&preview.repository);
    let (commits, files) = match range.clone().zip(written) {
        Some((range, (.., commits))) => {
            tokio::try_join!(mirror.describe(commits.clone()), mirror.changed_files(range))?
        }
        None => (vec![], vec![]),
    };
    Ok(Sheet { approval: view, preview, github, texts, range, commits, files })
}
