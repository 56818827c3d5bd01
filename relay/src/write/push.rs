//! Pushing one commit to one branch with a lease, from a repository that holds nobody's settings.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use patchwright_core::remote::{Mutation, Writer};
use patchwright_core::{BranchName, CommitId, Problem};
use patchwright_protocol::Home;
use tokio::process::Command;

use super::read::at_commit;
use super::{Job, Sent, Trouble, refuse, renewing};
use crate::{file_problem, make_directory};

pub(super) const LONGEST_PUSH: Duration = Duration::from_secs(15 * 60);
/// All that git sees of the relay's environment: how to find programs, and how to reach the host.
const PASSED_ON: [&str; 11] = [
    "PATH",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
];

/// A bare repository for one push. It has no refs, and no objects of its own.
pub(super) struct Staging(PathBuf);

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Git outlives a relay that is killed. It holds this file's lock as its standard input, so the next relay can tell.
const RUNNING: &str = "running";

fn is_in_use(staging: &Path) -> bool {
    File::open(staging.join(RUNNING)).is_ok_and(|file| file.try_lock().is_err())
}

/// Removes what a relay that was killed has left.
pub fn sweep(home: &Home) {
    let left = fs::read_dir(home.relay().join("push")).into_iter().flatten().flatten().map(|entry| entry.path());
    left.filter(|path| !is_in_use(path)).for_each(|path| drop(Staging(path)));
}

impl Staging {
    fn mark(&self) -> std::io::Result<File> {
        let file = File::create(self.0.join(RUNNING))?;
        file.try_lock()?;
        Ok(file)
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.env_clear().envs(PASSED_ON.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        // With this home, curl finds no `.netrc` either.
        git.env("HOME", &self.0).env("GIT_DIR", &self.0).current_dir(&self.0);
        git.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("LC_ALL", "C"),
        ]);
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "credential.helper="])
            .stdin(Stdio::null())
            .kill_on_drop(true);
        git
    }

    async fn run(&self, arguments: &[&str]) -> Result<Output, Problem> {
        let ran = self.git().args(arguments).output().await;
        ran.map_err(|error| Problem::new(format!("cannot run git: {error}"), "install git, and put it on PATH"))
    }

    async fn require(&self, arguments: &[&str], otherwise: &str) -> Result<(), Problem> {
        let ran = self.run(arguments).await?;
        let problem = || Problem::new(format!("{otherwise}: {}", complaint(&ran)), "propose the write again");
        if ran.status.success() { Ok(()) } else { Err(problem()) }
    }

    fn borrow(&self, objects: &Path) -> Result<(), Problem> {
        let objects = objects.canonicalize().map_err(file_problem(objects))?;
        let alternates = [objects.as_os_str().as_encoded_bytes(), b"\n"].concat();
        fs::write(self.0.join("objects/info/alternates"), alternates).map_err(file_problem(&self.0))?;
        let shallow = objects.with_file_name("shallow");
        if shallow.exists() {
            fs::copy(&shallow, self.0.join("shallow")).map_err(file_problem(&shallow))?;
        }
        Ok(())
    }
}

fn complaint(ran: &Output) -> String {
    let said = String::from_utf8_lossy(&ran.stderr);
    said.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && *line != "remote:")
        .take(8)
        .collect::<Vec<_>>()
        .join("; ")
}

impl Job<'_> {
    fn staging_path(&self) -> PathBuf {
        self.credentials.home.relay().join("push").join(self.order.key.short())
    }

    pub(super) fn is_still_pushing(&self) -> bool {
        is_in_use(&self.staging_path())
    }

    /// Readies what a git write needs, and checks what can be checked on this machine.
    pub async fn stage(&mut self, objects: &Path) -> Result<(), Problem> {
        let (Mutation::Push { to: commit, .. } | Mutation::DeleteBranch { at: commit, .. }) = self.mutation() else {
            return Ok(());
        };
        let staging = Staging(self.staging_path());
        make_directory(&staging.0)?;
        let format = if commit.as_str().len() == 40 { "--object-format=sha1" } else { "--object-format=sha256" };
        staging
            .require(&["init", "--quiet", "--bare", "--template=", format], "cannot make a repository to push from")
            .await?;
        if let Mutation::Push { branch, from, to, rewinds, workflows, .. } = self.mutation() {
            staging.borrow(objects)?;
            staging
                .require(&["cat-file", "-e", &format!("{to}^{{commit}}")], "the mirror lacks the commit to push")
                .await?;
            // A lease by itself would permit a rewind.
            if let Some(from) = from.as_ref().filter(|_| !rewinds)
                && !staging.run(&["merge-base", "--is-ancestor", from.as_str(), to.as_str()]).await?.status.success()
            {
                let message =
                    format!("{} does not contain {}, so the push would rewind {branch}", to.short(), from.short());
                return Err(Problem::new(message, "a rewind needs an approval that says so"));
            }
            // GitHub itself holds an App's token to this.
            if !workflows && matches!(self.order.write.writer, Writer::Login { .. }) {
                renewing!(self.refuse_new_workflows(&staging, from.as_ref(), to))?;
            }
        }
        self.staging = Some(staging);
        Ok(())
    }

    /// Each commit that changes workflow files must be one that GitHub has already.
    async fn refuse_new_workflows(
        &self,
        staging: &Staging,
        from: Option<&CommitId>,
        to: &CommitId,
    ) -> Result<(), Trouble> {
        let mut known = Vec::from_iter(from.map(|from| format!("^{from}")));
        loop {
            let newest = ["rev-list", "-1", "--topo-order", to.as_str()].into_iter();
            let arguments: Vec<_> =
                newest.chain(known.iter().map(String::as_str)).chain(["--", ".github/workflows"]).collect();
            let listed = staging.run(&arguments).await?;
            let commit = String::from_utf8_lossy(&listed.stdout).trim().to_owned();
            if !listed.status.success() {
                return refuse(
                    format!("cannot read the commits to push: {}", complaint(&listed)),
                    "propose the write again",
                );
            } else if commit.is_empty() {
                return Ok(());
            } else if self
                .api
                .find::<serde::de::IgnoredAny>(&self.path(format!("git/commits/{commit}")))
                .await?
                .is_none()
            {
                return refuse(
                    format!("commit {commit} changes workflow files"),
                    "that needs an approval that says so",
                );
            }
            known.push(format!("^{commit}"));
        }
    }

    pub(super) async fn push(&self, branch: &BranchName, from: Option<&CommitId>, to: Option<&CommitId>) -> Sent {
        let (host, reference) = (&self.api.host, branch.reference());
        let spelt = |commit: Option<&CommitId>| commit.map(CommitId::to_string).unwrap_or_default();
        let staging = self.staging.as_ref().expect("a git write is staged first");
        let mut git = staging.git();
        match staging.mark() {
            Ok(running) => git.stdin(running),
            Err(error) => return Sent::Refused(file_problem(&staging.0)(error)),
        };
        git.envs(host.git_environment(self.api.token.as_ref()));
        // curl sends a request again if a connection that it has used before dies without an answer.
        git.args(["-c", &format!("http.{}/.extraHeader=Connection: close", host.web)]);
        git.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]);
        git.args(["push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]);
        git.arg(format!("--force-with-lease={reference}:{}", spelt(from)));
        git.arg(host.git_url(&self.name)).arg(format!("{}:{reference}", spelt(to)));
        let Ok(Ok(ran)) = tokio::time::timeout(LONGEST_PUSH, git.output()).await else { return Sent::Unknown };

        let (report, complaint) = (String::from_utf8_lossy(&ran.stdout), complaint(&ran));
        let status = report.lines().find_map(|line| match line.split('\t').collect::<Vec<_>>()[..] {
            [flag, refspec, summary] if refspec.ends_with(&reference) => Some((flag, summary)),
            _ => None,
        });
        let refused = |why: &str| {
            let hint = "check the branch's rules and the App's permissions; `patchwright doctor` checks the access";
            Sent::Refused(Problem::new(format!("GitHub refused to {}: {why}", self.mutation()), hint))
        };
        let has = |text: &str, signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        match status {
            Some((" " | "+" | "-" | "*" | "=", _)) if ran.status.success() => {
                Sent::Done(to.map(at_commit).unwrap_or_default())
            }
            Some(("!", why))
                if has(why, &["stale info", "cannot lock ref", "failed to update ref", "incorrect old value"]) =>
            {
                Sent::Stale(format!("branch {branch} moved just before the write"))
            }
            Some(("!", why)) if why.contains("rejected]") => refused(&format!("{why}; {complaint}")),
            None if has(
                &complaint,
                &["returned error: 40", "returned error: 429", "could not read Username", "' not found"],
            ) =>
            {
                refused(&complaint)
            }
            _ => Sent::Unknown,
        }
    }
}
