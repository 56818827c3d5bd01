//! Reads the operator's package managers' settings, and parts the mirrors from the credentials.
//!
//! A command has a home of its own, so it is given the mirrors anew. The credentials stay with the proxy.

mod cargo;
mod home;
mod netrc;
mod npm;
mod python;
mod yarn;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use patchwright_core::network::{Hosts, Pattern, is_registry};
use patchwright_core::settings::expand_home;
use percent_encoding::percent_decode_str;
use url::Url;

use super::credentials::{Credential, basic};
use crate::machine::user_home;
use crate::process::Environment;

/// Stands where a tool refuses to work without a token. The proxy puts the real one in its place.
const PLACEHOLDER: &str = "lent-by-patchwright";

const LONGEST_VALUE: usize = 16 << 10;

/// Each holds URLs, perhaps several.
const URL_VARIABLES: &[&str] = &[
    "RUSTUP_DIST_SERVER",
    "RUSTUP_UPDATE_ROOT",
    "COREPACK_NPM_REGISTRY",
    "YARN_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "UV_PYTHON_INSTALL_MIRROR",
];
const GO_SETTINGS: [&str; 6] = ["GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE"];

/// Where the operator's settings are.
struct Operator {
    /// The top of the file system.
    system: PathBuf,
    home: PathBuf,
    checkout: Option<PathBuf>,
    variables: BTreeMap<String, String>,
}

/// A file that cannot be read counts as empty, as it does for most of the tools.
fn read(path: &Path) -> String {
    let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= 1 << 20);
    let bytes = is_small.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

impl Operator {
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The path that a variable names, or else the default within the home.
    fn path(&self, variable: &str, default: &str) -> PathBuf {
        self.variable(variable).map_or_else(|| self.home.join(default), |path| expand_home(path, &self.home))
    }

    fn config(&self, name: &str) -> PathBuf {
        self.path("XDG_CONFIG_HOME", ".config").join(name)
    }

    fn in_checkout(&self, name: &str) -> String {
        self.checkout.as_ref().map(|checkout| read(&checkout.join(name))).unwrap_or_default()
    }

    /// Resolves `${NAME}` and `${NAME:-default}`. Absent if one has no value.
    fn expand(&self, text: &str) -> Option<String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, (inner, after))) = references(rest) {
            let (name, default) = inner.split_once('-').map_or((inner, None), |(name, default)| (name, Some(default)));
            expanded.extend([before, self.variable(name.trim_end_matches([':', '?'])).or(default)?]);
            rest = Some(after).filter(|_| expanded.len() <= LONGEST_VALUE)?;
        }
        Some(expanded + rest)
    }
}

/// The text before the first `${…}`, within it, and after it.
fn references(text: &str) -> Option<(&str, (&str, &str))> {
    text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
}

#[derive(Default)]
pub struct Registries {
    mirrors: Vec<Url>,
    credentials: Vec<Credential>,
    logins: Vec<netrc::Login>,
    /// For the command's home, by their paths in it. An empty one is not wanted.
    files: BTreeMap<&'static str, String>,
    variables: BTreeMap<String, String>,
    /// Files of authorities that the mirrors' certificates may come from.
    pub certificates: Vec<PathBuf>,
}

impl Registries {
    /// The files in the operator's `checkout` only say where credentials go. The command reads its own copies.
    pub fn of_operator(checkout: Option<&Path>) -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::read(&Operator {
            system: "/".into(),
            home: user_home(),
            checkout: checkout.map(Into::into),
            variables: variables.collect(),
        })
    }

    fn read(operator: &Operator) -> Self {
        let mut found = Self { logins: netrc::logins(&read(&operator.path("NETRC", ".netrc"))), ..Self::default() };
        for (name, value) in URL_VARIABLES.iter().filter_map(|name| Some((*name, operator.variable(name)?))) {
            let value = found.add_mirrors(value);
            found.variables.insert(name.into(), value);
        }
        for tool in [npm::read, yarn::read, cargo::read, python::read, go] {
            tool(operator, &mut found);
        }
        found
    }

    /// Notes a mirror and the login in its URL, and returns it without. Other text comes back as it is.
    fn add_mirror(&mut self, text: &str) -> String {
        let Some(start) = ["https://", "http://"].iter().filter_map(|scheme| text.find(scheme)).min() else {
            return text.into();
        };
        // What cannot be read may still hold a password.
        let Ok(mut url) = Url::parse(&text[start..]) else { return String::new() };
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
        let _ = (url.set_username(""), url.set_password(None));
        self.mirrors.push(url.clone());
        if user.is_empty() && password.is_empty() {
            return text.into();
        }
        self.add_credential(url.as_str(), &basic(&user, &password), false);
        format!("{}{url}", &text[..start])
    }

    fn add_mirrors(&mut self, text: &str) -> String {
        Vec::from_iter(text.split_whitespace().map(|word| self.add_mirror(word))).join(" ")
    }

    fn add_credential(&mut self, registry: &str, authorization: &str, is_aimed_by_checkout: bool) {
        let url = Url::parse(registry).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        if let Some(mut credential) = url.and_then(|url| Credential::new(url, authorization)) {
            credential.is_aimed_by_checkout = is_aimed_by_checkout;
            self.credentials.push(credential);
        }
    }

    /// A tool that finds a variable of its file unset may refuse the whole file.
    fn stand_in_for(&mut self, operator: &Operator, secret: &str) {
        let name = references(secret).map(|(_, (name, _))| name).filter(|name| operator.variable(name).is_some());
        let is_of_secret =
            |name: &&str| ["TOKEN", "AUTH", "PASS", "KEY", "SECRET", "_PAT"].iter().any(|word| name.contains(word));
        self.variables.extend(name.filter(is_of_secret).map(|name| (name.into(), PLACEHOLDER.into())));
    }

    pub fn variables(&self) -> Environment {
        self.variables.iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Those beside the public registries.
    pub fn mirrors(&self) -> Hosts {
        let places = self.mirrors.iter().filter_map(|url| url.host_str().zip(url.port_or_known_default()));
        places
            .filter(|(host, port)| !is_registry(host, *port))
            .filter_map(|(host, port)| Pattern::host(host, port))
            .collect()
    }

    /// `.netrc` serves many programs, so a login in it counts only for a mirror, or a host that the operator `listed`.
    pub(super) fn credentials(&self, listed: &Hosts) -> Vec<Credential> {
        let listed = listed.iter().filter(|pattern| !pattern.is_repository());
        let listed = listed.flat_map(|pattern| Url::parse(&format!("https://{pattern}")));
        let login = |url: Url| {
            let host = url.host_str().filter(|host| !is_registry(host, 443))?;
            let login = self.logins.iter().find(|login| login.machine.eq_ignore_ascii_case(host))?;
            Credential::new(url, &basic(&login.user, &login.password))
        };
        listed.chain(self.mirrors.clone()).filter_map(login).chain(self.credentials.clone()).collect()
    }
}

fn go(operator: &Operator, found: &mut Registries) {
    let default = match cfg!(target_os = "macos") {
        true => operator.home.join("Library/Application Support/go/env"),
        false => operator.config("go/env"),
    };
    let file = read(&operator.variable("GOENV").map_or(default, PathBuf::from));
    for name in GO_SETTINGS {
        let in_file = || file.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        let Some(value) = operator.variable(name).or_else(in_file) else { continue };
        let clean = value.split_inclusive([',', '|']).map(|part| {
            let entry = part.trim_end_matches([',', '|']);
            found.add_mirrors(entry) + &part[entry.len()..]
        });
        let clean = clean.collect();
        found.variables.insert(name.into(), clean);
    }
}

#[cfg(test)]
mod tests;
