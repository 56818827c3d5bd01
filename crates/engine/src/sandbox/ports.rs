//! The loopback ports through which a command reaches the engine, and the engine reaches a command.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use patchwright_protocol::Home;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio_util::sync::CancellationToken;

use crate::machine::{make_private_directory, remove_tree, unique_name};
use crate::process::Spec;

pub const LOOPBACK: &str = "127.0.0.1";

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// One that a jail without the network may use.
#[derive(Debug, Clone)]
pub struct Port {
    pub number: u16,
    /// The command listens there. Otherwise it connects.
    pub listens: bool,
    /// Where the bridge carries it to. Absent if the port is the host's own.
    pub socket: Option<PathBuf>,
}

/// Holds what lasts no longer than a command. An engine clears it at its start.
pub fn passing_directory(home: &Home) -> PathBuf {
    home.path().join("passing")
}

/// A directory that is made when it is first needed, and removed when this is dropped.
pub struct Passing(PathBuf);

impl Passing {
    pub fn new(home: &Home) -> Self {
        Self(passing_directory(home).join(unique_name()))
    }

    pub fn path(&self) -> io::Result<&Path> {
        make_private_directory(&self.0).map(|()| self.0.as_path())
    }
}

impl Drop for Passing {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        if path.exists() {
            std::thread::spawn(move || remove_tree(&path));
        }
    }
}

/// Servers listen at one address or the other when they are told "localhost".
pub(super) async fn connect_to_loopback(port: u16) -> io::Result<TcpStream> {
    let addresses = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    let stream = TcpStream::connect(&addresses[..]).await?;
    stream.set_nodelay(true).map(|()| stream)
}

/// One that nothing on the host uses at this moment.
pub fn free_port() -> io::Result<u16> {
    Ok(std::net::TcpListener::bind((LOOPBACK, 0))?.local_addr()?.port())
}

pub fn has_own_loopback(spec: &Spec) -> bool {
    spec.jail.as_ref().is_some_and(|(backend, jail)| backend.has_own_loopback() && !jail.network)
}

/// The engine's side of one command's ports. Dropping it closes them, and every connection through them.
pub struct Wiring {
    pub directory: Passing,
    closed: CancellationToken,
}

impl Drop for Wiring {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

enum Listener {
    Bridge(UnixListener),
    Host(TcpListener),
}

impl Listener {
    fn on_host() -> io::Result<(Self, u16)> {
        let listener = std::net::TcpListener::bind((LOOPBACK, 0))?;
        let port = listener.local_addr()?.port();
        listener.set_nonblocking(true)?;
        Ok((Self::Host(TcpListener::from_std(listener)?), port))
    }

    async fn accept(&self) -> io::Result<Stream> {
        Ok(match self {
            Self::Bridge(listener) => Box::new(listener.accept().await?.0),
            Self::Host(listener) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                Box::new(stream)
            }
        })
    }
}

fn allow(spec: &mut Spec, port: Port) {
    if let Some((_, jail)) = &mut spec.jail {
        jail.ports.push(port);
    }
}

/// `wanted`, or the next that this command does not use yet.
pub fn unused(spec: &Spec, wanted: u16) -> u16 {
    let is_used = |number: &u16| spec.jail.iter().flat_map(|(_, jail)| &jail.ports).any(|port| port.number == *number);
    (wanted..=u16::MAX).chain(1024..wanted).find(|number| !is_used(number)).unwrap_or(wanted)
}

impl Wiring {
    pub fn new(home: &Home) -> Self {
        Self { directory: Passing::new(home), closed: CancellationToken::new() }
    }

    pub fn closed(&self) -> CancellationToken {
        self.closed.clone()
    }

    /// A socket's path has room for 108 bytes, so it is named through its open directory.
    fn bridge(&self, spec: &mut Spec, number: u16, listens: bool) -> io::Result<UnixListener> {
        let path = self.directory.path()?;
        let directory = File::open(path)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/{number}", directory.as_raw_fd()))?;
        allow(spec, Port { number, listens, socket: Some(path.join(number.to_string())) });
        Ok(listener)
    }

    fn answer<F: Future + Send>(&self, listener: Listener, serve: impl Fn(Stream) -> F + Send + Sync + 'static) {
        let (closed, serve) = (self.closed(), Arc::new(serve));
        tokio::spawn(self.closed().run_until_cancelled_owned(async move {
            loop {
                // Too many open files, say, which passes.
                let Ok(stream) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let (closed, serve) = (closed.clone(), serve.clone());
                tokio::spawn(async move { drop(closed.run_until_cancelled(serve(stream)).await) });
            }
        }));
    }

    /// Gives the command a port at which `serve` answers. It is `wanted` only on a loopback of the command's own.
    pub fn offer<F: Future + Send>(
        &self,
        spec: &mut Spec,
        wanted: u16,
        serve: impl Fn(Stream) -> F + Send + Sync + 'static,
    ) -> io::Result<u16> {
        let (listener, number) = if has_own_loopback(spec) {
            let number = unused(spec, wanted);
            (Listener::Bridge(self.bridge(spec, number, false)?), number)
        } else {
            Listener::on_host().inspect(|&(_, number)| allow(spec, Port { number, listens: false, socket: None }))?
        };
        self.answer(listener, serve);
        Ok(number)
    }

    /// Lets the command reach another one, and returns the port at which it does.
    pub fn connect(&self, spec: &mut Spec, other: &Endpoint) -> io::Result<u16> {
        if other.line.is_none() && !has_own_loopback(spec) {
            allow(spec, Port { number: other.port, listens: false, socket: None });
            return Ok(other.port);
        }
        let other = other.clone();
        self.offer(spec, other.port, move |stream| other.clone().join(stream))
    }

    /// Lets the command listen at `port`.
    pub fn listen(&self, spec: &mut Spec, port: u16) -> io::Result<Endpoint> {
        let line = if has_own_loopback(spec) {
            Some(Arc::new(self.bridge(spec, port, true)?))
        } else {
            allow(spec, Port { number: port, listens: true, socket: None });
            None
        };
        Ok(Endpoint { port, line, closed: self.closed() })
    }

    /// The port on the host's loopback that leads to `endpoint`.
    pub fn publish(&self, endpoint: Endpoint) -> io::Result<u16> {
        if endpoint.line.is_none() {
            return Ok(endpoint.port);
        }
        let (listener, port) = Listener::on_host()?;
        self.answer(listener, move |stream| endpoint.clone().join(stream));
        Ok(port)
    }
}

/// A port at which a command listens.
#[derive(Clone)]
pub struct Endpoint {
    /// As that command knows it.
    pub port: u16,
    line: Option<Arc<UnixListener>>,
    closed: CancellationToken,
}

impl Endpoint {
    pub async fn connect(&self) -> io::Result<Stream> {
        let attempt = async {
            let Some(line) = &self.line else { return Ok(Box::new(connect_to_loopback(self.port).await?) as Stream) };
            let (mut stream, _) = line.accept().await?;
            stream.write_u8(1).await?;
            stream.read_u8().await.map(|_| Box::new(stream) as Stream)
        };
        self.closed.run_until_cancelled(attempt).await.unwrap_or_else(|| Err(io::ErrorKind::ConnectionRefused.into()))
    }

    async fn join(self, mut stream: Stream) -> io::Result<(u64, u64)> {
        copy_bidirectional(&mut stream, &mut self.connect().await?).await
    }
}
