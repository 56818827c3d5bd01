//! Confinement. A jailed process sees the system, the toolchains and what it is given, and nothing else.

pub mod bridge;
mod bubblewrap;
pub mod environment;
pub mod ports;
mod seatbelt;
pub mod toolchains;
pub mod versions;

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use self::bubblewrap::cut_off_abstract_sockets;
use crate::process::output::{self, End};
use crate::process::{Environment, Kind, Spawner, Spec};

/// Where paths nest, the innermost decides.
#[derive(Debug, Clone, Default)]
pub struct Jail {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Hidden even if they lie within something readable.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// The process starts a sandbox of its own.
    pub nests: bool,
    /// What it may see of this directory also appears at [`SAME_PLACE`], where the backend can do that.
    pub root: Option<PathBuf>,
    pub ports: Vec<ports::Port>,
    /// Databases refuse to run as root, and share memory in ways that other programs do not.
    pub is_service: bool,
    /// Its input is a terminal that no session has yet. Under bubblewrap, it becomes the controlling one.
    pub takes_terminal: bool,
}

/// Build output names the paths that it was made at, so it can be reused only if every checkout has the same ones.
pub const SAME_PLACE: &str = "/patchwright";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Backend {
    Bubblewrap(PathBuf),
    Seatbelt,
}

impl Backend {
    /// The command that runs `program` in the jail. Its arguments follow.
    pub fn command(&self, jail: &Jail, directory: &Path, program: &Path) -> Command {
        let (wrapper, arguments, (mounts, bridge)) = match self {
            Self::Bubblewrap(path) => {
                (path.as_path(), bubblewrap::arguments(jail, &jail.seen(directory, Some(self))), bridge::around(jail))
            }
            Self::Seatbelt => (Path::new(seatbelt::PROGRAM), seatbelt::arguments(jail), Default::default()),
        };
        let mut command = Command::new(wrapper);
        command.args(arguments).args(mounts).arg("--").args(bridge).arg(jail.seen(program, Some(self)));
        command
    }

    pub fn contains_descendants(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    /// Whether an agent's own sandbox can run inside it.
    pub fn nests(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    /// Whether a jail without the network has one.
    pub fn has_own_loopback(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    pub fn moves_paths(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Seatbelt => "Seatbelt",
        }
    }

    /// Whether this output is the wrapper's own complaint, and not the command's.
    pub fn failed_to_start(&self, output: &str) -> bool {
        let own = if self.contains_descendants() { "bwrap: " } else { "sandbox-exec: " };
        (output.starts_with(own) || output.starts_with(bridge::COMPLAINT))
            && !output.contains("execvp")
            && output.lines().count() == 1
    }
}

/// Finds out whether this machine has a sandbox that works.
#[derive(Default)]
pub struct Probe(OnceCell<Backend>);

impl Probe {
    /// Only success is remembered, so installing bubblewrap needs no restart.
    pub async fn backend(&self, spawner: &Spawner) -> Result<Backend, String> {
        let attempt = async || {
            let backend = match cfg!(target_os = "macos") {
                true => Backend::Seatbelt,
                false => {
                    Backend::Bubblewrap(which::which("bwrap").map_err(|_| "bubblewrap (`bwrap`) is not installed")?)
                }
            };
            let spec = Spec {
                program: "/bin/sh".into(),
                arguments: vec!["-c".into(), ":".into()],
                directory: "/".into(),
                environment: Environment::new(),
                jail: Some((backend.clone(), Jail { readable: toolchains::system(), ..Jail::default() })),
                kind: Kind::Untrusted,
            };
            let ran = output::run(spawner, spec, Duration::from_secs(60), &CancellationToken::new(), |_| {}).await;
            match ran {
                Ok(finished) if finished.end == End::Exited(Some(0)) => Ok(backend),
                Ok(finished) => Err(format!("{} does not work here: {}", backend.name(), finished.output.trim())),
                Err(error) => Err(format!("{} does not start: {error}", backend.name())),
            }
        };
        self.0.get_or_try_init(attempt).await.cloned()
    }
}

/// Drops the paths that lie within another.
pub fn outermost(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths);
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Read,
    Write,
    Hide,
}

impl Jail {
    /// The name by which a command should know `path`.
    pub fn seen(&self, path: &Path, backend: Option<&Backend>) -> PathBuf {
        self.second_name(path).filter(|_| backend.is_some_and(Backend::moves_paths)).unwrap_or_else(|| path.into())
    }

    fn second_name(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new(SAME_PLACE).join(path.strip_prefix(self.root.as_ref()?).ok()?))
    }

    /// The paths that exist and make a difference, each after those that contain it.
    fn layers(&self) -> Vec<(&Path, Access)> {
        let lists = [(&self.readable, Access::Read), (&self.writable, Access::Write), (&self.hidden, Access::Hide)];
        let mut wanted: Vec<_> =
            lists.iter().flat_map(|(paths, access)| paths.iter().map(|path| (path.as_path(), *access))).collect();
        wanted.sort();
        let mut layers: Vec<(&Path, Access)> = vec![];
        for (path, access) in wanted {
            let around =
                layers.iter().rfind(|(outer, _)| path.starts_with(outer)).map_or(Access::Hide, |(_, access)| *access);
            if access != around && path.exists() {
                layers.push((path, access));
            }
        }
        layers
    }
}
