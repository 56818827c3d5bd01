//! Hands a worktree to the operator's editor or terminal, and a task's shell to the terminal.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use patchwright_core::TaskId;
use patchwright_protocol::home::HOME_VARIABLE;
use tempfile::TempPath;

use crate::engine::Engine;
use crate::prelude::*;

/// In a terminal's command, it stands for the program that the terminal is to run.
const SLOT: &str = "{}";

#[derive(Clone, Copy)]
pub enum Tool {
    Editor,
    Terminal,
}

impl Tool {
    fn usual(self) -> &'static [&'static str] {
        match self {
            Self::Editor if cfg!(target_os = "macos") => &["zed", "code", "subl", "open"],
            Self::Editor => &["zed", "code", "codium", "subl", "xdg-open"],
            Self::Terminal if cfg!(target_os = "macos") => &["open -a Terminal ."],
            Self::Terminal => &["xdg-terminal-exec", "x-terminal-emulator", "gnome-terminal", "konsole", "xterm"],
        }
    }

    fn name(self) -> &'static str {
        if matches!(self, Self::Editor) { "editor" } else { "terminal" }
    }

    fn refuse(self, message: String) -> Problem {
        Problem::new(message, format!("name your {}'s command in Settings", self.name()))
    }

    fn chosen(self, cx: &App) -> String {
        let memory = Memory::of(cx);
        if matches!(self, Self::Editor) { &memory.editor } else { &memory.terminal }.clone()
    }

    /// Its program, and the arguments that it always gets.
    fn find(self, chosen: &str) -> Result<(PathBuf, Vec<String>)> {
        let is_there = |line: &&str| which::which(line.split(' ').next().unwrap_or_default()).is_ok();
        let line =
            Some(chosen.trim()).filter(|line| !line.is_empty()).or_else(|| self.usual().iter().copied().find(is_there));
        let line = line.ok_or_else(|| self.refuse(format!("no {} was found", self.name())))?;
        let mut words = shlex::split(line)
            .filter(|words| !words.is_empty())
            .ok_or_else(|| self.refuse(format!("{line:?} is not a command")))?;
        let name = words.remove(0);
        // Found from here, since a relative entry in PATH would otherwise lead into the agent's worktree.
        Ok((which::which(&name).map_err(|_| self.refuse(format!("{name} was not found")))?, words))
    }

    fn start(self, program: &Path, arguments: Vec<OsString>, folder: &Path) -> Result<()> {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let cannot =
            |error| self.refuse(format!("cannot start {} in {}: {error}", program.display(), folder.display()));
        let mut child = command.spawn().map_err(cannot)?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    /// An editor is given the folder, and a terminal starts in it.
    pub fn open(self, folder: PathBuf, cx: &mut App) {
        let chosen = self.chosen(cx);
        let job = move |_: &mut _| {
            let (program, words) = self.find(&chosen)?;
            let arguments = match self {
                Self::Editor => words.into_iter().map(OsString::from).chain([folder.clone().into()]).collect(),
                Self::Terminal if words.iter().any(|word| word == SLOT) => {
                    running(&program, words, std::env::var_os("SHELL").unwrap_or("/bin/sh".into()))
                }
                Self::Terminal => words.into_iter().map(OsString::from).collect(),
            };
            self.start(&program, arguments, &folder)
        };
        engine::attempt(job, cx);
    }
}

/// The arguments with which a terminal runs a program.
fn running(terminal: &Path, mut words: Vec<String>, program: OsString) -> Vec<OsString> {
    if !words.iter().any(|word| word == SLOT) {
        let lead = match terminal.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "open" => {
                words.retain(|word| word != ".");
                None
            }
            "xdg-terminal-exec" | "kitty" | "foot" | "footclient" => None,
            "gnome-terminal" | "ptyxis" | "kgx" => Some("--"),
            "xfce4-terminal" | "mate-terminal" | "terminator" => Some("-x"),
            _ => Some("-e"),
        };
        words.extend(lead.into_iter().chain([SLOT]).map(String::from));
    }
    words.into_iter().map(|word| if word == SLOT { program.clone() } else { word.into() }).collect()
}

/// A file, since macOS's terminals take no command, and one that a server starts does not get our environment.
/// It removes itself, and holds the window open on a failure.
fn shell_script(engine: &Engine, task: &TaskId) -> std::io::Result<TempPath> {
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let (home, program) = (quoted(engine.home.path()), quoted(&engine.program));
    let mut file = tempfile::Builder::new().prefix("shell-").suffix(".command").tempfile_in(engine.home.path())?;
    writeln!(file, "#!/bin/sh\nrm -f -- \"$0\"")?;
    writeln!(
        file,
        "{HOME_VARIABLE}={home} {program} task shell {task} || {{ echo 'Enter closes this.'; read -r _; }}"
    )?;
    file.as_file().set_permissions(Permissions::from_mode(0o700))?;
    Ok(file.into_temp_path())
}

/// `patchwright task shell`, in the operator's terminal.
pub fn open_shell(task: TaskId, cx: &mut App) {
    let (engine, chosen) = (cx.global::<Engine>().clone(), Tool::Terminal.chosen(cx));
    let job = move |_: &mut _| {
        let (terminal, words) = Tool::Terminal.find(&chosen)?;
        let mut script = shell_script(&engine, &task).map_err(|error| {
            Problem::new(format!("cannot write the shell's script: {error}"), "check Patchwright's home")
        })?;
        Tool::Terminal.start(&terminal, running(&terminal, words, script.as_os_str().into()), Path::new("/"))?;
        script.disable_cleanup(true);
        Ok(())
    };
    engine::attempt(job, cx);
}
