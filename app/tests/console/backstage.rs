//! What a test does to a stage from outside the console.

use std::process::Command;
use std::time::{Duration, Instant};

use patchwright_app::Launch;
use patchwright_protocol::Client;
use patchwright_protocol::call::Status;

use crate::stage::Stage;

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(90), "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Stage {
    pub fn launch(&self) -> Launch {
        Launch { home: self.home.clone(), program: self.program.clone(), folder: None }
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let ran = Command::new(&self.program).args(arguments).current_dir(&self.repo).output().unwrap();
        assert!(ran.status.success(), "patchwright {arguments:?}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        patchwright_practice::sample::commit(&self.repo, files, "chore: prepare").unwrap();
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new(self.root.join("bin/git"));
        let ran = git.env_clear().args(arguments).current_dir(&self.repo).output().unwrap();
        assert!(ran.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    pub fn engine_pid(&self) -> Option<u32> {
        Client::that_starts_nothing(self.home.clone()).call(Status {}).ok().map(|status| status.pid)
    }

    pub fn kill_engine(&self) {
        let pid = self.engine_pid().expect("an engine");
        rustix::process::kill_process(
            rustix::process::Pid::from_raw(pid as i32).unwrap(),
            rustix::process::Signal::KILL,
        )
        .unwrap();
        eventually("the engine to die", || self.engine_pid() != Some(pid));
    }
}
