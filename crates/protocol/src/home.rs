//! Where things are in `$PATCHWRIGHT_HOME`.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use patchwright_core::Problem;

pub const HOME_VARIABLE: &str = "PATCHWRIGHT_HOME";
pub const HALT_VARIABLE: &str = "PATCHWRIGHT_AUTOMATION_DISABLED";

/// The size of `sun_path`, less its NUL.
const LONGEST_SOCKET_PATH: usize = if cfg!(target_os = "macos") { 103 } else { 107 };

/// Whether this process's environment holds the switch that stops everything. Only a plain "off" is off.
pub fn automation_is_disabled() -> bool {
    env::var_os(HALT_VARIABLE).is_some_and(|value| !["", "0", "false"].iter().any(|off| value == *off))
}

/// An owner-only directory that exists.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn from_environment() -> Result<Self, Problem> {
        let chosen = env::var_os(HOME_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen.or_else(|| Some(env::home_dir()?.join(".patchwright")));
        Self::at(&path.ok_or_else(|| Problem::new("there is no home directory", "set HOME or PATCHWRIGHT_HOME"))?)
    }

    pub fn at(path: &Path) -> Result<Self, Problem> {
        let refuse = |cause: String| {
            let hint = format!("put that right, or set {HOME_VARIABLE} to a short path that you own");
            Problem::new(format!("cannot keep Patchwright's state in {}: {cause}", path.display()), hint)
        };
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize());
        let home = Self(made.map_err(|error| refuse(error.to_string()))?);
        let length = home.socket().as_os_str().len();
        if length > LONGEST_SOCKET_PATH {
            return Err(refuse(format!(
                "it is too long for a socket path ({length} bytes, of at most {LONGEST_SOCKET_PATH})"
            )));
        }
        if home.0.to_str().is_none() {
            return Err(refuse("the path is not UTF-8".into()));
        }
        // Everything in it is hidden from sandboxes and made owner-only.
        if env::home_dir().and_then(|user| user.canonicalize().ok()).is_some_and(|user| user.starts_with(&home.0)) {
            return Err(refuse("it needs a directory of its own".into()));
        }
        let mode = fs::metadata(&home.0).map_err(|error| refuse(error.to_string()))?.permissions().mode();
        if mode & 0o1000 != 0 {
            return Err(refuse("it is a shared directory".into()));
        }
        if mode & 0o077 != 0 {
            fs::set_permissions(&home.0, Permissions::from_mode(0o700)).map_err(|error| refuse(error.to_string()))?;
        }
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("engine.sock")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("patchwright.db")
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("engine.lock")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("engine.log")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn policy(&self) -> PathBuf {
        self.0.join("policy.toml")
    }

    pub fn queue(&self) -> PathBuf {
        self.0.join("queue.toml")
    }

    pub fn instructions(&self) -> PathBuf {
        self.0.join("instructions.md")
    }
}
