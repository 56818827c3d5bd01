//! Plays the engine's part: a throwaway home, the real relay on pipes, and tokens for it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write as _};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};
use std::time::SystemTime;

use patchwright_core::approval::{GRANT_LIFETIME, Intent, Validity};
use patchwright_core::preview::Action;
use patchwright_core::remote::{Mutation, Receipt, Remote, Write, Writer};
use patchwright_core::task::Settlement;
use patchwright_core::token::{Token, TokenKey};
use patchwright_core::{ApprovalId, Digest, Timestamp};
use patchwright_protocol::relay::{Access, Hello, Numbered, Reply, Request, Texts};
use patchwright_protocol::wire::VERSION;
use tempfile::TempDir;

use crate::world::{read, write};

/// An operator's machine, with nothing on `PATH` but git and the shell's own tools.
pub struct Desk {
    _root: TempDir,
    pub home: PathBuf,
    pub bin: PathBuf,
    /// Where the relay finds the commits to push.
    pub objects: PathBuf,
    pub stderr: PathBuf,
}

impl Desk {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("pw").tempdir_in("/var/tmp").unwrap();
        let path = root.path().canonicalize().unwrap();
        let (home, bin) = (path.join("home"), path.join("bin"));
        [&home, &bin].into_iter().for_each(|directory| fs::create_dir(directory).unwrap());
        symlink(which::which("git").unwrap(), bin.join("git")).unwrap();
        Self { _root: root, home, bin, objects: path.join("clone/.git/objects"), stderr: path.join("stderr") }
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("PATH", &self.bin).current_dir(&self.home).stdin(Stdio::null());
        command
    }

    pub fn relay(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_patchwright-relay"));
        command.args(arguments);
        command
    }

    pub fn import(&self, host: &str, id: u64, key: &str, more: &[&str]) -> Output {
        let path = self.bin.with_file_name("downloaded.pem");
        write(&path, key);
        let mut setup = self.relay(&["setup", "--host", host, "--app-id", &id.to_string(), "--key"]);
        setup.arg(path).args(more).output().unwrap()
    }

    /// Every file in the relay's directory.
    pub fn files(&self) -> Vec<PathBuf> {
        fn below(path: &Path) -> Vec<PathBuf> {
            let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
            entries.flat_map(|entry| below(&entry.unwrap().path())).collect()
        }
        below(&self.home.join(".patchwright"))
    }

    pub fn start(&self) -> Relay {
        self.start_with(&[])
    }

    pub fn start_with(&self, environment: &[(&str, &str)]) -> Relay {
        static STARTS: AtomicU8 = AtomicU8::new(0);
        let key = [STARTS.fetch_add(1, Ordering::Relaxed); 32];
        let stderr = File::options().append(true).create(true).open(&self.stderr).unwrap();
        let mut command = self.relay(&["engine"]);
        command.envs(environment.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        let mut child = command.spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let (objects, stderr) = (self.objects.clone(), self.stderr.clone());
        let mut relay = Relay { child, replies, key: TokenKey::new(key), asked: 0, objects, stderr };
        relay.say(&serde_json::to_string(&Hello { version: VERSION, key }).unwrap());
        relay
    }
}

/// The texts of one write.
#[derive(Default)]
pub struct Pen(pub Texts);

impl Pen {
    pub fn text(&mut self, text: &str) -> Digest {
        self.0.insert(Digest::of(text), text.into());
        Digest::of(text)
    }

    /// With a marker that no other body has.
    pub fn body(&mut self, text: &str) -> Digest {
        static MARKERS: AtomicU32 = AtomicU32::new(0);
        self.text(&format!("{text}\n\n<!-- patchwright {} -->", MARKERS.fetch_add(1, Ordering::Relaxed)))
    }
}

/// An approved write.
#[derive(Clone)]
pub struct Approved {
    pub intent: Intent,
    pub texts: Texts,
}

impl Approved {
    pub fn new(remote: &Remote, writer: &Writer, mutation: impl FnOnce(&mut Pen) -> Mutation) -> Self {
        let (mut pen, approval) = (Pen::default(), "k3m9qz-1".parse::<ApprovalId>().unwrap());
        let write = Write { remote: remote.clone(), writer: writer.clone(), mutation: mutation(&mut pen), repeat: 0 };
        let (action, from) = (Action::Github(Box::new(write)), Timestamp::from(SystemTime::now()));
        let validity = Validity { from, until: from.plus(GRANT_LIFETIME) };
        Self {
            intent: Intent { key: action.key(&approval.task()), approval, action, number: 1, validity },
            texts: pen.0,
        }
    }

    /// The same write, under the next token.
    pub fn again(&self) -> Self {
        Self { intent: Intent { number: self.intent.number + 1, ..self.intent.clone() }, texts: self.texts.clone() }
    }

    /// Another write, with its own key.
    pub fn changed(&self, change: impl FnOnce(&mut Write)) -> Self {
        let mut other = self.clone();
        let Action::Github(write) = &mut other.intent.action else { unreachable!() };
        change(write);
        other.intent.key = other.intent.action.key(&other.intent.approval.task());
        other
    }
}

pub struct Relay {
    child: Child,
    replies: BufReader<ChildStdout>,
    key: TokenKey,
    asked: u64,
    objects: PathBuf,
    stderr: PathBuf,
}

impl Relay {
    pub fn say(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn ask(&mut self, body: Request) {
        self.asked += 1;
        self.say(&serde_json::to_string(&Numbered { id: self.asked, body }).unwrap());
    }

    #[track_caller]
    pub fn reply(&mut self) -> Reply {
        let mut line = String::new();
        assert_ne!(self.replies.read_line(&mut line).unwrap(), 0, "the relay ended: {}", read(&self.stderr));
        serde_json::from_str::<Numbered<Reply>>(&line).unwrap().body
    }

    #[track_caller]
    pub fn settlement(&mut self) -> Settlement {
        match self.reply() {
            Reply::Settled(settlement) => settlement,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub fn access(&mut self, remote: &Remote, as_login: bool) -> Access {
        self.ask(Request::Access { host: remote.host.clone(), name: remote.name.clone(), as_login, account: None });
        match self.reply() {
            Reply::Access(access) => access,
            other => panic!("{other:?}"),
        }
    }

    pub fn mint(&self, approved: &Approved) -> Token {
        self.key.mint(approved.intent.clone())
    }

    /// Does not wait for the reply.
    pub fn present(&mut self, token: Token, texts: &Texts) {
        self.ask(Request::Perform {
            lfs: None,
            token: Box::new(token),
            texts: texts.clone(),
            objects: self.objects.clone(),
        });
    }

    pub fn begin(&mut self, approved: &Approved) {
        self.present(self.mint(approved), &approved.texts);
    }

    #[track_caller]
    pub fn perform(&mut self, approved: &Approved) -> Settlement {
        self.begin(approved);
        self.settlement()
    }

    pub fn begin_to_settle(&mut self, approved: &Approved) {
        self.ask(Request::Settle { intent: Box::new(approved.intent.clone()), texts: approved.texts.clone() });
    }

    #[track_caller]
    pub fn settle(&mut self, approved: &Approved) -> Settlement {
        self.begin_to_settle(approved);
        self.settlement()
    }

    /// What the relay sees when the engine is killed.
    pub fn hang_up(&mut self) {
        self.child.stdin = None;
    }

    pub fn ends_well(&mut self) -> bool {
        self.child.wait().unwrap().success()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The whole response, head and all. HTTP/1.0 has no chunks to undo. Each of `headers` ends in a line break.
pub fn http(method: &str, url: &str, headers: &str, body: &str) -> String {
    let (port, path) = url.strip_prefix("http://127.0.0.1:").and_then(|rest| rest.split_once('/')).unwrap();
    let (host, length, mut said) = (format!("127.0.0.1:{port}"), body.len(), String::new());
    let mut stream = TcpStream::connect(&host).unwrap();
    write!(stream, "{method} /{path} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n{headers}\r\n{body}")
        .unwrap();
    stream.read_to_string(&mut said).unwrap();
    said
}

#[track_caller]
pub fn done(settlement: Settlement) -> Receipt {
    let Settlement::Done(receipt) = settlement else { panic!("not done: {settlement:?}") };
    receipt
}

#[track_caller]
pub fn assert_refused(settlement: Settlement, words: &str) {
    assert!(matches!(&settlement, Settlement::Refused(problem) if problem.message.contains(words)), "{settlement:?}");
}

#[track_caller]
pub fn assert_stale(settlement: Settlement, words: &str) {
    assert!(matches!(&settlement, Settlement::Stale(why) if why.contains(words)), "{settlement:?}");
}
