//! A private repository on the practice GitHub, with the App installed and a relay running.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use patchwright_core::remote::{Mutation, PullAt, Remote, Writer};
use patchwright_core::task::Settlement;
use patchwright_core::{BranchName, CommitId};
use patchwright_practice::github::{ALL_PERMISSIONS, App, Github};

use super::driver::{Approved, Desk, Pen, Relay};
use crate::world::{read, schemas, write};

pub const REPO: &str = "ada/calc";

pub struct Scene {
    pub relay: Relay,
    pub github: Github,
    pub app: App,
    pub remote: Remote,
    pub writer: Writer,
    pub desk: Desk,
}

/// A pull request that somebody else opened, on a branch of its own.
#[derive(Clone)]
pub struct Topic {
    pub branch: BranchName,
    pub base: BranchName,
    pub number: u64,
    pub head: CommitId,
}

impl Topic {
    pub fn at(&self) -> PullAt {
        PullAt { number: self.number, head: self.head.clone() }
    }

    pub fn move_head(&self, github: &Github) -> CommitId {
        github.push_as("grace", REPO, self.branch.as_str(), &[("more.txt", self.head.as_str())]).parse().unwrap()
    }

    pub fn comment(&self, pen: &mut Pen) -> Mutation {
        Mutation::Comment { number: self.number, head: Some(self.head.clone()), body: pen.body("Größe <b>&</b>\r\n") }
    }
}

impl Scene {
    pub fn new() -> Self {
        let scene = Self::without_set_up();
        assert!(scene.desk.import(&scene.github.host(), scene.app.id, &scene.app.pem, &[]).status.success());
        scene
    }

    /// The App exists on GitHub, and the relay does not know it.
    pub fn without_set_up() -> Self {
        let desk = Desk::new();
        let github = Github::start(desk.bin.with_file_name("github")).unwrap();
        let app = github.create_app();
        let remote = Remote { host: github.host().parse().unwrap(), name: REPO.parse().unwrap(), id: 0 };
        let writer = Writer::App { login: app.login() };
        let mut scene = Self { relay: desk.start(), github, app, remote, writer, desk };
        fs::create_dir(scene.clone_path()).unwrap();
        scene.git(&["init", "--quiet", "--initial-branch=main"]);
        scene.git(&["commit", "--quiet", "--allow-empty", "--message=Begin"]);
        scene.remote.id = scene.github.create_repository(REPO, scene.clone_path(), "main");
        scene.github.set_private(REPO, true);
        scene.github.add_collaborator(REPO, "grace", "write");
        scene.github.install_app(REPO, ALL_PERMISSIONS);
        scene
    }

    pub fn clone_path(&self) -> PathBuf {
        self.desk.bin.with_file_name("clone")
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.desk.command("git");
        git.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(self.clone_path());
        let ran =
            git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.invalid"]).args(arguments).output().unwrap();
        assert!(ran.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8_lossy(&ran.stdout).trim().into()
    }

    /// A commit that GitHub lacks, on top of one of its branches.
    pub fn commit(&self, onto: &BranchName, file: &str) -> CommitId {
        self.git(&["fetch", "--quiet", self.github.path(REPO).to_str().unwrap(), onto.as_str()]);
        self.git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"]);
        write(&self.clone_path().join(file), "ours\n");
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message=Ours"]);
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    pub fn tip(&self, branch: &BranchName) -> Option<CommitId> {
        self.github.tip(REPO, branch.as_str()).map(|tip| tip.parse().unwrap())
    }

    pub fn topic(&self) -> Topic {
        let name = format!("pw/tö#pic-{}", self.github.pulls(REPO).len());
        let head = self.github.push_as("grace", REPO, &name, &[(&format!("{}.txt", &name[3..]), "one\n")]);
        let number = self.github.open_pull_as("grace", REPO, &name, "main", "Title", "Body");
        Topic { branch: name.parse().unwrap(), base: "main".parse().unwrap(), number, head: head.parse().unwrap() }
    }

    pub fn wording(&self, topic: &Topic) -> patchwright_core::Digest {
        let pull = self.github.pull(REPO, topic.number);
        patchwright_core::remote::wording(&pull.title, &pull.body)
    }

    pub fn approve(&self, mutation: impl FnOnce(&mut Pen) -> Mutation) -> Approved {
        Approved::new(&self.remote, &self.writer, mutation)
    }

    #[track_caller]
    pub fn perform(&mut self, mutation: impl FnOnce(&mut Pen) -> Mutation) -> Settlement {
        let approved = self.approve(mutation);
        self.relay.perform(&approved)
    }

    pub fn restart(&mut self) {
        self.relay.kill();
        self.relay = self.desk.start();
    }

    pub fn writes(&self) -> usize {
        self.github.writes().len()
    }

    /// Every story ends here: its traffic fits GitHub's schemas, and it has left no secret behind.
    #[track_caller]
    pub fn finish(self) {
        schemas::validate(&self.github);
        let exchanges = self.github.exchanges();
        let shown = exchanges.iter().filter_map(|exchange| exchange.authorization.as_deref()?.split(' ').nth(1));
        let mut secrets: Vec<_> = shown.chain(self.app.pem.lines().nth(2)).collect();
        secrets.sort_unstable();
        secrets.dedup();
        for file in self.desk.files().iter().filter(|file| file.extension() != Some("pem".as_ref())) {
            let content = read(file);
            assert!(!secrets.iter().any(|secret| content.contains(secret)), "a secret is in {}", file.display());
        }
        assert_eq!(read(&self.desk.stderr), "");
    }
}

/// Holds a request inside the practice GitHub until the gate is dropped.
pub struct Gate {
    reached: Receiver<()>,
    _shut: Sender<()>,
}

impl Gate {
    /// With the hook for a fault.
    pub fn new() -> (Self, impl Fn(&Github) + Send + Sync + 'static) {
        let ((arrive, reached), (shut, opened)) = (channel(), channel());
        let opened = Arc::new(Mutex::new(opened));
        let hook = move |_: &Github| {
            let _ = arrive.send(());
            let _ = opened.lock().unwrap().recv();
        };
        (Self { reached, _shut: shut }, hook)
    }

    #[track_caller]
    pub fn wait(&self) {
        self.reached.recv_timeout(Duration::from_secs(60)).expect("the write never arrived");
    }
}
