//! Snapshots and records, for assertions.

use std::path::PathBuf;

use serde_json::Value;

use super::{App, CheckRun, Comment, Github, Issue, Pull, Run, Thread, git};

/// A request that was carried out. A repeat that GitHub accepts, like a second resolution of a thread, counts again.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    /// As REST shows it.
    pub actor: String,
    pub method: String,
    /// Like `/api/v3/repos/OWNER/NAME/pulls`, `/api/graphql` or `/OWNER/NAME.git/git-receive-pack`.
    pub path: String,
    /// For a push, `[{branch, from, to}]`.
    pub body: Value,
}

/// A REST or GraphQL request, and the answer that was made for it, also if a fault then lost that.
#[derive(Debug, Clone, PartialEq)]
pub struct Exchange {
    pub method: String,
    /// From `/api`, and percent-encoded as it came.
    pub path: String,
    pub query: Vec<(String, String)>,
    /// Null without a body, and a string if the body is not JSON.
    pub request: Value,
    pub authorization: Option<String>,
    pub status: u16,
    pub response: Value,
    /// A fault answered, and the request had no effect.
    pub injected: bool,
}

impl Github {
    /// Of the bare repository. It is for reading: the server does not notice changes made there.
    #[track_caller]
    pub fn path(&self, repository: &str) -> PathBuf {
        self.tell(repository, |state, repo| Ok(state.repos[repo].git.path.clone()))
    }

    /// What git prints in the bare repository, without the last newline.
    #[track_caller]
    pub fn git(&self, repository: &str, arguments: &[&str]) -> String {
        self.tell(repository, |state, repo| state.repos[repo].git.run(arguments))
    }

    #[track_caller]
    pub fn tip(&self, repository: &str, branch: &str) -> Option<String> {
        self.tell(repository, |state, repo| state.repos[repo].git.branches()).remove(branch)
    }

    /// A file's content at a branch or commit.
    #[track_caller]
    pub fn file(&self, repository: &str, at: &str, path: &str) -> Option<String> {
        let mut show = git::command();
        show.env("GIT_DIR", self.path(repository)).args(["cat-file", "blob", &format!("{at}:{path}")]);
        let shown = git::feed(&mut show, b"").ok().filter(|shown| shown.status.success())?;
        Some(String::from_utf8_lossy(&shown.stdout).into_owned())
    }

    /// How many files its Git LFS holds.
    #[track_caller]
    pub fn lfs_count(&self, repository: &str) -> usize {
        self.tell(repository, |state, repo| Ok(state.repos[repo].lfs.len()))
    }

    /// Also gives a pull request's issue.
    #[track_caller]
    pub fn issue(&self, repository: &str, number: u64) -> Issue {
        self.tell(repository, |state, repo| state.repos[repo].issue(number).cloned())
    }

    #[track_caller]
    pub fn pull(&self, repository: &str, number: u64) -> Pull {
        self.tell(repository, |state, repo| state.repos[repo].pull(number).cloned())
    }

    /// Open or not, oldest first.
    #[track_caller]
    pub fn pulls(&self, repository: &str) -> Vec<Pull> {
        self.tell(repository, |state, repo| Ok(state.repos[repo].pulls.values().cloned().collect()))
    }

    #[track_caller]
    pub fn comments(&self, repository: &str, number: u64) -> Vec<Comment> {
        self.issue(repository, number).comments
    }

    #[track_caller]
    pub fn threads(&self, repository: &str, number: u64) -> Vec<Thread> {
        self.pull(repository, number).threads
    }

    #[track_caller]
    pub fn check_runs(&self, repository: &str) -> Vec<CheckRun> {
        self.tell(repository, |state, repo| Ok(state.repos[repo].checks.values().flatten().cloned().collect()))
    }

    #[track_caller]
    pub fn runs(&self, repository: &str) -> Vec<Run> {
        self.tell(repository, |state, repo| Ok(state.repos[repo].runs.clone()))
    }

    /// Those of the manifest flow too.
    pub fn apps(&self) -> Vec<App> {
        self.lock().apps.clone()
    }

    /// By installation and user tokens. Minting and revoking tokens are left out.
    pub fn writes(&self) -> Vec<Write> {
        self.lock().writes.clone()
    }

    /// Every installation token, whether it still works or not.
    pub fn issued_tokens(&self) -> Vec<String> {
        self.lock().tokens.iter().map(|token| token.secret.clone()).collect()
    }

    /// How many requests the API has had, whether they are recorded or not, and how many it answered with 304.
    pub fn request_counts(&self) -> (u64, u64) {
        self.lock().request_counts
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.lock().exchanges.clone()
    }
}
