//! A blocking client, which starts the engine if none runs.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use patchwright_core::Problem;
use serde::de::DeserializeOwned;

use crate::call::{Call, Request, Subscribe};
use crate::home::{HOME_VARIABLE, Home};
use crate::view::{Page, Update};
use crate::wire::{Envelope, MAX_REQUEST_BYTES, Reply, Startup, VERSION};

/// Long enough for a stopping engine to end its processes.
const START_LIMIT: Duration = Duration::from_secs(30);
/// A request can also reach an engine that is dying, so each crash may cost two.
const ATTEMPTS: usize = 8;

pub struct Client {
    home: Home,
    /// The `patchwright` program. Without it, no engine is started.
    program: Option<PathBuf>,
    /// Added to the environment of an engine that this client starts.
    environment: Vec<(&'static str, PathBuf)>,
    connection: Option<Connection>,
}

impl Client {
    pub fn new(home: Home, program: PathBuf) -> Self {
        Self { program: Some(program), ..Self::that_starts_nothing(home) }
    }

    pub fn that_starts_nothing(home: Home) -> Self {
        Self { home, program: None, environment: vec![], connection: None }
    }

    pub fn with_environment(self, environment: Vec<(&'static str, PathBuf)>) -> Self {
        Self { environment, ..self }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Connects if an engine runs, and starts none.
    pub fn engine_runs(&mut self) -> bool {
        if self.connection.is_none() {
            self.connection = Connection::open(&self.home).ok();
        }
        self.connection.is_some()
    }

    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Reply, Problem> {
        let line = encode(call.into())?;
        for _ in 0..ATTEMPTS {
            let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
            // A failed send means that the engine never saw a whole request.
            if connection.send(&line).is_err() {
                continue;
            }
            match connection.receive() {
                Some(reply) => {
                    self.connection = Some(connection);
                    return reply;
                }
                None if C::REPEATABLE => {}
                None => break,
            }
        }
        let hint = format!("`patchwright task list` shows what it got done; its log is {}", self.home.log().display());
        Err(Problem::new("the engine stopped before it answered", hint))
    }

    /// Reads page after page, until there are `limit` items or no more.
    pub fn collect<T, C: Call<Reply = Page<T>>>(
        &mut self,
        call: impl Fn(Option<u64>) -> C,
        limit: usize,
    ) -> Result<Vec<T>, Problem> {
        let (mut items, mut cursor) = (vec![], None);
        loop {
            let page = self.call(call(cursor))?;
            items.extend(page.items.into_iter().take(limit - items.len()));
            cursor = page.next;
            if items.len() == limit || cursor.is_none() {
                return Ok(items);
            }
        }
    }

    pub fn subscribe(&self, call: Subscribe) -> Result<Subscription, Problem> {
        let mut connection = self.connect()?;
        // If this fails, so does the first read, and the caller subscribes again.
        let _ = connection.send(&encode(call.into())?);
        Ok(Subscription(connection))
    }

    /// Blocks until an engine that answered `Stop` has let go of the home.
    pub fn wait_for_exit(&mut self) {
        self.connection = None;
        if let Ok(lock) = std::fs::File::open(self.home.lock()) {
            let began = Instant::now();
            while lock.try_lock_shared().is_err() && began.elapsed() < Duration::from_secs(2) {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }

    fn connect(&self) -> Result<Connection, Problem> {
        let began = Instant::now();
        loop {
            let error = match Connection::open(&self.home) {
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            };
            let is_absent = matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused);
            let Some(program) = self.program.as_ref().filter(|_| is_absent && began.elapsed() <= START_LIMIT) else {
                let message = format!("cannot reach the engine at {}: {error}", self.home.socket().display());
                return Err(Problem::new(
                    message,
                    format!("{} names the process that holds the home", self.home.lock().display()),
                ));
            };
            match self.start(program) {
                Ok(Startup::Ready) => {}
                Ok(Startup::Taken) => std::thread::sleep(Duration::from_millis(20)),
                Ok(Startup::Failed(problem)) => return Err(problem),
                Err(error) => {
                    return Err(Problem::new(
                        format!("the engine did not start: {error}"),
                        "`patchwright engine serve` shows why",
                    ));
                }
            }
        }
    }

    fn start(&self, program: &Path) -> io::Result<Startup> {
        // The engine outlives this process, and must not hold its caller's pipes open or hand them to a sandbox.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        let mut engine = Command::new(program)
            .args(["engine", "serve", "--detached"])
            .env(HOME_VARIABLE, self.home.path())
            .envs(self.environment.clone())
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut line = String::new();
        BufReader::new(engine.stdout.take().expect("piped above")).read_line(&mut line)?;
        std::thread::spawn(move || engine.wait());
        serde_json::from_str(&line).map_err(|_| io::Error::other("it ended without a word"))
    }
}

fn encode(request: Request) -> Result<String, Problem> {
    let line = serde_json::to_string(&Envelope { version: VERSION, request })
        .map_err(|error| Problem::new(error.to_string(), "Patchwright needs paths that are valid UTF-8"))?;
    if line.len() > MAX_REQUEST_BYTES {
        return Err(Problem::new("the request is larger than 4 MiB", "put long material in a file in the repository"));
    }
    Ok(line + "\n")
}

struct Connection(BufReader<UnixStream>);

impl Connection {
    fn open(home: &Home) -> io::Result<Self> {
        UnixStream::connect(home.socket()).map(|stream| Self(BufReader::new(stream)))
    }

    fn send(&mut self, line: &str) -> io::Result<()> {
        self.0.get_mut().write_all(line.as_bytes())
    }

    /// `None` if the engine is gone.
    fn receive<T: DeserializeOwned>(&mut self) -> Option<Result<T, Problem>> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok().filter(|_| line.ends_with('\n'))?;
        Some(match serde_json::from_str(&line) {
            Ok(Reply::Ok(value)) => Ok(value),
            Ok(Reply::Error(problem)) => Err(problem),
            Err(error) => Err(Problem::new(
                format!("the engine's answer is not understood: {error}"),
                "it may be of another version; run `patchwright engine stop` and try again",
            )),
        })
    }
}

pub struct Subscription(Connection);

impl Subscription {
    /// Blocks. `None` means that the engine is gone: subscribe again after the last sequence number.
    pub fn receive(&mut self) -> Option<Result<Update, Problem>> {
        self.0.receive()
    }

    /// Whether [`Self::receive`] has something that polling the socket would not show.
    pub fn has_buffered(&self) -> bool {
        !self.0.0.buffer().is_empty()
    }
}

impl AsFd for Subscription {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.0.get_ref().as_fd()
    }
}
