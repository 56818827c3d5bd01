//! `serve`: takes GitHub's webhooks on loopback, and hands their identities to the engine.

mod event;
mod forward;
mod inbox;
mod receive;

use std::convert::Infallible;
use std::io::{Read, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use patchwright_core::Problem;
use patchwright_protocol::Home;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::inbox::Inbox;
use self::receive::{READ_LIMIT, Receiver};
use crate::file_problem;

const MOST_CONNECTIONS: usize = 200;
const LARGEST_HEAD: usize = 64 << 10;
const LARGEST_SECRET: u64 = 4 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// A loopback address and a port, such as 127.0.0.1:8787; point your tunnel there
    #[arg(long, value_name = "ADDR")]
    listen: String,
    /// A file that holds the webhook's secret
    #[arg(long, value_name = "FILE")]
    webhook_secret_file: PathBuf,
}

fn loopback(text: &str) -> Result<SocketAddr, Problem> {
    let hint = "give a loopback address and a port, such as 127.0.0.1:8787, and let a tunnel bring GitHub there";
    let address = match text.strip_prefix("localhost:") {
        Some(port) => format!("127.0.0.1:{port}").to_socket_addrs().ok().and_then(|mut all| all.next()),
        None => text.parse().ok(),
    };
    address
        .filter(|address| address.ip().is_loopback())
        .ok_or_else(|| Problem::new(format!("the relay listens only on loopback, and {text:?} is not there"), hint))
}

/// An editor's byte-order mark and line end are no part of it.
fn secret(path: &Path) -> Result<String, Problem> {
    let mut bytes = vec![];
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_SECRET + 1).read_to_end(&mut bytes))
        .map_err(file_problem(path))?;
    let refuse = |cause: &str| {
        Problem::new(
            format!("{} {cause}", path.display()),
            "save the webhook's secret there, alone on one line, as UTF-8",
        )
    };
    let text = std::str::from_utf8(&bytes).map_err(|_| refuse("is not UTF-8"))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(refuse("is empty")),
        _ if bytes.len() as u64 > LARGEST_SECRET => Err(refuse("is larger than 4 KiB")),
        secret if secret.contains(char::is_control) => Err(refuse("has more than one line, or a control character")),
        secret => Ok(secret.into()),
    }
}

/// Whatever it has acknowledged is on disk, so it needs no orderly stop.
pub async fn serve(home: Home, options: Options) -> Result<(), Problem> {
    let (address, secret) = (loopback(&options.listen)?, secret(&options.webhook_secret_file)?);
    let cannot_listen = |error| Problem::new(format!("cannot listen on {address}: {error}"), "choose another port");
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let (inbox, outbox) = Inbox::open(&home.relay().join("inbox.db"))?;
    std::thread::spawn(move || forward::run(home, outbox));
    let (receiver, places) = (Arc::new(Receiver::new(&secret, inbox)), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let _ = writeln!(
        std::io::stdout(),
        "Listening on http://{}{}",
        listener.local_addr().map_err(cannot_listen)?,
        receive::PATH
    );
    loop {
        let place = places.clone().acquire_owned().await.expect("never closed");
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely no descriptor is free.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (receiver, _) = (receiver.clone(), stream.set_nodelay(true));
        tokio::spawn(async move {
            let service =
                hyper::service::service_fn(|request| async { Ok::<_, Infallible>(receiver.answer(request).await) });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(READ_LIMIT).max_buf_size(LARGEST_HEAD);
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}
