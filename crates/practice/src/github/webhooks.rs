//! Signed webhooks, sent in order and only to loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::Github;
use super::render::merge;
use super::state::{State, random_uuid};

/// As long as GitHub waits.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Delivery {
    pub guid: String,
    pub event: String,
    pub body: String,
    /// Absent if nobody answered. Nothing is sent again.
    pub status: Option<u16>,
}

pub struct Webhook {
    outbox: mpsc::Sender<Delivery>,
    queued: usize,
    sent: Arc<(Mutex<Vec<Delivery>>, Condvar)>,
}

impl Github {
    /// Sends every later event to a URL like `http://127.0.0.1:PORT/path`.
    #[track_caller]
    pub fn set_webhook(&self, url: &str, secret: &str) {
        let rest = url.strip_prefix("http://").unwrap_or_default();
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let address = host.parse::<SocketAddr>().ok().filter(|address| address.ip().is_loopback());
        let address = address.expect("a webhook's URL starts with http://127.0.0.1:PORT");
        let (path, secret, (outbox, deliveries)) = (format!("/{path}"), secret.to_owned(), mpsc::channel::<Delivery>());
        let webhook = Webhook { outbox, queued: 0, sent: Arc::default() };
        let sent = webhook.sent.clone();
        std::thread::spawn(move || {
            for delivery in deliveries {
                let status = post(address, &path, &secret, &delivery);
                sent.0.lock().expect("not poisoned").push(Delivery { status, ..delivery });
                sent.1.notify_all();
            }
        });
        self.lock().webhook = Some(webhook);
    }

    /// Waits for those that are on their way.
    pub fn deliveries(&self) -> Vec<Delivery> {
        let webhook = self.lock().webhook.as_ref().map(|webhook| (webhook.queued, webhook.sent.clone()));
        let Some((queued, sent)) = webhook else { return vec![] };
        let so_far = sent.0.lock().expect("not poisoned");
        sent.1.wait_while(so_far, |sent| sent.len() < queued).expect("not poisoned").clone()
    }
}

impl State {
    /// `details` is worked out only if a webhook is set.
    pub fn notify(&mut self, repo: usize, sender: &str, event: &str, details: impl FnOnce(&Self) -> Value) {
        if self.webhook.is_none() {
            return;
        }
        let mut body = json!({ "repository": self.view(repo).repository(), "sender": self.user(sender) });
        if let Some(installation) = self.installations.iter().rfind(|installation| installation.repos.contains(&repo)) {
            body["installation"] = json!({ "id": installation.id, "node_id": format!("IN_{}", installation.id) });
        }
        let body = merge(body, details(self)).to_string();
        let delivery = Delivery { guid: random_uuid(), event: event.into(), body, status: None };
        if let Some(webhook) = &mut self.webhook {
            webhook.queued += usize::from(webhook.outbox.send(delivery).is_ok());
        }
    }
}

fn post(address: SocketAddr, path: &str, secret: &str, Delivery { guid, event, body, .. }: &Delivery) -> Option<u16> {
    let signature = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?.chain_update(body).finalize().into_bytes();
    let request = format!(
        "POST {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\nUser-Agent: GitHub-Hookshot/practice\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\nX-GitHub-Event: {event}\r\nX-GitHub-Delivery: {guid}\r\n\
         X-GitHub-Hook-ID: 1\r\nX-GitHub-Hook-Installation-Target-Type: integration\r\n\
         X-GitHub-Hook-Installation-Target-ID: 4000\r\nX-Hub-Signature-256: sha256={}\r\n\r\n{body}",
        body.len(),
        hex::encode(signature),
    );
    let mut stream = TcpStream::connect_timeout(&address, PATIENCE).ok()?;
    stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE))).ok()?;
    stream.write_all(request.as_bytes()).ok()?;
    BufReader::new(stream).lines().next()?.ok()?.split(' ').nth(1)?.parse().ok()
}
