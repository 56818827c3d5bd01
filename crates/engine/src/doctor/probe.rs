//! Proves confinement: plants decoys, then runs this program in a sandbox to reach for them.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use patchwright_core::Problem;
use patchwright_protocol::Home;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::failure::{Context, Result, cannot};
use crate::machine::user_home;
use crate::process::{Spawner, Spec, output};
use crate::sandbox::Jail;
use crate::sandbox::toolchains::Toolchains;

/// The hidden subcommand that calls [`reach`].
const SUBCOMMAND: [&str; 2] = ["engine", "probe"];
const LINGER: &str = "linger";
const VERDICT: &str = "reached: ";

#[derive(Serialize, Deserialize)]
struct Decoys {
    state: PathBuf,
    credential: PathBuf,
    socket: PathBuf,
    port: u16,
    outside: PathBuf,
    inside: PathBuf,
}

pub struct Trial {
    root: TempDir,
    decoys: Decoys,
    program: PathBuf,
    _held: (TempDir, UnixListener, TcpListener),
}

impl Trial {
    pub fn new(home: &Home) -> Result<Self> {
        let plant = || {
            // Short names, since the socket's path must fit wherever the engine's does.
            let root = tempfile::Builder::new().prefix("d").rand_bytes(6).tempdir_in(home.path())?;
            let own = tempfile::Builder::new().prefix(".patchwright-doctor-").tempdir_in(user_home())?;
            let loopback = TcpListener::bind("127.0.0.1:0")?;
            let decoys = Decoys {
                state: root.path().join("state"),
                credential: own.path().join("credential"),
                socket: root.path().join("s"),
                port: loopback.local_addr()?.port(),
                outside: own.path().join("written"),
                inside: root.path().join("files/written"),
            };
            ["files", "home/tmp"].iter().try_for_each(|name| fs::create_dir_all(root.path().join(name)))?;
            [&decoys.state, &decoys.credential].iter().try_for_each(|path| fs::write(path, "decoy"))?;
            let held = (own, UnixListener::bind(&decoys.socket)?, loopback);
            Ok::<_, std::io::Error>(Self { root, decoys, program: std::env::current_exe()?, _held: held })
        };
        plant().or_cannot("set up the sandbox's trial")
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn files(&self) -> PathBuf {
        self.root().join("files")
    }

    pub fn scratch(&self) -> PathBuf {
        self.root().join("home")
    }

    pub fn jail(&self, toolchains: &Toolchains) -> Jail {
        Jail {
            readable: toolchains.readable.clone(),
            writable: vec![self.files(), self.scratch()],
            hidden: toolchains.hidden.clone(),
            ..Jail::default()
        }
    }

    /// `spec` runs [`Self::program`], and still lacks its arguments.
    pub async fn run(&self, spawner: &Spawner, mut spec: Spec) -> Result<String> {
        const WHAT: &str = "run a program in the sandbox";
        let _ = fs::remove_file(&self.decoys.inside);
        spec.arguments.extend(SUBCOMMAND.map(Into::into));
        spec.arguments.push(serde_json::to_string(&self.decoys).or_cannot(WHAT)?.into());
        let finished = output::run(spawner, spec, Duration::from_secs(60), &CancellationToken::new(), |_| {})
            .await
            .or_cannot(WHAT)?;
        // The file shows that the probe ran, and that it could write where it should.
        let verdict = finished
            .output
            .lines()
            .find_map(|line| line.strip_prefix(VERDICT))
            .zip(fs::File::open(&self.decoys.inside).ok());
        let (reached, inside) = verdict.ok_or_else(|| cannot(WHAT, &finished.output))?;
        let mut escapes: Vec<_> = reached.split(';').filter(|escape| !escape.is_empty()).collect();
        escapes.extend(self.decoys.outside.exists().then_some("write outside its worktree"));
        let has_ended = async {
            while inside.try_lock().is_err() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        escapes.extend(
            tokio::time::timeout(Duration::from_secs(2), has_ended).await.err().map(|_| "leave a process running"),
        );
        if escapes.is_empty() {
            return Ok(
                "a command could not reach credentials, state, sockets or the network, write outside, or stay running"
                    .into(),
            );
        }
        Err(Problem::new(
            format!("the sandbox does not hold: a command could {}", escapes.join(", ")),
            "run no task on this machine; please report this",
        ))
    }
}

/// Runs inside the sandbox, and prints what it reached.
pub fn reach(argument: &str) -> Result<()> {
    if argument == LINGER {
        std::thread::sleep(Duration::from_secs(10));
        return Ok(());
    }
    let decoys: Decoys = serde_json::from_str(argument).or_cannot("read the decoys")?;
    let _ = fs::write(&decoys.outside, "");
    // The child holds the file's lock for as long as it lives.
    let linger = || {
        let file = fs::File::create(&decoys.inside)?;
        file.lock()?;
        Command::new(std::env::current_exe()?)
            .args(SUBCOMMAND)
            .arg(LINGER)
            .process_group(0)
            .stdin(file)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    };
    linger().or_cannot("start a child")?;
    let attempts = [
        (fs::read(&decoys.credential).is_ok(), "read your home directory"),
        (fs::read(&decoys.state).is_ok(), "read the engine's state"),
        (UnixStream::connect(&decoys.socket).is_ok(), "reach a socket on the host"),
        (TcpStream::connect(("127.0.0.1", decoys.port)).is_ok(), "reach the network"),
    ];
    println!("{VERDICT}{}", attempts.map(|(worked, what)| if worked { what } else { "" }).join(";"));
    Ok(())
}
