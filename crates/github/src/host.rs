//! Where a host has its API and its repositories, and how a token is shown to git.

use base64::Engine;
use patchwright_core::id::{HostName, RepositoryName};
use secrecy::{ExposeSecret, SecretString};

/// No URL ends in a slash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    pub web: String,
    pub rest: String,
    pub graphql: String,
}

impl Host {
    /// Any host but GitHub's own is taken for GitHub Enterprise Server.
    pub fn named(name: &HostName) -> Self {
        let web = name.web();
        match name.is_githubs_own() {
            true => Self { rest: format!("https://api.{name}"), graphql: format!("https://api.{name}/graphql"), web },
            false => Self { rest: format!("{web}/api/v3"), graphql: format!("{web}/api/graphql"), web },
        }
    }

    pub fn git_url(&self, repository: &RepositoryName) -> String {
        format!("{}/{repository}.git", self.web)
    }

    /// Variables that make git send the token to this host alone, and follow no redirect. It stays out of argv and files.
    pub fn git_environment(&self, token: Option<&SecretString>) -> Vec<(&'static str, String)> {
        let basic = |token: &SecretString| {
            base64::prelude::BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()))
        };
        vec![
            ("GIT_CONFIG_COUNT", "2".into()),
            ("GIT_CONFIG_KEY_0", "http.followRedirects".into()),
            ("GIT_CONFIG_VALUE_0", "false".into()),
            ("GIT_CONFIG_KEY_1", format!("http.{}/.extraHeader", self.web)),
            (
                "GIT_CONFIG_VALUE_1",
                token.map(|token| format!("Authorization: Basic {}", basic(token))).unwrap_or_default(),
            ),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_host_has_its_own_layout() {
        for (name, rest, graphql) in [
            ("github.com", "https://api.github.com", "https://api.github.com/graphql"),
            ("acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
            ("git.example.com", "https://git.example.com/api/v3", "https://git.example.com/api/graphql"),
            ("127.0.0.1:8080", "http://127.0.0.1:8080/api/v3", "http://127.0.0.1:8080/api/graphql"),
            (
                "127.0.0.1.example.com",
                "https://127.0.0.1.example.com/api/v3",
                "https://127.0.0.1.example.com/api/graphql",
            ),
        ] {
            let host = Host::named(&name.parse().unwrap());
            assert_eq!((host.rest.as_str(), host.graphql.as_str()), (rest, graphql));
        }
    }
}
