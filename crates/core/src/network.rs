//! Which hosts setup may reach, and which private git repositories it may fetch.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::toml_file::hinted;

/// Setup always reaches these: the public registries, and what their clients download programs from.
pub const REGISTRIES: &[&str] = &[
    "crates.io",
    "index.crates.io",
    "static.crates.io",
    "static.rust-lang.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.yarnpkg.com",
    "nodejs.org",
    "jsr.io",
    "npm.jsr.io",
    "pypi.org",
    "pypi.python.org",
    "files.pythonhosted.org",
    "releases.astral.sh",
    "conda.anaconda.org",
    "proxy.golang.org",
    "sum.golang.org",
    "go.dev",
    "dl.google.com",
    "rubygems.org",
    "index.rubygems.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
    "plugins.gradle.org",
    "plugins-artifacts.gradle.org",
    "services.gradle.org",
    "api.nuget.org",
    "repo.packagist.org",
    "repo.hex.pm",
    "builds.hex.pm",
    "pub.dev",
    "github.com",
    "codeload.github.com",
    "raw.githubusercontent.com",
    "objects.githubusercontent.com",
    "release-assets.githubusercontent.com",
];

const EVERYTHING: &str = "*";

/// `example.com`, `*.example.com`, `example.com:8443` or `*`; with a path, a git repository or `host/owner/*`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    host: String,
    /// Without one, the usual ports.
    port: Option<u16>,
    repository: Option<String>,
}

/// The address that a host's name spells out, if it does.
pub fn address(host: &str) -> Option<IpAddr> {
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(inner) => inner.parse::<Ipv6Addr>().ok().map(Into::into),
        None => host.parse::<Ipv4Addr>().ok().map(Into::into),
    }
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

/// Not this machine, its network or its cloud's metadata.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let is_carriers = first == 100 && (64..128).contains(&second);
            !(v4.is_loopback() || v4.is_private() || v4.is_link_local() || is_carriers || first == 0 || first >= 224)
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 leads to the IPv4 address at its end.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into()),
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// A label or a path's segment. None can pass for an option or lead upwards.
fn is_plain(word: &str, marks: &str) -> bool {
    !matches!(word, "" | "." | "..")
        && !word.starts_with('-')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn is_usual(port: u16) -> bool {
    matches!(port, 80 | 443)
}

impl Pattern {
    /// For just this host. The name comes from a request, so it may be no host's at all.
    pub fn host(host: &str, port: u16) -> Option<Self> {
        let pattern: Self = format!("{host}:{port}").parse().ok().filter(|_| !host.contains(['*', '/']))?;
        Some(Self { port: Some(port).filter(|port| !is_usual(*port)), ..pattern })
    }

    /// For just this repository.
    pub fn repository(host: &str, port: Option<u16>, path: &str) -> Option<Self> {
        let port = port.filter(|port| !is_usual(*port) && *port != 22).map(|port| format!(":{port}"));
        let text = format!("{host}{}/{}", port.unwrap_or_default(), path.trim_start_matches('/'));
        text.parse().ok().filter(|pattern: &Self| !text.contains('*') && pattern.is_repository())
    }

    pub fn is_repository(&self) -> bool {
        self.repository.is_some()
    }

    pub fn is_everything(&self) -> bool {
        self.host == EVERYTHING
    }

    /// Whether its name alone shows that it is not on the internet.
    pub fn is_private(&self) -> bool {
        is_loopback(&self.host) || address(&self.host).is_some_and(|address| !is_public(address))
    }

    fn has_port(&self, port: u16) -> bool {
        self.port.map_or(is_usual(port), |own| own == port)
    }
}

impl FromStr for Pattern {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let hint = r#"write "example.com", "*.example.com" or "example.com:8443", or "example.com/owner/name" for a private git repository"#;
        // It is not quoted, since it may hold a password.
        if text.contains("://") || text.contains('@') {
            return Err(Problem::new("`hosts` holds a URL", hint));
        }
        let parse = |text: &str| {
            let (authority, path) =
                text.split_once('/').map_or((text, None), |(authority, path)| (authority, Some(path)));
            let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
                Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port > 0)?)),
                None => (authority, None),
            };
            let host = host.trim_end_matches('.');
            let name = host.strip_prefix("*.").filter(|_| path.is_none()).unwrap_or(host);
            let is_host = address(host).is_some() || name.split('.').all(|label| is_plain(label, "-_"));
            let path = path.map(|path| path.strip_suffix(".git").unwrap_or(path));
            let is_path = |path: &str| {
                let mut parts = path.strip_suffix("/*").unwrap_or(path).split('/');
                path == "*" || parts.all(|part| is_plain(&part.replace("%20", "_"), "-_.~+"))
            };
            let is_sound = is_host && path.is_none_or(is_path);
            (text.len() <= 400 && (text == EVERYTHING || is_sound)).then(|| Self {
                host: host.into(),
                port,
                repository: path.map(Into::into),
            })
        };
        parse(text.trim().trim_end_matches('/').to_ascii_lowercase().as_str())
            .ok_or_else(|| Problem::new(format!("{text:?} is not a host"), hint))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(hinted)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.to_string()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.host)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))?;
        self.repository.iter().try_for_each(|path| write!(f, "/{path}"))
    }
}

/// How far a listed host may lead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// A wildcard matched, and anyone who owns such a name can point it at a private address.
    PublicAddresses,
    AnyAddress,
}

/// Beside the [`REGISTRIES`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hosts(BTreeSet<Pattern>);

impl FromIterator<Pattern> for Hosts {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Self {
        Self(BTreeSet::from_iter(patterns))
    }
}

impl Hosts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, more: &Self) {
        self.0.extend(more.0.iter().cloned());
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter()
    }

    pub fn names(&self) -> Vec<String> {
        self.iter().map(Pattern::to_string).collect()
    }

    pub fn is_open(&self) -> bool {
        self.iter().any(Pattern::is_everything)
    }

    fn plain(&self) -> impl Iterator<Item = &Pattern> {
        self.iter().filter(|pattern| !pattern.is_repository())
    }

    /// Whether it is listed by that very name.
    pub fn has(&self, host: &str, port: u16) -> bool {
        self.plain().any(|pattern| pattern.host == host && pattern.has_port(port))
    }

    pub fn has_loopback(&self) -> bool {
        self.plain().any(|pattern| is_loopback(&pattern.host))
    }

    pub fn reach(&self, host: &str, port: u16) -> Option<Reach> {
        if self.is_open() || self.has(host, port) || is_registry(host, port) {
            return Some(Reach::AnyAddress);
        }
        let covers = |pattern: &Pattern| {
            pattern.has_port(port) && pattern.host.strip_prefix('*').is_some_and(|ending| host.ends_with(ending))
        };
        (address(host).is_none() && self.plain().any(covers)).then_some(Reach::PublicAddresses)
    }

    /// Whether the operator's git login may fetch it. `"*"` does not say so.
    pub fn lends_login_for(&self, wanted: &Pattern) -> bool {
        self.iter().filter(|listed| (&listed.host, listed.port) == (&wanted.host, wanted.port)).any(|listed| {
            listed.repository.as_ref().zip(wanted.repository.as_ref()).is_some_and(|(listed, wanted)| {
                listed.strip_suffix('*').map_or(listed == wanted, |owner| wanted.starts_with(owner))
            })
        })
    }
}

pub fn is_registry(host: &str, port: u16) -> bool {
    is_usual(port) && REGISTRIES.contains(&host)
}

/// `[network]` in `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    pub hosts: Hosts,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(patterns: &str) -> Hosts {
        patterns.split(' ').map(|pattern| pattern.parse().unwrap()).collect()
    }

    #[test]
    fn a_pattern_covers_what_it_says_and_no_more() {
        let listed = hosts("*.Example.com cdn.test. localhost:4873 [::1]:81 *.0.1 git.test/acme/lib");
        for (host, port, reach) in [
            ("a.b.example.com", 443, Some(Reach::PublicAddresses)),
            ("example.com", 443, None),
            ("notexample.com", 443, None),
            ("a.example.com", 22, None),
            ("cdn.test", 80, Some(Reach::AnyAddress)),
            ("localhost", 4873, Some(Reach::AnyAddress)),
            ("localhost", 443, None),
            ("127.0.0.1", 4873, None),
            ("127.0.0.1", 80, None),
            ("[::1]", 81, Some(Reach::AnyAddress)),
            ("git.test", 443, None),
            ("pypi.org", 443, Some(Reach::AnyAddress)),
            ("pypi.org", 25, None),
        ] {
            assert_eq!(listed.reach(host, port), reach, "{host}:{port}");
        }
    }

    #[test]
    fn a_login_is_lent_only_for_listed_repositories() {
        let listed = hosts("* git.test git.test/acme/lib.git git.test/team/*");
        for (port, path, is_lent) in [
            (None, "/Acme/lib.git", true),
            (Some(22), "acme/lib", true),
            (Some(8080), "acme/lib", false),
            (None, "acme/library", false),
            (None, "team/any/thing", true),
            (None, "teammate/thing", false),
        ] {
            assert_eq!(
                listed.lends_login_for(&Pattern::repository("git.test", port, path).unwrap()),
                is_lent,
                "{path}"
            );
        }
    }

    #[test]
    fn a_request_cannot_name_a_pattern() {
        assert_eq!(
            [Pattern::host("*", 443), Pattern::host("*.com", 443), Pattern::host("a/b", 443)],
            [None, None, None]
        );
        for path in ["*", "team/*", "team/../other", "team/%2e%2e/other", "-oProxyCommand=x", "a b", ""] {
            assert_eq!(Pattern::repository("git.test", None, path), None, "{path}");
        }
    }

    #[test]
    fn mistakes_are_refused_and_a_url_is_not_quoted() {
        for text in ["", "a b", "a:0", "a:99999", "a.*.com", "*:80", "*.a.com/x", "::1", "https://me:pw@a.com"] {
            assert!(!text.parse::<Pattern>().unwrap_err().message.contains("pw"), "{text}");
        }
    }

    #[test]
    fn only_the_internet_is_public() {
        let private = "127.0.0.1 0.0.0.0 10.1.1.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 :: ::1 fe80::1 fd00::1 \
                       ::ffff:10.0.0.1 64:ff9b::a00:1";
        assert_eq!(private.split(' ').find(|text| is_public(text.parse().unwrap())), None);
        assert!(
            ["198.51.100.1", "2001:db8::1", "64:ff9b::c633:6401"].iter().all(|text| is_public(text.parse().unwrap()))
        );
    }
}
