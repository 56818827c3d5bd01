//! Removes the files of tasks that are safely finished. Everything else is kept, with the reason.

use std::time::Duration;

use patchwright_core::TaskId;
use patchwright_core::problem::some_of;
use patchwright_core::task::{Command, Ending, Task};
use patchwright_protocol::view::Collection;

use crate::engine::Engine;
use crate::failure::{Context, Result};
use crate::machine::disk_is_full;
use crate::repo::checkout::{Purpose, tasks_directory};
use crate::repo::operator::Repository;
use crate::warm::DAY;

pub async fn collect(engine: &Engine) -> Result<Vec<Collection>> {
    engine.refuse_if_halted()?;
    let _alone = engine.collecting.lock().await;
    engine.warmth.expire(if disk_is_full(engine.home.path()) { Duration::ZERO } else { DAY });
    let entries = std::fs::read_dir(tasks_directory(&engine.home)).into_iter().flatten().flatten();
    let mut ids: Vec<TaskId> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    ids.sort();
    let mut collections = vec![];
    for id in ids {
        let (removed, reason) =
            collect_one(engine, &id).await.map_or_else(|kept| (false, kept.message), |reason| (true, reason));
        collections.push(Collection { task: id, removed, reason });
    }
    Ok(collections)
}

/// An error is a reason to keep it.
async fn collect_one(engine: &Engine, id: &TaskId) -> Result<String> {
    let name = id.clone();
    let task = engine.store.read(move |reader| reader.task(name.as_str())).await?;
    let keep = |reason: String| patchwright_core::Problem::new(reason, "");
    // These hold nothing but a commit, and are made again when they are needed.
    let copies = [Purpose::Read, Purpose::Check, Purpose::Trial].map(|purpose| engine.checkout(&task, purpose));
    engine.board.while_idle(id, || copies.iter().for_each(|copy| drop(copy.discard())));
    if task.ending.is_none() || engine.board.is_busy(id) {
        return Err(keep(format!("not merged ({})", task.state())));
    }
    if !engine.chores.in_worktree(id).is_empty() {
        return Err(keep("a shell or a server runs in its worktree".into()));
    }
    let worktree = engine.checkout(&task, Purpose::Work);
    if task.pull.is_some()
        && !task.only_reviews()
        && (matches!(task.ending, Some(Ending::Closed | Ending::MergedWithout))
            || task.head() != task.delivered.as_ref())
    {
        return Err(keep("its work was not merged".into()));
    }
    if !task.collected {
        if !is_safe_elsewhere(engine, &task).await? {
            return Err(keep(format!(
                "its commit is on none of its branches in {}",
                task.request.repository.display()
            )));
        }
        let (kept, ignored) = match &task.ending {
            Some(Ending::NoChange { left_out }) => (task.base.as_ref(), &left_out[..]),
            _ if task.change.as_ref().is_some_and(|change| Some(&change.base) != task.base.as_ref()) => {
                (task.base.as_ref(), &[][..])
            }
            // Someone else's commits came after the worktree's.
            _ if task.pull.is_some() => (task.worktree.as_ref().and_then(|worktree| worktree.head.as_ref()), &[][..]),
            _ => (task.head(), &[][..]),
        };
        if let Some(commit) = kept.filter(|_| !worktree.is_lost()) {
            let mut unsaved = worktree.unsaved(commit).await?;
            unsaved.extend(ignored.iter().filter(|path| worktree.files.join(path).exists()).cloned());
            if !unsaved.is_empty() {
                return Err(keep(format!("its worktree has work that is nowhere else: {}", some_of(&unsaved))));
            }
        }
    }
    // Recorded first, so that a half-removed worktree is not later taken for edited. A full disk needs the room first.
    let record = async || engine.store.submit(id, Command::Collect, vec![]).await.is_ok();
    let is_recorded = task.collected || record().await;
    for checkout in copies.iter().chain([&worktree]) {
        checkout.remove().await?;
    }
    if is_recorded || record().await {
        std::fs::remove_dir(tasks_directory(&engine.home).join(id.as_str()))
            .or_cannot("remove the task's directory")?;
    }
    Ok(task.reason().unwrap_or_default())
}

/// The operator may have reset the base branch since the merge.
async fn is_safe_elsewhere(engine: &Engine, task: &Task) -> Result<bool> {
    let (Some(Ending::Merged { .. } | Ending::DeliveredToClone), Some(head), Some(contract)) =
        (&task.ending, task.head(), &task.contract)
    else {
        return Ok(true);
    };
    // A pull request keeps its commits.
    if task.pull.is_some() {
        return Ok(true);
    }
    let repository = Repository::new(&task.request.repository, engine.git(&engine.stopping));
    Ok(repository.branch_holds(&contract.base_branch, head).await?
        || repository.branch_holds(&contract.branch, head).await?)
}
