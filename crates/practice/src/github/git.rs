//! One bare repository, worked on with git's plumbing. Nothing here needs more than git 2.39.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::http::{Outcome, Response};

#[derive(Default)]
pub struct Bare {
    pub path: PathBuf,
    facts: RefCell<HashMap<String, String>>,
}

pub struct Change {
    pub path: String,
    pub status: &'static str,
    pub additions: u64,
    pub deletions: u64,
}

/// Git with none of the caller's configuration.
pub fn command() -> Command {
    let path = std::env::var_os("PATH").unwrap_or_else(|| OsString::from("/usr/bin:/bin"));
    let mut git = Command::new("git");
    git.env_clear().env("PATH", path).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.env("GIT_COMMITTER_NAME", "GitHub").env("GIT_COMMITTER_EMAIL", "noreply@github.invalid");
    git
}

pub fn feed(git: &mut Command, input: &[u8]) -> Outcome<Output> {
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(broken)?;
    let mut stdin = child.stdin.take().expect("it is piped");
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().map_err(broken)
    })
}

fn printed(git: &mut Command, input: &[u8]) -> Outcome<String> {
    let ran = feed(git, input)?;
    match ran.status.success() {
        true => Ok(String::from_utf8_lossy(&ran.stdout).trim_end().into()),
        false => Err(broken(String::from_utf8_lossy(&ran.stderr))),
    }
}

fn broken(why: impl std::fmt::Display) -> Response {
    Response::error(500, format!("git failed: {why}"))
}

pub fn email(login: &str) -> String {
    format!("{login}@users.github.invalid")
}

impl Bare {
    /// A fork borrows its parent's objects, as on GitHub.
    pub fn create(path: PathBuf, branch: &str, parent: Option<&Path>) -> Outcome<Self> {
        printed(
            command().args(["init", "--quiet", "--bare", "--template=", "--initial-branch", branch]).arg(&path),
            b"",
        )?;
        let settings = "[gc]\nauto = 0\n[maintenance]\nauto = false\n[core]\nhooksPath = ../hooks\nfsync = none\n\
                        [http]\nreceivepack = true\n[receive]\nautogc = false\nhideRefs = refs/pull\n\
                        [uploadpack]\nallowAnySHA1InWant = true\nallowFilter = true\n";
        let config = std::fs::OpenOptions::new().append(true).open(path.join("config"));
        config.and_then(|mut config| config.write_all(settings.as_bytes())).map_err(broken)?;
        if let Some(parent) = parent {
            let line = format!("{}\n", parent.join("objects").display());
            std::fs::write(path.join("objects/info/alternates"), line).map_err(broken)?;
        }
        Ok(Self { path, facts: RefCell::default() })
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = command();
        git.current_dir(&self.path).env("GIT_DIR", &self.path).args(arguments);
        git
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome<String> {
        printed(&mut self.git(arguments), b"")
    }

    /// For questions about commits named by SHA, whose answers never change.
    pub fn fact(&self, arguments: &[&str]) -> Outcome<String> {
        let question = arguments.join("\0");
        if let Some(known) = self.facts.borrow().get(&question) {
            return Ok(known.clone());
        }
        let answer = self.run(arguments)?;
        self.facts.borrow_mut().insert(question, answer.clone());
        Ok(answer)
    }

    /// Spares git the questions about a commit on top of `base` that only adds these files, each with so many lines.
    pub fn foresee(&self, base: &str, head: &str, files: &[(String, usize)]) {
        let (range, mut facts) = (format!("{base}...{head}"), self.facts.borrow_mut());
        let mut know = |question: &[&str], answer: String| facts.insert(question.join("\0"), answer);
        know(&["merge-tree", "--write-tree", base, head], format!("{head}^{{tree}}"));
        let (counts, kinds) =
            files.iter().map(|(path, lines)| (format!("{lines}\t0\t{path}\0"), format!("A\0{path}\0"))).unzip();
        know(&["diff", "--no-renames", "-z", "--numstat", &range], counts);
        know(&["diff", "--no-renames", "-z", "--name-status", &range], kinds);
    }

    pub fn import(&self, stream: &str) -> Outcome<()> {
        printed(&mut self.git(&["fast-import", "--quiet", "--date-format=now"]), stream.as_bytes()).map(drop)
    }

    pub fn fetch(&self, from: &Path, refspec: &str) -> Outcome<()> {
        printed(self.git(&["fetch", "--quiet", "--no-tags", "--"]).arg(from).arg(refspec), b"").map(drop)
    }

    pub fn branches(&self) -> Outcome<BTreeMap<String, String>> {
        let listed = self.run(&["for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"])?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, sha)| (name.into(), sha.into()))
            .collect())
    }

    pub fn set_branch(&self, branch: &str, sha: &str) -> Outcome<()> {
        self.run(&["update-ref", &format!("refs/heads/{branch}"), sha]).map(drop)
    }

    pub fn find_commit(&self, sha: &str) -> Option<String> {
        let is_sha = sha.len() >= 7 && sha.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_sha.then(|| self.fact(&["rev-parse", "--verify", &format!("{sha}^{{commit}}")]).ok())?
    }

    /// What `head` has and `base` lacks, oldest first.
    pub fn commits(&self, base: &str, head: &str) -> Outcome<Vec<String>> {
        let listed = self.fact(&["rev-list", "--reverse", "--topo-order", &format!("{base}..{head}")])?;
        Ok(listed.lines().map(String::from).collect())
    }

    /// Since the merge base.
    pub fn changes(&self, base: &str, head: &str) -> Outcome<Vec<Change>> {
        let range = format!("{base}...{head}");
        let list = |form| self.fact(&["diff", "--no-renames", "-z", form, &range]);
        let (counts, kinds) = (list("--numstat")?, list("--name-status")?);
        let changes = counts.split_terminator('\0').zip(kinds.split('\0').step_by(2)).map(|(line, kind)| {
            let mut parts = line.splitn(3, '\t');
            let mut count = || parts.next().and_then(|count| count.parse().ok()).unwrap_or(0);
            let (additions, deletions) = (count(), count());
            let status = match kind {
                "A" => "added",
                "D" => "removed",
                _ => "modified",
            };
            Change { path: parts.next().unwrap_or_default().into(), status, additions, deletions }
        });
        Ok(changes.collect())
    }

    pub fn patch(&self, base: &str, head: &str, path: &str) -> String {
        let diff =
            self.fact(&["diff", &format!("{base}...{head}"), "--", &format!(":(literal){path}")]).unwrap_or_default();
        diff.find("\n@@").map(|start| diff[start + 1..].to_owned()).unwrap_or_default()
    }

    pub fn file(&self, commit: &str, path: &str) -> Option<String> {
        self.fact(&["cat-file", "blob", &format!("{commit}:{path}")]).ok()
    }

    /// Absent if they conflict.
    pub fn merged_tree(&self, ours: &str, theirs: &str) -> Option<String> {
        self.fact(&["merge-tree", "--write-tree", ours, theirs]).ok()
    }

    pub fn commit(&self, tree: &str, parents: &[&str], login: &str, message: &str) -> Outcome<String> {
        self.commit_by(tree, parents, (login, &email(login)), message)
    }

    fn commit_by(&self, tree: &str, parents: &[&str], (name, email): (&str, &str), message: &str) -> Outcome<String> {
        let mut git = self.git(&["commit-tree", tree]);
        git.args(parents.iter().flat_map(|parent| ["-p", parent]));
        printed(git.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", email), format!("{message}\n").as_bytes())
    }

    /// Replays the commits of `head` on `base`, without its merges. Absent if one conflicts.
    pub fn rebase(&self, base: &str, head: &str) -> Outcome<Option<String>> {
        let mut tip = base.to_owned();
        for commit in
            self.fact(&["rev-list", "--reverse", "--topo-order", "--no-merges", &format!("{base}..{head}")])?.lines()
        {
            // `merge-tree --merge-base` came with git 2.40. A stand-in that shares the commit's parent does the same.
            let stand_in = self.commit(&format!("{tip}^{{tree}}"), &[&format!("{commit}^")], "github", "Stand in")?;
            let Some(tree) = self.merged_tree(&stand_in, commit) else { return Ok(None) };
            let [name, email, message] = self.describe(commit, ["%an", "%ae", "%B"])?;
            tip = self.commit_by(&tree, &[&tip], (&name, &email), &message)?;
        }
        Ok(Some(tip))
    }

    /// One value for each of `git log`'s placeholders.
    pub fn describe<const N: usize>(&self, commit: &str, placeholders: [&str; N]) -> Outcome<[String; N]> {
        let shown = self.fact(&["log", "-1", &format!("--format={}", placeholders.join("%x00")), commit])?;
        let mut values = shown.split('\0');
        Ok(placeholders.map(|_| values.next().unwrap_or_default().to_owned()))
    }
}

/// One commit in the language of `git fast-import`.
pub fn import_commit(branch: &str, parent: &str, login: &str, message: &str, files: &[(&str, &str)]) -> String {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut stream = format!("commit refs/heads/{branch}\ncommitter {login} <{}> now\n", email(login));
    stream += &format!("{}from {parent}\n", data(message));
    for (path, content) in files {
        stream += &format!("M 100644 inline {path}\n{}", data(content));
    }
    stream
}
