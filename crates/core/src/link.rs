//! How a task is tied to GitHub: where it came from, and where its work goes.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::id::{HostName, RepositoryName};
use crate::remote::Remote;
use crate::{BranchName, Problem};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    /// Holds the base branch, the issue and the pull request.
    pub remote: Remote,
    /// Holds the task's branch. It is another repository for a fork.
    pub push_to: Remote,
    pub source: Source,
    /// Whether the task's repository is a checkout of the operator's, and not only a place to read git's settings in.
    pub has_clone: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Source {
    /// Words, typed in a clone. The work starts from the clone's branch.
    Request,
    Issue {
        number: u64,
    },
    /// An outsider is an author without write access.
    Pull {
        number: u64,
        mode: PullMode,
        branch: BranchName,
        is_outsiders: bool,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PullMode {
    /// Work on its own branch.
    #[default]
    Continue,
    /// Change nothing, and propose a review.
    Review,
    /// Open another pull request on top of its commits.
    Replace,
}

impl Source {
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Request => None,
            Self::Issue { number } | Self::Pull { number, .. } => Some(*number),
        }
    }

    pub fn mode(&self) -> Option<PullMode> {
        if let Self::Pull { mode, .. } = self { Some(*mode) } else { None }
    }
}

/// A repository, and perhaps an issue or pull request in it, as a person or a git remote names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub host: HostName,
    pub name: RepositoryName,
    pub number: Option<u64>,
}

impl Address {
    /// GitHub's names ignore case.
    pub fn is_repository(&self, host: &HostName, name: &RepositoryName) -> bool {
        self.host == *host && self.name.as_str().eq_ignore_ascii_case(name.as_str())
    }

    /// As the key of its settings.
    pub fn key(&self) -> String {
        if self.host.is_public() { self.name.to_string() } else { format!("{}/{}", self.host, self.name) }
    }

    fn parse(text: &str) -> Option<Self> {
        let (host, path) = match text.split_once("://") {
            // An SSH port is not the API's.
            Some(("ssh" | "git", rest)) => rest
                .split_once('/')
                .map(|(host, path)| (host.rsplit('@').next().and_then(|host| host.split(':').next()), path))?,
            Some(("http" | "https", rest)) => {
                rest.split_once('/').map(|(host, path)| (host.rsplit('@').next(), path))?
            }
            Some(_) => return None,
            None => match text.split_once('@').and_then(|(_, rest)| rest.split_once(':')) {
                Some((host, path)) => (Some(host), path),
                None if text.trim_end_matches('/').matches('/').count() == 1 => (Some("github.com"), text),
                None => text.split_once('/').map(|(host, path)| (Some(host), path))?,
            },
        };
        let (path, fragment) = path.split_once('#').unwrap_or((path, ""));
        let parts: Vec<_> = path.split('?').next()?.split('/').filter(|part| !part.is_empty()).collect();
        let number = match parts.get(2..)? {
            [] if fragment.is_empty() => None,
            [] => Some(fragment.parse().ok()?),
            ["issues" | "pull", number, ..] => Some(number.parse().ok()?),
            _ => return None,
        };
        let host = host?.to_ascii_lowercase();
        let host = if matches!(host.as_str(), "www.github.com" | "ssh.github.com") { "github.com" } else { &host };
        Some(Self {
            host: host.parse().ok()?,
            name: format!("{}/{}", parts[0], parts[1].trim_end_matches(".git")).parse().ok()?,
            number,
        })
    }
}

impl FromStr for Address {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let hint = "give a URL, OWNER/NAME or OWNER/NAME#12, with HOST/ in front for GitHub Enterprise";
        Self::parse(text.trim())
            .ok_or_else(|| Problem::new(format!("{:?} names nothing on GitHub", crate::redact::redact(text)), hint))
    }
}

impl From<&Remote> for Address {
    fn from(remote: &Remote) -> Self {
        Self { host: remote.host.clone(), name: remote.name.clone(), number: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_and_git_write_them() {
        for (text, key, number) in [
            ("acme/api", "acme/api", None),
            ("acme/api#12", "acme/api", Some(12)),
            (" https://www.GitHub.com/acme/api/issues/12#issuecomment-3\n", "acme/api", Some(12)),
            ("https://github.com/acme/api/pull/7/files?w=1", "acme/api", Some(7)),
            ("https://me:secret@github.com/acme/api.git/", "acme/api", None),
            ("git@github.com:acme/api.git", "acme/api", None),
            ("ssh://git@git.example.com:2222/acme/api.git", "git.example.com/acme/api", None),
            ("http://127.0.0.1:8080/acme/api/issues/1", "127.0.0.1:8080/acme/api", Some(1)),
            ("git.example.com/acme/api#3", "git.example.com/acme/api", Some(3)),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!((address.key().as_str(), address.number), (key, number), "{text}");
        }
        for text in [
            "api",
            "/srv/git/api.git",
            "../api",
            "https://github.com/acme",
            "https://github.com/acme/api/tree/main",
            "acme/api#x",
            "file:///a/b",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
