//! Git dependencies. The command's git is pointed at the proxy, whatever protocol the URL names.
//!
//! A listed repository is cloned outside the jail by the operator's own git, with their helper or their ssh, and the
//! command is served that copy. So no credential passes through here, and nothing can be pushed.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::{StatusCode, header};
use patchwright_core::network::{Pattern, is_loopback};
use patchwright_core::redact::redact;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::OnceCell;
use url::Url;

use super::Proxy;
use super::route::Fault;
use super::server::{Request, Response, say};
use crate::failure::{Context, Result};
use crate::job::Job;
use crate::machine::unique_name;
use crate::process::{Environment, Kind, Spec};
use crate::repo::git::{Git, NO_SETTINGS};
use crate::sandbox::environment::inherited;
use crate::sandbox::ports::Passing;

/// It exists only at the proxy.
pub const HOST: &str = "git.patchwright.invalid";
/// The start of a URL, and the word that stands for it.
const STARTS: [(&str, &str); 6] = [
    ("https://", "https"),
    ("git://", "https"),
    ("http://", "http"),
    ("ssh://", "ssh"),
    ("git+ssh://", "ssh"),
    ("git@", "scp"),
];
const ADVERTISE: &str = "/info/refs";
const FETCH: &str = "/git-upload-pack";
const LARGEST_REQUEST: usize = 16 << 20;

/// As `GIT_CONFIG_PARAMETERS` has them.
fn parameters(settings: impl Iterator<Item = String>) -> String {
    Vec::from_iter(settings.map(|setting| format!("'{}'", setting.replace('\'', r"'\''")))).join(" ")
}

pub fn redirect(environment: &mut Environment) {
    let rewrites = STARTS.iter().map(|(start, word)| format!("url.http://{HOST}/{word}/.insteadOf={start}"));
    let settings = parameters(rewrites.chain(["http.proxyAuthMethod=basic".into()]));
    environment.insert("GIT_CONFIG_PARAMETERS".into(), settings.into());
    environment.insert("CARGO_NET_GIT_FETCH_WITH_CLI".into(), "true".into());
}

/// What a request is for.
#[derive(Debug, PartialEq)]
struct Wanted {
    repository: Pattern,
    /// For the operator's git. It is put together from parts that were checked.
    address: String,
    /// Where anyone can fetch it, if it is public. Lock files name public repositories by ssh too.
    public: Url,
    is_by_ssh: bool,
    service: &'static str,
}

impl Wanted {
    /// Absent for anything but a fetch.
    fn of(url: &Url) -> Option<Self> {
        let service = match url.query() {
            Some("service=git-upload-pack") => ADVERTISE,
            None => FETCH,
            Some(_) => return None,
        };
        let (word, rest) = url.path().strip_prefix('/')?.strip_suffix(service)?.split_once('/')?;
        let named = match word {
            "scp" => {
                rest.split_once(':').map(|(host, path)| format!("ssh://git@{host}/{}", path.trim_start_matches('/')))?
            }
            "https" | "http" | "ssh" => format!("{word}://{rest}"),
            _ => return None,
        };
        let named = Url::parse(&named).ok()?;
        let (host, path, user) = (named.host_str()?.to_lowercase(), named.path(), named.username());
        let repository = Pattern::repository(&host, named.port(), path)?;
        let (port, is_by_ssh) =
            (named.port().map(|port| format!(":{port}")).unwrap_or_default(), named.scheme() == "ssh");
        let is_name =
            user.starts_with(char::is_alphanumeric) && user.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let user = if is_name { format!("{user}@") } else { String::new() };
        let address = match word {
            "scp" => format!("git@{host}:{}{}", if rest.contains(":/") { "/" } else { "" }, &path[1..]),
            "ssh" => format!("ssh://{user}{host}{port}{path}"),
            "http" if is_loopback(&host) => format!("http://{host}{port}{path}"),
            // The command must not be able to have a password sent in the clear.
            _ => format!("https://{user}{host}{port}{path}"),
        };
        let public = if is_by_ssh { format!("https://{host}{path}") } else { format!("{word}://{host}{port}{path}") };
        let mut public = Url::parse(&(public + service)).ok()?;
        public.set_query(url.query());
        Some(Self { repository, address, public, is_by_ssh, service })
    }
}

pub async fn answer(proxy: &Proxy, is_own: bool, url: &Url, request: Request) -> Response {
    let Some(wanted) = Wanted::of(url) else { return say(StatusCode::FORBIDDEN, "setup's git can only fetch") };
    let lender = proxy.loan.as_ref().filter(|_| is_own).map(|loan| &loan.git);
    let is_listed = proxy.hosts.read().expect("not poisoned").lends_login_for(&wanted.repository);
    if let Some(lender) = lender.filter(|_| is_listed) {
        let served = async { lender.serve(&lender.copy(&wanted).await?, &wanted, request).await };
        return served.await.unwrap_or_else(|fault| say(StatusCode::BAD_GATEWAY, redact(&fault.to_string())));
    }
    let Some(route) = proxy.routes.admit(&wanted.public).await else {
        return if lender.is_some() { proxy.refuse(wanted.repository) } else { proxy.refuse_host(&wanted.public) };
    };
    let mut response = proxy.forward(&route, None, wanted.public.clone(), request).await;
    let status = response.status();
    if matches!(status.as_u16(), 401 | 403) || wanted.is_by_ssh && status.as_u16() >= 400 {
        return match lender {
            Some(_) => proxy.refuse(wanted.repository),
            None => {
                say(StatusCode::FORBIDDEN, format!("{} needs a login, and this task is lent none", wanted.repository))
            }
        };
    }
    // Git takes it to be relative to the proxy's own name.
    let moved = response.headers().get(header::LOCATION).and_then(|to| wanted.public.join(to.to_str().ok()?).ok());
    response.headers_mut().extend(moved.and_then(|to| Some((header::LOCATION, to.as_str().parse().ok()?))));
    response
}

/// Fetches as the operator.
pub struct Lender {
    git: Git,
    checkout: PathBuf,
    directory: Passing,
    copies: Mutex<HashMap<String, Arc<OnceCell<PathBuf>>>>,
}

impl Lender {
    pub fn new(job: &Job) -> Self {
        let (git, checkout) = (job.engine.git(&job.stop), job.task.request.repository.clone());
        Self { git, checkout, directory: Passing::new(&job.engine.home), copies: Mutex::default() }
    }

    async fn copy(&self, wanted: &Wanted) -> Result<PathBuf> {
        let copy = self.copies.lock().expect("not poisoned").entry(wanted.address.clone()).or_default().clone();
        copy.get_or_try_init(|| self.fetch(wanted)).await.cloned()
    }

    /// The settings are those that hold in the operator's checkout, so that `includeIf` applies.
    async fn fetch(&self, wanted: &Wanted) -> Result<PathBuf> {
        let what = format!("fetch {} with your git login", wanted.repository);
        let keys = r"^(credential\.|url\.|http\.|ssh\.|core\.(sshcommand|askpass)$)";
        let settings = self.git.at(&self.checkout, Kind::Operator).args(["config", "--null", "--get-regexp", keys]);
        let settings = settings.ask(&what).await?.unwrap_or_default();
        let settings = parameters(settings.split_terminator('\0').map(|setting| setting.replacen('\n', "=", 1)));
        let directory = self.directory.path().or_cannot(&what)?;
        let (name, ssh) = (unique_name(), ["GIT_SSH_COMMAND", "GIT_SSH"]);
        (self.git.at(directory, Kind::Operator).envs(NO_SETTINGS))
            .envs([("GIT_CONFIG_PARAMETERS", settings.as_str()), ("GCM_INTERACTIVE", "never")])
            .envs(ssh.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .args(["clone", "--mirror", "--quiet", "--template=", "--", &wanted.address, &name])
            .run(what)
            .await?;
        Ok(directory.join(name))
    }

    async fn serve(&self, copy: &Path, wanted: &Wanted, request: Request) -> Result<Response, Fault> {
        let (head, body) = request.into_parts();
        let input = Limited::new(body, LARGEST_REQUEST).collect().await?.to_bytes();
        let given = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let settings = ["uploadpack.allowAnySHA1InWant=true", "uploadpack.allowFilter=true"].map(String::from);
        let variables = [
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("GIT_PROJECT_ROOT", &copy.to_string_lossy()),
            ("GIT_CONFIG_PARAMETERS", &parameters(settings.into_iter())),
            ("PATH_INFO", wanted.service),
            ("QUERY_STRING", wanted.public.query().unwrap_or_default()),
            ("REQUEST_METHOD", head.method.as_str()),
            ("CONTENT_TYPE", given("content-type")),
            ("HTTP_CONTENT_ENCODING", given("content-encoding")),
            ("GIT_PROTOCOL", given("git-protocol")),
        ];
        let variables = variables.into_iter().chain(NO_SETTINGS).map(|(name, value)| (name.into(), value.into()));
        let spec = Spec {
            program: "git".into(),
            arguments: vec!["http-backend".into()],
            directory: copy.into(),
            environment: variables.chain(inherited(["PATH", "GIT_EXEC_PATH"])).collect(),
            jail: None,
            kind: Kind::Internal,
        };
        let mut process = self.git.spawner.spawn(spec, [Stdio::piped(), Stdio::piped(), Stdio::null()])?;
        let mut stdin = process.child.stdin.take().expect("piped above");
        let mut stdout = BufReader::new(process.child.stdout.take().expect("piped above"));
        tokio::spawn(async move { stdin.write_all(&input).await });

        let (mut response, mut lines) = (hyper::Response::builder(), (&mut stdout).lines());
        while let Some((name, value)) = lines.next_line().await?.ok_or("git gave no answer")?.split_once(": ") {
            response = match name {
                "Status" => response.status(value.split(' ').next().unwrap_or_default()),
                _ => response.header(name, value),
            };
        }
        let pieces = futures_util::stream::try_unfold((stdout, process), async |(mut stdout, process)| {
            let mut piece = Vec::with_capacity(64 << 10);
            let is_more = stdout.read_buf(&mut piece).await? > 0;
            Ok::<_, io::Error>(is_more.then(|| (Frame::data(Bytes::from(piece)), (stdout, process))))
        });
        Ok(response.body(StreamBody::new(pieces).map_err(Fault::from).boxed_unsync())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_fetches_of_plainly_named_repositories_reach_the_operators_git() {
        for (path, address) in [
            ("scp/git.test:acme/lib.git/git-upload-pack", Some("git@git.test:acme/lib.git")),
            ("ssh/me@git.test:2222/acme/lib/git-upload-pack", Some("ssh://me@git.test:2222/acme/lib")),
            ("ssh/-oX@git.test/acme/lib/git-upload-pack", Some("ssh://git.test/acme/lib")),
            ("http/git.test/acme/lib/info/refs?service=git-upload-pack", Some("https://git.test/acme/lib")),
            ("https/git.test/acme/lib/info/refs?service=git-receive-pack", None),
            ("https/git.test/acme/lib/git-receive-pack", None),
            ("ssh/-oProxyCommand=x/acme/lib/git-upload-pack", None),
            ("scp/git.test:--upload-pack=x/git-upload-pack", None),
            ("file/etc/lib/git-upload-pack", None),
        ] {
            let wanted = Wanted::of(&format!("http://{HOST}/{path}").parse().unwrap());
            assert_eq!(wanted.map(|wanted| wanted.address).as_deref(), address, "{path}");
        }
    }
}
