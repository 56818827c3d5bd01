//! Hands a worktree to the operator's editor or terminal.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::prelude::*;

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

    /// An editor is given the folder, and a terminal starts in it.
    fn start(self, chosen: &str, folder: &Path) -> Result<()> {
        let name = if matches!(self, Self::Editor) { "editor" } else { "terminal" };
        let refuse = |message: String| Problem::new(message, format!("name your {name}'s command in Settings"));
        let is_there = |line: &&str| which::which(line.split(' ').next().unwrap_or_default()).is_ok();
        let line =
            Some(chosen.trim()).filter(|line| !line.is_empty()).or_else(|| self.usual().iter().copied().find(is_there));
        let line = line.ok_or_else(|| refuse(format!("no {name} was found")))?;
        let words = shlex::split(line)
            .filter(|words| !words.is_empty())
            .ok_or_else(|| refuse(format!("{line:?} is not a command")))?;
        // Found from here, since a relative entry in PATH would otherwise lead into the agent's worktree.
        let program = which::which(&words[0]).map_err(|_| refuse(format!("{} was not found", words[0])))?;
        let mut command = Command::new(program);
        command.args(&words[1..]).args(matches!(self, Self::Editor).then_some(folder)).current_dir(folder);
        let started = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut child =
            started.map_err(|error| refuse(format!("cannot start {} in {}: {error}", words[0], folder.display())))?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    pub fn open(self, folder: PathBuf, cx: &mut App) {
        let memory = Memory::of(cx);
        let chosen = if matches!(self, Self::Editor) { &memory.editor } else { &memory.terminal }.clone();
        engine::attempt(move |_| self.start(&chosen, &folder), cx);
    }
}
