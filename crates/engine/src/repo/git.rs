//! Runs the `git` program, always with hooks off.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use patchwright_core::Problem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use crate::failure::{Context, Result, cannot};
use crate::machine::user_home;
use crate::process::{Environment, Kind, MARK, Spawner, Spec};
use crate::sandbox::versions::installed::BESIDE_SYSTEM;

/// Nothing may start a program, a daemon or a clean-up behind our back.
pub const QUIET: [&str; 8] =
    ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false"];

/// For the engine's own git directories, whose settings are all in their own `config`.
pub const NO_SETTINGS: [(&str, &str); 3] =
    [("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_LFS_SKIP_SMUDGE", "1")];

/// The engine may have been started from a hook or an alias, whose `GIT_DIR` or `GIT_AUTHOR_EMAIL` must not stick.
const KEPT_GIT_VARIABLES: [&str; 5] =
    ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_SSL_CAINFO"];

#[derive(Clone)]
pub struct Git {
    pub spawner: Spawner,
    pub stop: CancellationToken,
}

pub struct Invocation<'a> {
    git: &'a Git,
    spec: Spec,
    input: Vec<u8>,
    limit: Duration,
}

pub struct Output {
    /// Absent if it ran out of time, or a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Git {
    /// With the operator's environment and settings.
    pub fn at(&self, directory: &Path, kind: Kind) -> Invocation<'_> {
        let is_kept = |name: &str| name != MARK && (!name.starts_with("GIT_") || KEPT_GIT_VARIABLES.contains(&name));
        let mut environment: Environment =
            std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept)).collect();
        // Filters, signers and credential helpers may be where a desktop launcher's PATH does not lead.
        let path = environment.entry("PATH".into()).or_insert("/usr/bin:/bin".into());
        let more = BESIDE_SYSTEM.map(PathBuf::from).into_iter().chain([user_home().join(".local/bin")]);
        *path = std::env::join_paths(std::env::split_paths(path).chain(more)).unwrap_or_else(|_| path.clone());
        let arguments = [OsStr::new("-C"), directory.as_os_str()]
            .into_iter()
            .chain(QUIET.map(OsStr::new))
            .map(OsString::from)
            .collect();
        let spec = Spec { program: "git".into(), arguments, directory: "/".into(), environment, jail: None, kind };
        Invocation { git: self, spec, input: vec![], limit: Duration::from_secs(60 * 60) }.envs([
            ("LC_ALL", "C"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_OPTIONAL_LOCKS", "0"),
        ])
    }
}

impl Invocation<'_> {
    pub fn args<S: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        self.spec.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl Into<OsString>, impl AsRef<OsStr>)>) -> Self {
        self.spec
            .environment
            .extend(variables.into_iter().map(|(name, value)| (name.into(), value.as_ref().to_owned())));
        self
    }

    /// Unlike `-c`, this keeps a credential out of the process list.
    pub fn settings(mut self, settings: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut count = 0;
        for (key, value) in settings {
            self = self.envs([(format!("GIT_CONFIG_KEY_{count}"), key), (format!("GIT_CONFIG_VALUE_{count}"), value)]);
            count += 1;
        }
        self.envs([("GIT_CONFIG_COUNT", count.to_string())])
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    pub async fn output(self) -> Result<Output> {
        let may_stop = self.spec.kind != Kind::Write;
        let mut process = self.git.spawner.spawn(self.spec, [(); 3].map(|()| Stdio::piped())).map_err(|error| {
            Problem::new(
                format!("cannot run git: {error}"),
                "install git, then `patchwright engine stop` so that the engine finds it",
            )
        })?;
        let child = &mut process.child;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async move { stdin.expect("piped above").write_all(&self.input).await };
        let finish = async { tokio::join!(feed, read(stdout), read(stderr), child.wait()) };
        let finished = tokio::select! {
            finished = tokio::time::timeout(self.limit, finish) => finished.ok(),
            () = self.git.stop.cancelled(), if may_stop => None,
        };
        let Some((_, stdout, stderr, status)) = finished else {
            process.end(Duration::ZERO).await;
            let stderr = format!("git did not finish within {}", humantime::format_duration(self.limit));
            return Ok(Output { code: None, stdout: String::new(), stderr });
        };
        let complaints = stderr.lines().filter(|line| !line.starts_with("hint:") && !line.contains("fsyncObjectFiles"));
        Ok(Output {
            code: status.or_cannot("wait for git")?.code(),
            stdout,
            stderr: complaints.collect::<Vec<_>>().join("\n"),
        })
    }

    /// Its output without the last newline, or "cannot `what`".
    pub async fn run(self, what: impl Display) -> Result<String> {
        self.output().await?.success().map_err(|complaint| cannot(what, complaint))
    }

    /// For questions that git answers with exit code 1 when there is nothing.
    pub async fn ask(self, what: impl Display) -> Result<Option<String>> {
        match self.output().await? {
            Output { code: Some(1), .. } => Ok(None),
            output => output.success().map(Some).map_err(|complaint| cannot(what, complaint)),
        }
    }
}

impl Output {
    pub fn success(self) -> Result<String, String> {
        match self.code {
            Some(0) => Ok(self.stdout.trim_end_matches('\n').to_owned()),
            _ => Err(self.stderr.replace("fatal: ", "")),
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = vec![];
    let _ = pipe.expect("piped above").read_to_end(&mut bytes).await;
    super::text(&bytes)
}
