//! Uploads the Git LFS content of a push, through the batch API. It is named by its digest, so a repeat changes nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use patchwright_core::Problem;
use patchwright_core::remote::Upload;
use patchwright_github::Failure;
use patchwright_github::api::Answer;
use reqwest::{Method, RequestBuilder};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::push::LONGEST_PUSH;
use super::{Job, Trouble, refuse};
use crate::pace::pause;

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
const USER_AGENT: &str = concat!("git-lfs/3 (patchwright ", env!("CARGO_PKG_VERSION"), ")");
/// What GitHub takes in one request.
const LARGEST_BATCH: usize = 100;

#[derive(Deserialize)]
struct Batch {
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    oid: String,
    /// Absent if the server has it already.
    actions: Option<Actions>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Actions {
    upload: Option<Place>,
    verify: Option<Place>,
}

#[derive(Deserialize)]
struct Place {
    href: String,
    #[serde(default)]
    header: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

/// Only the bytes that the approval names may leave.
fn open_checked(path: PathBuf, upload: Upload) -> Result<File, Problem> {
    let digest = || {
        let (mut file, mut hash, mut buffer) = (File::open(&path)?, Sha256::new(), vec![0; 1 << 16]);
        while let count @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..count]);
        }
        std::io::Seek::rewind(&mut file).map(|()| (hex::encode(hash.finalize()), file))
    };
    digest().ok().filter(|(digest, _)| digest == upload.oid.as_str()).map(|(_, file)| file).ok_or_else(|| {
        Problem::new(
            format!("GitHub lacks the Git LFS content of {}, and your clone has no sound copy of it", upload.path),
            "get it with `git lfs fetch`, or add the file again",
        )
    })
}

impl Job<'_> {
    /// After an outage it goes on with what GitHub still lacks.
    pub async fn upload(&self, store: &Path) -> Result<(), Problem> {
        let mut pauses = self.pace.lag.iter();
        loop {
            match self.upload_missing(store).await {
                Err(Trouble::Github(Failure::Unavailable(_))) if let Some(&millis) = pauses.next() => {
                    pause(millis).await
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    async fn upload_missing(&self, store: &Path) -> Result<(), Trouble> {
        for uploads in self.mutation().uploads().chunks(LARGEST_BATCH) {
            let named = |upload: &Upload| json!({ "oid": upload.oid, "size": upload.size });
            let wish = json!({ "operation": "upload", "transfers": ["basic"], "objects": Vec::from_iter(uploads.iter().map(named)) });
            let href = format!("{}/info/lfs/objects/batch", self.api.host.git_url(&self.name));
            let ask = self.lfs_request(Method::POST, &Place { href, header: BTreeMap::new() }, MEDIA_TYPE)?;
            let batch: Batch = send(ask.body(wish.to_string())).await?.json()?;
            for upload in uploads {
                let actions = match batch.objects.iter().find(|object| object.oid == upload.oid.as_str()) {
                    Some(Object { error: None, actions, .. }) => actions.as_ref(),
                    other => {
                        let why = other.and_then(|object| object.error.as_ref()).map_or("no answer", |it| &it.message);
                        return refuse(
                            format!("Git LFS refused {}: {why}", upload.path),
                            "check its size and your quota",
                        );
                    }
                };
                let Some(Actions { upload: Some(place), verify }) = actions else { continue };
                let (path, expected) = (upload.file_in(store), upload.clone());
                let file = tokio::task::spawn_blocking(|| open_checked(path, expected)).await.expect("no panic")?;
                let put = self
                    .lfs_request(Method::PUT, place, "application/octet-stream")?
                    .header("content-length", upload.size);
                send(put.timeout(LONGEST_PUSH).body(tokio::fs::File::from_std(file))).await?;
                if let Some(place) = verify {
                    send(self.lfs_request(Method::POST, place, MEDIA_TYPE)?.body(named(upload).to_string())).await?;
                }
            }
        }
        Ok(())
    }

    /// Our token goes only to the host itself, and only where the server has given no credential of its own.
    fn lfs_request(&self, method: Method, place: &Place, kind: &str) -> Result<RequestBuilder, Trouble> {
        let is_own = place.href.starts_with(&format!("{}/", self.api.host.web));
        let is_local = self.order.write.remote.host.is_loopback() && place.href.starts_with("http://localhost:");
        if !is_own && !is_local && !place.href.starts_with("https://") {
            return refuse("Git LFS names a place for the upload that is not encrypted", "push it yourself");
        }
        let request = self.credentials.sender.request(method, &place.href);
        let usual = [("accept", MEDIA_TYPE), ("content-type", kind), ("user-agent", USER_AGENT)];
        let headers = place
            .header
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .chain(usual.into_iter().filter(|(name, _)| !place.has(name)));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        Ok(match self.api.token.as_ref().filter(|_| is_own && !place.has("authorization")) {
            Some(token) => request.basic_auth("x-access-token", Some(token.expose_secret())),
            None => request,
        })
    }
}

impl Place {
    fn has(&self, header: &str) -> bool {
        self.header.keys().any(|name| name.eq_ignore_ascii_case(header))
    }
}

async fn send(request: RequestBuilder) -> Result<Answer, Trouble> {
    let answer = Answer::read(request.send().await.map_err(Failure::from)?).await?;
    if answer.status.is_redirection() {
        return refuse("Git LFS answered with a redirect, which a write does not follow", "push it yourself");
    }
    Ok(answer)
}
