//! One request: its body within bounds, then its signature, and only then anything that it says.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::{Method, Request, Response, StatusCode};
use patchwright_core::Digest;
use patchwright_protocol::queue::Delivery;
use sha2::Sha256;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::event;
use super::inbox::Inbox;

pub const PATH: &str = "/webhooks/github";
/// For the head, and again for the body. GitHub itself gives up after ten seconds.
pub const READ_LIMIT: Duration = Duration::from_secs(10);
/// GitHub sends nothing above 25 MB.
const LARGEST_BODY: usize = 25 << 20;
/// Of all bodies that are being read.
const MEMORY: usize = 128 << 20;

type Reply = (StatusCode, &'static str);

const TOO_LARGE: Reply = (StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 25 MiB");
const UNSIGNED: Reply = (StatusCode::UNAUTHORIZED, "X-Hub-Signature-256 is missing or does not match");

pub struct Receiver {
    key: Hmac<Sha256>,
    inbox: Inbox,
    memory: Semaphore,
}

impl Receiver {
    pub fn new(secret: &str, inbox: Inbox) -> Self {
        Self {
            key: Hmac::new_from_slice(secret.as_bytes()).expect("any length will do"),
            inbox,
            memory: Semaphore::new(MEMORY),
        }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response<String> {
        let (Ok((status, words)) | Err((status, words))) = self.take(request).await;
        let mut response = Response::new(format!("{words}\n"));
        *response.status_mut() = status;
        response
    }

    async fn take(&self, request: Request<Incoming>) -> Result<Reply, Reply> {
        let (head, body) = request.into_parts();
        if head.uri.path() != PATH {
            return Err((StatusCode::NOT_FOUND, "webhooks go to /webhooks/github"));
        } else if head.method != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "webhooks come by POST"));
        }
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let signature = header("x-hub-signature-256")
            .and_then(|text| hex::decode(text.strip_prefix("sha256=")?).ok())
            .ok_or(UNSIGNED)?;
        let read = tokio::time::timeout(READ_LIMIT, self.read(body)).await;
        let (body, room) =
            read.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body took longer than ten seconds"))??;
        self.key.clone().chain_update(&body).verify_slice(&signature).map_err(|_| UNSIGNED)?;

        // The headers are not signed. At worst they cause a needless read.
        let is_word = |text: &&str| (1..=100).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        let named = header("x-github-delivery").filter(is_word).zip(header("x-github-event").filter(is_word));
        let (guid, event) =
            named.ok_or((StatusCode::BAD_REQUEST, "X-GitHub-Delivery or X-GitHub-Event is missing or malformed"))?;
        let is_form = header("content-type")
            .is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded"));
        let subject =
            event::subject(event, &body, is_form).map_err(|_| (StatusCode::BAD_REQUEST, "the payload is not JSON"))?;
        let Some((host, repository, number)) = subject else { return Ok((StatusCode::OK, "not needed")) };
        let delivery =
            Delivery { guid: guid.into(), digest: Digest::of(&body), event: event.into(), host, repository, number };
        drop((body, room));
        match self.inbox.keep(delivery).await {
            Some(true) => Ok((StatusCode::ACCEPTED, "accepted")),
            Some(false) => Ok((StatusCode::OK, "already received")),
            None => Err((StatusCode::SERVICE_UNAVAILABLE, "it could not be stored")),
        }
    }

    /// Room is taken as bytes arrive, so a length that is only claimed holds none.
    async fn read(&self, mut body: Incoming) -> Result<(Vec<u8>, SemaphorePermit<'_>), Reply> {
        let claimed =
            usize::try_from(body.size_hint().lower()).ok().filter(|size| *size <= LARGEST_BODY).ok_or(TOO_LARGE)?;
        let take = |size: usize| {
            self.memory
                .try_acquire_many(size as u32)
                .map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "too much is arriving at once"))
        };
        let (mut bytes, mut room) = (Vec::with_capacity(claimed.min(64 << 10)), take(0)?);
        while let Some(frame) = body.frame().await {
            let chunk =
                frame.map_err(|_| (StatusCode::BAD_REQUEST, "the body broke off"))?.into_data().unwrap_or_default();
            if bytes.len() + chunk.len() > LARGEST_BODY {
                return Err(TOO_LARGE);
            }
            room.merge(take(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, room))
    }
}
