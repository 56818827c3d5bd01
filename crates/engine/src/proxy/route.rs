//! Decides whether a host may be reached, and reaches it: directly, or through the operator's own proxy.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, RwLock};
use std::time::Duration;

use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::{Request, Uri, header};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use patchwright_core::network::{Hosts, Reach, is_loopback, is_public};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use url::Url;

use super::tls::Roots;
use crate::sandbox::ports::Stream;

pub type Fault = Box<dyn Error + Send + Sync>;

const CONNECT_TIME: Duration = Duration::from_secs(30);

/// Leave to reach a host. Only [`Routes::admit`] makes one.
pub struct Route {
    host: String,
    port: u16,
    reach: Reach,
    upstream: Option<Intercept>,
}

pub struct Routes {
    hosts: Arc<RwLock<Hosts>>,
    roots: Roots,
    upstream: Matcher,
    /// They keep their connections, so each kind of route has its own.
    clients: [OnceLock<Result<reqwest::Client, String>>; 3],
}

/// The addresses that are connected to are the ones that were judged, so a second look-up cannot swap them.
async fn resolve(host: &str, port: u16, reach: Reach) -> std::io::Result<Vec<SocketAddr>> {
    let found = lookup_host((host.trim_matches(['[', ']']), port)).await?;
    Ok(found.filter(|address| reach == Reach::AnyAddress || is_public(address.ip())).collect())
}

struct Resolver(Reach);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = self.0;
        Box::pin(async move { Ok(Box::new(resolve(name.as_str(), 0, reach).await?.into_iter()) as Addrs) })
    }
}

impl Routes {
    pub fn new(hosts: Arc<RwLock<Hosts>>, roots: Roots) -> Self {
        Self { hosts, roots, upstream: Matcher::from_system(), clients: Default::default() }
    }

    /// A name that is not listed is not even looked up, since a look-up can carry data out.
    pub async fn admit(&self, url: &Url) -> Option<Route> {
        let (host, port) = (url.host_str()?.trim_end_matches('.').to_owned(), url.port_or_known_default()?);
        let reach = self.hosts.read().expect("not poisoned").reach(&host, port)?;
        if reach == Reach::PublicAddresses && resolve(&host, port, reach).await.is_ok_and(|public| public.is_empty()) {
            return None;
        }
        let origin = format!("{}://{host}:{port}", url.scheme()).parse::<Uri>().ok()?;
        let upstream = self.upstream.intercept(&origin).filter(|_| !is_loopback(&host));
        Some(Route { host, port, reach, upstream })
    }

    pub async fn tunnel(&self, route: Route) -> Result<Stream, Fault> {
        let open = async {
            let Some(upstream) = &route.upstream else {
                let stream = TcpStream::connect(&resolve(&route.host, route.port, route.reach).await?[..]).await?;
                stream.set_nodelay(true)?;
                return Ok(Box::new(stream) as Stream);
            };
            let tunnel = self.tunnel_through(upstream, format!("{}:{}", route.host, route.port)).await;
            tunnel.map_err(|fault| Fault::from(format!("your own proxy failed: {fault}")))
        };
        tokio::time::timeout(CONNECT_TIME, open).await?
    }

    async fn tunnel_through(&self, upstream: &Intercept, authority: String) -> Result<Stream, Fault> {
        let (uri, host) = (upstream.uri(), upstream.uri().host().unwrap_or_default().trim_matches(['[', ']']));
        let stream: Stream = match uri.scheme_str() {
            Some("http") => Box::new(TcpStream::connect((host, uri.port_u16().unwrap_or(80))).await?),
            Some("https") => {
                let plain = TcpStream::connect((host, uri.port_u16().unwrap_or(443))).await?;
                let connector = TlsConnector::from(Arc::new(self.roots.client()?));
                Box::new(connector.connect(host.to_owned().try_into()?, plain).await?)
            }
            _ => return Err("it is neither an HTTP nor an HTTPS proxy; set HTTPS_PROXY to one that is".into()),
        };
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        let mut request = Request::connect(&authority).header(header::HOST, &authority).body(Empty::<Bytes>::new())?;
        request.headers_mut().extend(upstream.basic_auth().map(|login| (header::PROXY_AUTHORIZATION, login.clone())));
        let response = sender.send_request(request).await?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
    }

    /// It follows no redirect. The command does, and so comes by the list again, with no credential.
    pub fn client(&self, route: &Route) -> Result<reqwest::Client, Fault> {
        let make = || {
            let builder = reqwest::Client::builder().tls_backend_preconfigured(self.roots.client()?);
            let builder = builder.redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIME);
            let builder = match route.upstream {
                Some(_) => builder,
                None => builder.no_proxy().dns_resolver(Resolver(route.reach)),
            };
            Ok::<_, Fault>(builder.no_gzip().no_brotli().no_zstd().no_deflate().build()?)
        };
        let kind = if route.upstream.is_some() { 2 } else { route.reach as usize };
        Ok(self.clients[kind].get_or_init(|| make().map_err(|fault| fault.to_string())).clone()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_only_a_wildcard_lists_leads_to_no_private_address() {
        assert_eq!(resolve("localhost", 1, Reach::PublicAddresses).await.unwrap(), []);
        assert_ne!(resolve("localhost", 1, Reach::AnyAddress).await.unwrap(), []);
    }
}
