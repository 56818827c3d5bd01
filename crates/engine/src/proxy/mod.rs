//! The filtering proxy through which setup reaches the network. Each command gets one of its own.

mod credentials;
mod git;
pub mod registries;
mod route;
mod server;
mod tls;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, RwLock};

use patchwright_core::link::Source;
use patchwright_core::network::{Hosts, Pattern};

use self::credentials::Credentials;
use self::registries::Registries;
use crate::failure::{Context, Result, blocking};
use crate::job::Job;
use crate::machine::unique_name;
use crate::process::Spec;
use crate::sandbox::environment::{CERTIFICATE_FILES, PROXIES};
use crate::sandbox::ports::{LOOPBACK, Wiring, has_own_loopback};
use crate::settings::Settings;

/// On a loopback of the command's own.
const PORT: u16 = 19_128;
const USER: &str = "patchwright";
/// The only public registries that have private packages.
const NPM: [(&str, u16); 2] = [("registry.npmjs.org", 443), ("registry.yarnpkg.com", 443)];
/// More would not fit a sheet.
const MOST_REFUSALS: usize = 20;

/// Those that the operator's own settings name.
fn operators_hosts(settings: &Settings) -> Hosts {
    let mut hosts = settings.config.network.hosts.clone();
    hosts.extend(&settings.repository.hosts);
    hosts
}

/// The contract's hosts. `proposed` are those of the repository's own file.
pub fn listed_hosts(settings: &Settings, proposed: &Hosts, is_outsiders: bool) -> Hosts {
    let mut hosts = operators_hosts(settings);
    hosts.extend(proposed);
    hosts.extend(&Registries::of_operator(None).mirrors());
    let is_for_insiders = |pattern: &Pattern| pattern.is_everything() || pattern.is_repository();
    hosts.iter().filter(|pattern| !(is_outsiders && is_for_insiders(pattern))).cloned().collect()
}

/// The contract's, and those that the operator has approved up to now.
pub fn hosts_of(job: &Job) -> Hosts {
    let mut hosts = job.live.borrow().hosts.clone();
    job.task.contract.iter().for_each(|contract| hosts.extend(&contract.hosts));
    hosts
}

pub struct Proxy {
    hosts: Arc<RwLock<Hosts>>,
    refused: Mutex<BTreeSet<Pattern>>,
    routes: route::Routes,
    /// Absent for an outsider's code.
    loan: Option<Loan>,
    /// Where the port is the host's, others can reach it too. Only those who know this get the loan.
    password: Option<String>,
}

/// What is done in the operator's name.
struct Loan {
    credentials: Credentials,
    /// Present if a credential is for HTTPS.
    authority: Option<tls::Authority>,
    git: git::Lender,
}

impl Proxy {
    /// Serves for as long as `wiring` is kept, and tells the command's tools to use it.
    pub async fn attach(job: &Job, registries: Registries, wiring: &Wiring, spec: &mut Spec) -> Result<Arc<Self>> {
        let source = job.task.request.github.as_ref().map(|link| &link.source);
        let is_outsiders = matches!(source, Some(Source::Pull { is_outsiders: true, .. }));
        let (mut hosts, own, mirrors) = (hosts_of(job), operators_hosts(job.settings()?), registries.mirrors());
        // Nothing holds an unconfined command to the list.
        if spec.jail.is_none() {
            hosts.extend(&"*".parse().into_iter().collect());
        }
        let is_vouched_for =
            |host: &str, port| NPM.contains(&(host, port)) || own.has(host, port) || mirrors.has(host, port);
        let credentials = match is_outsiders {
            true => Credentials::default(),
            false => Credentials::new(registries.credentials(&own), is_vouched_for),
        };
        let authority = credentials.need_tls().then(tls::Authority::new).transpose().or_cannot("make a certificate")?;
        let roots = tls::Roots::new(registries.certificates);
        if authority.is_some() || roots.has_additions() {
            let path = wiring.directory.path().or_cannot("write the proxy's certificate")?.join("certificates.pem");
            let (roots, own, file) = (roots.clone(), authority.as_ref().map(tls::Authority::pem), path.clone());
            let write = move || std::fs::write(file, roots.pem() + &own.unwrap_or_default());
            blocking(move || write().or_cannot("write the proxy's certificate")).await?;
            // For npm, a `cafile` in any of its files would take the place of all others.
            let names = CERTIFICATE_FILES.iter().chain(&["npm_config_cafile"]);
            spec.environment.extend(names.map(|name| (name.into(), path.clone().into())));
            spec.jail.iter_mut().for_each(|(_, jail)| jail.readable.push(path.clone()));
        }

        let direct = if hosts.has_loopback() { "" } else { "localhost,127.0.0.1,::1" };
        let hosts = Arc::new(RwLock::new(hosts));
        let proxy = Arc::new(Self {
            routes: route::Routes::new(hosts.clone(), roots),
            hosts,
            refused: Mutex::default(),
            loan: (!is_outsiders).then(|| Loan { credentials, authority, git: git::Lender::new(job) }),
            password: (!has_own_loopback(spec)).then(|| unique_name() + &unique_name()),
        });
        let (serving, closed) = (proxy.clone(), wiring.closed());
        let serve = move |stream| server::serve(serving.clone(), stream, closed.clone());
        let port = wiring.offer(spec, PORT, serve).or_cannot("start the proxy")?;

        let login = proxy.password.as_ref().map(|password| format!("{USER}:{password}@")).unwrap_or_default();
        let url = format!("http://{login}{LOOPBACK}:{port}");
        let java =
            ["http", "https"].map(|scheme| format!("-D{scheme}.proxyHost={LOOPBACK} -D{scheme}.proxyPort={port}"));
        let java = format!("{} -Daether.connector.http.useSystemProperties=true", java.join(" "));
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];
        let others =
            [("NO_PROXY", direct), ("no_proxy", direct), ("NODE_USE_ENV_PROXY", "1"), ("JAVA_TOOL_OPTIONS", &java)];
        spec.environment.retain(|name, _| !PROXIES.iter().any(|proxy| name == proxy));
        let variables = proxies.map(|name| (name, url.as_str())).into_iter().chain(others);
        spec.environment.extend(variables.map(|(name, value)| (name.into(), value.into())));
        git::redirect(&mut spec.environment);
        Ok(proxy)
    }

    /// What has been refused since this was last called.
    pub fn take_refused(&self) -> Hosts {
        std::mem::take(&mut *self.refused.lock().expect("not poisoned")).into_iter().collect()
    }

    pub fn allow(&self, more: &Hosts) {
        self.hosts.write().expect("not poisoned").extend(more);
    }

    fn note_refusal(&self, pattern: Pattern) {
        let mut refused = self.refused.lock().expect("not poisoned");
        if refused.len() < MOST_REFUSALS {
            refused.insert(pattern);
        }
    }
}
