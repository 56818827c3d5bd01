//! Speaks HTTP to the command: tunnels, plain requests, and the inside of a tunnel to a private registry.

use std::convert::Infallible;
use std::error::Error;
use std::fmt::Display;
use std::sync::Arc;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::header::{self, HeaderMap};
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use patchwright_core::Digest;
use patchwright_core::network::Pattern;
use tokio::io::copy_bidirectional;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::credentials::basic;
use super::route::{Fault, Route};
use super::{Loan, Proxy, USER, git};
use crate::sandbox::ports::Stream;

pub type Request = hyper::Request<Incoming>;
pub type Response = hyper::Response<UnsyncBoxBody<Bytes, Fault>>;

/// They are about one connection, and not about the message.
const HOP_HEADERS: [&str; 8] =
    ["connection", "proxy-connection", "proxy-authorization", "keep-alive", "te", "trailer", "upgrade", "host"];
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

pub fn say(status: StatusCode, text: impl Display) -> Response {
    let body = Full::from(format!("patchwright: {text}\n")).map_err(|never| match never {}).boxed_unsync();
    hyper::Response::builder().status(status).header(header::CONTENT_TYPE, "text/plain").body(body).expect("constants")
}

fn unreachable(url: &Url, fault: &Fault) -> Response {
    let cause = std::iter::successors(Some(&**fault as &dyn Error), |error| (*error).source()).last();
    let cause = cause.map(ToString::to_string).unwrap_or_default();
    say(StatusCode::BAD_GATEWAY, format!("cannot reach {}: {cause}", url.host_str().unwrap_or_default()))
}

fn remove(headers: &mut HeaderMap, names: &[&str]) {
    for name in names {
        headers.remove(*name);
    }
}

async fn converse<F: Future<Output = Response> + Send + 'static>(stream: Stream, answer: impl Fn(Request) -> F) {
    let service = service_fn(move |request| {
        let response = answer(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let _ = hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await;
}

pub async fn serve(proxy: Arc<Proxy>, stream: Stream, closed: CancellationToken) {
    converse(stream, move |request| answer(proxy.clone(), request, closed.clone())).await;
}

async fn answer(proxy: Arc<Proxy>, request: Request, closed: CancellationToken) -> Response {
    // Digests are compared, so that the time taken tells nothing.
    let given = request.headers().get(header::PROXY_AUTHORIZATION).map(Digest::of);
    let is_own = proxy.password.as_ref().is_none_or(|password| given == Some(Digest::of(basic(USER, password))));
    let is_tunnel = request.method() == Method::CONNECT;
    let url = Url::parse(&format!("{}{}", if is_tunnel { "https://" } else { "" }, request.uri()));
    let Some(url) = url.ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return say(StatusCode::BAD_REQUEST, "this is a proxy, and takes CONNECT or a full URL");
    };
    if url.host_str() == Some(git::HOST) {
        return git::answer(&proxy, is_own, &url, request).await;
    }
    let Some(route) = proxy.routes.admit(&url).await else { return proxy.refuse_host(&url) };
    let loan = proxy.loan.as_ref().filter(|_| is_own);
    if !is_tunnel {
        return proxy.forward(&route, loan, url, request).await;
    }

    let authority = loan.filter(|loan| loan.credentials.are_for_origin(&url)).and_then(|loan| loan.authority.as_ref());
    let inside = async { Ok::<_, Fault>(TokioIo::new(hyper::upgrade::on(request).await?)) };
    match authority.map(|authority| authority.acceptor(url.host_str().unwrap_or_default())) {
        Some(Ok(acceptor)) => drop(tokio::spawn(closed.run_until_cancelled_owned(async move {
            serve_registry(proxy, route, url, Box::new(acceptor.accept(inside.await?).await?)).await;
            Ok::<_, Fault>(())
        }))),
        Some(Err(fault)) => return unreachable(&url, &fault),
        None => match proxy.routes.tunnel(route).await {
            Ok(mut outside) => drop(tokio::spawn(closed.run_until_cancelled_owned(async move {
                Ok::<_, Fault>(copy_bidirectional(&mut inside.await?, &mut outside).await?)
            }))),
            Err(fault) => return unreachable(&url, &fault),
        },
    }
    Response::default()
}

/// Every request goes to `origin`, whatever host it names.
async fn serve_registry(proxy: Arc<Proxy>, route: Route, origin: Url, stream: Stream) {
    let route = Arc::new(route);
    converse(stream, move |request| {
        let (proxy, route, mut url) = (proxy.clone(), route.clone(), origin.clone());
        url.set_path(request.uri().path());
        url.set_query(request.uri().query());
        async move { proxy.forward(&route, proxy.loan.as_ref(), url, request).await }
    })
    .await;
}

impl Proxy {
    pub(super) fn refuse_host(&self, url: &Url) -> Response {
        match url.host_str().zip(url.port_or_known_default()).and_then(|(host, port)| Pattern::host(host, port)) {
            Some(pattern) => self.refuse(pattern),
            None => say(StatusCode::BAD_REQUEST, "that is not a host's name"),
        }
    }

    pub(super) fn refuse(&self, pattern: Pattern) -> Response {
        let response = say(StatusCode::FORBIDDEN, format!("{pattern} is not among the `hosts` that setup may reach"));
        self.note_refusal(pattern);
        response
    }

    pub(super) async fn forward(&self, route: &Route, loan: Option<&Loan>, url: Url, request: Request) -> Response {
        let (mut head, body) = request.into_parts();
        remove(&mut head.headers, &HOP_HEADERS);
        let credential = loan.and_then(|loan| loan.credentials.for_request(&head.method, &url));
        let is_lent = credential.is_some();
        let mut outgoing = reqwest::Request::new(head.method, url.clone());
        *outgoing.headers_mut() = head.headers;
        if let Some(credential) = credential {
            remove(outgoing.headers_mut(), &METHOD_OVERRIDES);
            remove(outgoing.headers_mut(), &["content-length", "transfer-encoding"]);
            outgoing.headers_mut().insert(header::AUTHORIZATION, credential);
        } else if !body.is_end_stream() {
            *outgoing.body_mut() = Some(reqwest::Body::wrap(body));
        }
        let sent = async { Ok::<_, Fault>(self.routes.client(route)?.execute(outgoing).await?) };
        let mut response = match sent.await {
            Ok(response) => hyper::Response::from(response).map(|body| body.map_err(Fault::from).boxed_unsync()),
            Err(fault) => return unreachable(&url, &fault),
        };
        remove(response.headers_mut(), &HOP_HEADERS);
        if is_lent {
            // A session would stand in for the credential.
            remove(response.headers_mut(), &["set-cookie", "authorization"]);
        }
        response
    }
}
