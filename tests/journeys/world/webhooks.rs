//! `patchwright-relay serve` as a process, and a sender of webhooks that keeps its connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use hmac::{Hmac, KeyInit, Mac};

use super::{World, write};

pub const SECRET: &str = "It's a Secret to Everybody";

pub struct Listener {
    pub child: Child,
    /// `127.0.0.1:PORT`
    pub address: String,
}

impl World {
    pub fn relay_serve(&self, address: &str, secret_file: &str) -> Command {
        write(&self.root.join("secret"), secret_file);
        let mut relay = self.command(env!("CARGO_BIN_EXE_patchwright-relay"));
        relay.args(["serve", "--listen", address, "--webhook-secret-file"]).arg(self.root.join("secret"));
        relay
    }

    pub fn listen(&self) -> Listener {
        Listener::start(self.relay_serve("127.0.0.1:0", &format!("{SECRET}\n")))
    }

    /// The GUIDs that are durable in the engine.
    pub fn deliveries(&self) -> Vec<String> {
        self.query("SELECT guid FROM deliveries")
    }

    pub fn query<T: rusqlite::types::FromSql>(&self, sql: &str) -> Vec<T> {
        let database = rusqlite::Connection::open(self.state.join("patchwright.db")).unwrap();
        database.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}

impl Listener {
    /// The program names its address in its first line.
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { address: line.split('/').nth(2).unwrap().into(), child }
    }

    pub fn url(&self) -> String {
        format!("http://{}/webhooks/github", self.address)
    }

    pub fn connect(&self) -> Sender {
        Sender::to(&self.address).unwrap()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

pub fn sign(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

pub struct Hook<'a> {
    pub guid: &'a str,
    pub event: &'a str,
    pub kind: &'a str,
    pub signature: String,
    pub body: &'a [u8],
}

impl<'a> Hook<'a> {
    pub fn new(guid: &'a str, event: &'a str, body: &'a [u8]) -> Self {
        Self { guid, event, kind: "application/json", signature: sign(SECRET, body), body }
    }

    pub fn head(&self) -> String {
        let Self { guid, event, kind, signature, body } = self;
        format!(
            "POST /webhooks/github HTTP/1.1\r\nHost: relay\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\
             X-GitHub-Event: {event}\r\nX-GitHub-Delivery: {guid}\r\nX-Hub-Signature-256: {signature}\r\n\r\n",
            body.len()
        )
    }

    pub fn bytes(&self) -> Vec<u8> {
        [self.head().as_bytes(), self.body].concat()
    }
}

pub struct Sender(BufReader<TcpStream>);

impl Sender {
    pub fn to(address: &str) -> io::Result<Self> {
        TcpStream::connect(address).and_then(|stream| stream.set_nodelay(true).map(|()| Self(BufReader::new(stream))))
    }

    /// Gives the status.
    pub fn send(&mut self, request: &[u8]) -> io::Result<u16> {
        self.0.get_mut().write_all(request)?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")).map_or(0, |it| it.parse().unwrap());
        self.0.read_exact(&mut vec![0; length]).map(|()| head[9..12].parse().unwrap())
    }
}
