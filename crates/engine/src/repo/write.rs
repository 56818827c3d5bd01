//! The only code that changes the operator's repository. It does so only for an [`Authorized`] action.

use std::fs;
use std::path::{Path, PathBuf};

use patchwright_core::preview::Action;
use patchwright_core::token::Authorized;
use patchwright_core::{BranchName, CommitId, Problem};

use super::git::Git;
use super::mirror::Mirror;
use super::operator::Repository;
use super::working_tree::in_the_way;
use crate::failure::{Context, Result, cannot};
use crate::process::Kind;

/// A fresh read. Returns why the action no longer fits, if it does not.
pub async fn staleness(git: Git, action: &Action) -> Result<Option<String>> {
    let Action::AdvanceBranch { repository, branch, from, .. } = action else {
        return Err(cannot("write", "the action is not local"));
    };
    let repository = Repository::new(repository, git);
    Ok(tokio::try_join!(repository.where_checked_out(branch), repository.moved(branch, from.as_ref()))?.1)
}

/// Settles a write by reading.
pub async fn took_effect(git: Git, action: &Action) -> Result<bool> {
    let Action::AdvanceBranch { repository, branch, to, .. } = action else {
        return Err(cannot("write", "the action is not local"));
    };
    Repository::new(repository, git).branch_holds(branch, to).await
}

/// An error does not prove that nothing happened. [`took_effect`] decides that. `copy` is of the uncommitted work that
/// the task started from.
pub async fn perform(git: Git, mirror: &Mirror, action: Authorized, copy: Option<&CommitId>) -> Result<()> {
    let Action::AdvanceBranch { repository, branch, from, to } = action.into_action() else {
        return Err(cannot("write", "the action is not local"));
    };
    let repository = Repository::new(&repository, git.clone());
    let write = |directory: &Path| {
        git.at(directory, Kind::Write).args(["-c", "core.fsync=all"]).envs([("GIT_REFLOG_ACTION", "patchwright")])
    };

    // This brings objects only. No ref moves, not even FETCH_HEAD. A commit that a branch is at has them all.
    let holders = repository.git().args(["for-each-ref", "--count=1", "--points-at", to.as_str(), "refs/heads"]);
    if !holders.output().await?.success().is_ok_and(|found| !found.is_empty()) {
        write(&repository.path)
            .args(["-c", "protocol.file.allow=always", "-c", "fetch.writeCommitGraph=false"])
            .args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune"])
            .args([mirror.path().as_os_str(), to.as_str().as_ref()])
            .run(format!("copy the commit into {}", repository.path.display()))
            .await?;
    }

    mirror.deliver_lfs(&repository, &to).await?;

    let Some(checkout) = repository.where_checked_out(&branch).await? else {
        let old = from.as_ref().map_or("", CommitId::as_str);
        let update =
            write(&repository.path).args(["update-ref", "-m", "patchwright", &branch.reference(), to.as_str(), old]);
        return update.run(format!("move {branch}")).await.map(drop);
    };
    // A merge has no compare-and-swap, so look once more, as late as possible.
    if let Some(why) = repository.moved(&branch, from.as_ref()).await? {
        return Err(Problem::new(why, "nothing was written"));
    }
    // Git refuses to overwrite an edit, also one that the merge brings along. It accepts a file that is staged as merged.
    if let Some((copy, from)) = copy.zip(from.as_ref()) {
        let carried = Repository::new(&checkout, git.clone()).carried(mirror, copy, [from, &to]).await?;
        let what = format!("bring your uncommitted files in {} up to the merge", checkout.display());
        write(&checkout).args(["update-index", "-z", "--index-info"]).input(carried.entries).run(&what).await?;
        for path in carried.removed.iter().map(|path| checkout.join(path)) {
            if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(path).or_cannot(&what)?;
            }
        }
        let update = write(&checkout).args(["checkout-index", "--force", "--index", "-z", "--stdin"]);
        update.input(carried.written.join("\0")).run(what).await?;
    }
    // Naming a strategy keeps `pull.twohead` from choosing one that never fast-forwards.
    let merge = write(&checkout)
        .args([
            "-c",
            &format!("branch.{branch}.mergeOptions="),
            "-c",
            "submodule.recurse=false",
            "merge",
            "--quiet",
            "--ff-only",
        ])
        .args([
            "--no-overwrite-ignore",
            "--no-autostash",
            "--no-verify-signatures",
            "--strategy=recursive",
            to.as_str(),
        ]);
    merge.output().await?.success().map(drop).map_err(|complaint| {
        let files: Vec<_> = complaint.lines().filter_map(|line| line.strip_prefix('\t')).collect();
        if files.is_empty() {
            return cannot(format!("fast-forward {branch} in {}", checkout.display()), complaint);
        }
        in_the_way(&checkout, &files)
    })
}

impl Repository {
    async fn moved(&self, branch: &BranchName, expected: Option<&CommitId>) -> Result<Option<String>> {
        Ok(match self.tip(branch).await? {
            tip if tip.as_ref() == expected => None,
            Some(tip) => Some(format!("{branch} has moved to {}", tip.short())),
            None => Some(format!("{branch} no longer exists")),
        })
    }

    /// Refuses while an unfinished git operation involves the branch.
    async fn where_checked_out(&self, branch: &BranchName) -> Result<Option<PathBuf>> {
        let listed = self.git().args(["worktree", "list", "--porcelain"]).run(self.reading()).await?;
        let mut found = None;
        for entry in listed.split("\n\n") {
            let path = Path::new(entry.lines().find_map(|line| line.strip_prefix("worktree ")).unwrap_or_default());
            let has = |wanted: &str| entry.lines().any(|line| line == wanted);
            let is_on_branch = has(&format!("branch {}", branch.reference()));
            if !path.exists() || !(is_on_branch || has("detached")) {
                continue;
            }
            let state =
                self.git.at(path, Kind::Operator).args(["rev-parse", "--absolute-git-dir"]).run(self.reading()).await?;
            let state = Path::new(&state);
            let names_branch = |file: &str| {
                fs::read_to_string(state.join(file)).is_ok_and(|text| {
                    text.lines().any(|line| line.trim_start_matches("refs/heads/") == branch.as_str())
                })
            };
            let on_branch = [
                ("MERGE_HEAD", "merge"),
                ("CHERRY_PICK_HEAD", "cherry-pick"),
                ("REVERT_HEAD", "revert"),
                ("rebase-apply", "`git am`"),
            ];
            let away = [
                ("rebase-merge/head-name", "rebase"),
                ("rebase-merge/update-refs", "rebase"),
                ("rebase-apply/head-name", "rebase"),
                ("BISECT_START", "bisect"),
            ];
            let unfinished = on_branch.iter().find(|(file, _)| is_on_branch && state.join(file).exists());
            if let Some((_, operation)) = unfinished.or(away.iter().find(|(file, _)| names_branch(file))) {
                return Err(Problem::new(
                    format!("a {operation} of {branch} is in progress in {}", path.display()),
                    "finish or abort it",
                ));
            }
            found = found.or(is_on_branch.then(|| path.to_owned()));
        }
        Ok(found)
    }
}
