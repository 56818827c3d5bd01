//! An X server of its own, with nothing on it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A child process that is asked to end when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ =
                rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), rustix::process::Signal::TERM);
            let _ = self.0.wait();
        }
    }
}

impl Running {
    pub fn with_first_line(command: &mut Command) -> (Self, String) {
        let mut running = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let line =
            BufReader::new(running.0.stdout.as_mut().unwrap()).lines().next().expect("it ended at once").unwrap();
        (running, line)
    }
}

pub struct Screen {
    display: String,
    _server: Running,
}

impl Screen {
    /// What is on it is kept in `directory` as `Xvfb_screen0`, as `xwd` would write it.
    pub fn start(directory: &Path) -> Self {
        let mut server = Command::new("Xvfb");
        server
            .args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1440x900x24", "-fbdir"])
            .arg(directory);
        let (server, number) = Running::with_first_line(server.stderr(Stdio::null()));
        Self { display: format!(":{number}"), _server: server }
    }

    /// Mesa's software Vulkan leaves a window on Xvfb black, so it is hidden and OpenGL draws.
    pub fn environment(&self) -> [(&str, &str); 2] {
        [("DISPLAY", &self.display), ("VK_ICD_FILENAMES", "/nonexistent")]
    }
}
