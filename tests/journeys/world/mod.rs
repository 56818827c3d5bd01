//! A throwaway home, repository and scripted model around the built program and the real Codex.

pub mod registry;
pub mod schemas;
mod story;
pub mod webhooks;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use patchwright_practice::model::Model;
use serde_json::Value;
use tempfile::TempDir;

pub use self::story::*;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_patchwright");

pub const CALC: &str = "add() {\n    echo $(($1 - $2))\n}\n";
/// Passes before the fix and after it, and fails for a wrong one.
const TEST: &str = ". ./calc.sh\ncase $(add 2 3) in 5 | -1) ;; *) echo NEITHER-OLD-NOR-RIGHT; exit 1 ;; esac\n";
pub const CHECK: &str = "[[check]]\nname = \"tests\"\nrun = [\"sh\", \"test.sh\"]\n";

/// The native binary that `ops/peers` installed. Without it, the tests fail.
pub fn codex() -> PathBuf {
    let packages = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools/peers/node_modules/@openai");
    let children = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found =
        children(packages).flat_map(|package| children(package.join("vendor"))).map(|vendor| vendor.join("bin/codex"));
    found.find_map(|path| path.canonicalize().ok()).expect("Codex is not installed: run ops/peers")
}

pub struct World {
    _root: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub state: PathBuf,
    pub repo: PathBuf,
    /// First on `PATH`.
    pub bin: PathBuf,
    pub environment: BTreeMap<&'static str, String>,
    pub model: Model,
}

pub fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn write_program(path: &Path, script: &str) {
    let _ = fs::remove_file(path);
    write(path, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

impl World {
    pub fn new() -> Self {
        Self::with_repository(&["--initial-branch=main"])
    }

    pub fn with_repository(init: &[&str]) -> Self {
        // Not under /tmp, which the sandbox replaces whether or not it hides anything else.
        let directory = tempfile::Builder::new().prefix("pw").tempdir_in("/var/tmp").unwrap();
        let root = directory.path().canonicalize().unwrap();
        let (home, bin, model) = (root.join("home"), root.join("bin"), Model::start().unwrap());
        write(&home.join(".codex/config.toml"), &model.codex_config());
        write(&home.join(".gitconfig"), "[user]\nname = Operator\nemail = operator@example.invalid\n");
        fs::create_dir(&bin).unwrap();
        symlink(codex(), bin.join("codex")).unwrap();
        for program in ["git", "git-lfs", "bwrap", "perl", "ssh-keygen"] {
            which::which(program).into_iter().for_each(|found| symlink(found, bin.join(program)).unwrap());
        }
        let environment = BTreeMap::from([
            ("PATH", format!("{}:/usr/bin:/bin", bin.display())),
            ("HOME", home.display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // Whatever Codex might try beside its provider ends at the scripted model.
            ("HTTPS_PROXY", format!("http://127.0.0.1:{}", model.port())),
        ]);
        let world = Self {
            _root: directory,
            state: home.join(".patchwright"),
            repo: root.join("my repo"),
            root,
            home,
            bin,
            environment,
            model,
        };
        fs::create_dir(&world.repo).unwrap();
        world.git(&[&["init", "--quiet"], init].concat());
        world.commit(&[
            ("calc.sh", CALC),
            ("test.sh", TEST),
            (".gitignore", "ignored*\n"),
            (".patchwright.toml", CHECK),
        ]);
        world
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).current_dir(&self.repo).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let ran = self.command("git").args(arguments).output().unwrap();
        assert!(ran.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8_lossy(&ran.stdout).trim().into()
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(name, content)| write(&self.repo.join(name), content));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", "Change things"]);
    }

    pub fn call(&self, arguments: &[&str]) -> Output {
        self.command(PROGRAM).args(arguments).output().unwrap()
    }

    /// What a person is shown.
    #[track_caller]
    pub fn screen(&self, arguments: &[&str]) -> String {
        let ran = self.call(arguments);
        assert!(ran.status.success(), "patchwright {arguments:?}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.screen(&[&["--json"], arguments].concat())).unwrap()
    }

    /// The message of a command that must fail.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let ran = self.call(arguments);
        assert!(!ran.status.success(), "patchwright {arguments:?} succeeded");
        String::from_utf8(ran.stderr).unwrap()
    }

    /// Writes one of the operator's files in Patchwright's home.
    pub fn set(&self, name: &str, content: &str) {
        write(&self.state.join(name), content);
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.command(PROGRAM).current_dir("/").args(["engine", "stop"]).output();
    }
}
