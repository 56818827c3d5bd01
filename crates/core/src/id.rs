//! Names that are checked when they are built or deserialised.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::Problem;

macro_rules! checked_name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $hint:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Problem;

            fn try_from(text: String) -> Result<Self, Problem> {
                if $valid(text.as_str()) {
                    Ok(Self(text))
                } else {
                    Err(Problem::new(format!("{text:?} is not {}", $what), $hint))
                }
            }
        }

        impl FromStr for $name {
            type Err = Problem;

            fn from_str(text: &str) -> Result<Self, Problem> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_name!(
    /// Six characters, short enough to type.
    TaskId, "a task id", "`patchwright task list` shows the ids", is_task_id
);
checked_name!(
    /// The task's id and the number of the request within it.
    ApprovalId, "an approval id", "`patchwright approval list` shows the ids", is_approval_id
);
checked_name!(
    /// A SHA-256.
    Digest, "a digest", "a digest is 64 lower-case hexadecimal digits", |text| is_hex(text, &[64])
);
checked_name!(CommitId, "a commit id", "give the full id", is_object_id);
checked_name!(TreeId, "a tree id", "give the full id", is_object_id);
checked_name!(
    /// A name below `refs/heads/`, by the rules of `git check-ref-format --branch`.
    BranchName, "a valid branch name", "see `git help check-ref-format`", is_branch_name
);

checked_name!(
    /// A GitHub host in lower case, with its port if it has one.
    HostName, "a host name", "give only the name, such as github.com", is_host_name
);
checked_name!(
    /// `OWNER/NAME`
    RepositoryName, "a repository's name", "give it as OWNER/NAME", is_repository_name
);

fn is_host_name(text: &str) -> bool {
    let (name, port) = text.split_once(':').unwrap_or((text, "443"));
    let is_label = |label: &str| {
        label.starts_with(|c: char| c != '-')
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.split('.').all(is_label) && port.bytes().all(|byte| byte.is_ascii_digit()) && port.parse::<u16>().is_ok()
}

fn is_repository_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name) && !owner.starts_with('-'))
}

impl HostName {
    pub fn public() -> Self {
        Self("github.com".into())
    }

    pub fn is_public(&self) -> bool {
        self.0 == "github.com"
    }

    /// Not a GitHub Enterprise Server.
    pub fn is_githubs_own(&self) -> bool {
        self.is_public() || self.0.ends_with(".ghe.com")
    }

    /// Only loopback goes without TLS.
    pub fn web(&self) -> String {
        format!("{}://{self}", if self.is_loopback() { "http" } else { "https" })
    }

    pub fn is_loopback(&self) -> bool {
        matches!(self.0.split(':').next(), Some("127.0.0.1" | "localhost"))
    }
}

impl RepositoryName {
    pub fn owner(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}

/// No `i`, `l`, `o` or `u`, which are misread.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

fn is_task_id(text: &str) -> bool {
    text.len() == 6 && text.bytes().all(|byte| ALPHABET.contains(&byte))
}

fn is_approval_id(text: &str) -> bool {
    text.split_once('-').is_some_and(|(task, number)| is_task_id(task) && number.parse::<u32>().is_ok())
}

fn is_hex(text: &str, lengths: &[usize]) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_object_id(text: &str) -> bool {
    is_hex(text, &[40, 64])
}

fn is_branch_name(text: &str) -> bool {
    let part_is_valid = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    text.split('/').all(part_is_valid)
        && !matches!(text, "@" | "HEAD")
        && !text.starts_with('-')
        && !text.ends_with('.')
        && !text.contains("..")
        && !text.contains("@{")
        && !text.chars().any(|c| c.is_ascii_control() || " ~^:?*[\\".contains(c))
}

impl TaskId {
    /// Starts with a letter, so that no tool takes the id for a number.
    pub fn from_random(bytes: [u8; 6]) -> Self {
        let (first, rest) = (usize::from(bytes[0]), &bytes[1..]);
        let rest = rest.iter().map(|byte| ALPHABET[usize::from(byte % 32)]);
        Self(std::iter::once(ALPHABET[10 + first % 22]).chain(rest).map(char::from).collect())
    }
}

impl ApprovalId {
    pub fn new(task: &TaskId, number: u32) -> Self {
        Self(format!("{task}-{number}"))
    }

    pub fn task(&self) -> TaskId {
        TaskId(self.0[..6].to_owned())
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// The digest of a value's [`canonical`] form.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self::of(canonical(value))
    }

    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

/// JSON with sorted keys and no spaces.
pub fn canonical(value: &impl Serialize) -> String {
    let mut value = serde_json::to_value(value).expect("core types have string keys and UTF-8 paths");
    value.sort_all_objects();
    value.to_string()
}

impl CommitId {
    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

impl BranchName {
    pub fn reference(&self) -> String {
        format!("refs/heads/{self}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branch_names_follow_gits_rules() {
        for good in ["main", "release/1.2", "größe", "a@b"] {
            assert!(good.parse::<BranchName>().is_ok(), "{good}");
        }
        for bad in ["", "-x", "a..b", "a/.b", "a.lock/b", "a b", "a/", "a//b", "a.", "HEAD", "a@{1}", "a\u{1b}"] {
            assert!(bad.parse::<BranchName>().is_err(), "{bad}");
        }
    }

    #[test]
    fn names_are_checked_when_deserialised() {
        assert!(serde_json::from_str::<TaskId>(r#""../../""#).is_err());
        assert!(serde_json::from_str::<CommitId>(r#""--force""#).is_err());
        assert_eq!(serde_json::from_str::<ApprovalId>(r#""k3m9qz-2""#).unwrap().task().as_str(), "k3m9qz");
    }

    #[test]
    fn every_random_task_id_is_valid() {
        for byte in 0..=255 {
            let id = TaskId::from_random([byte; 6]);
            assert!(is_task_id(id.as_str()) && id.as_str().starts_with(char::is_alphabetic), "{id}");
        }
    }

    #[test]
    fn the_canonical_form_sorts_keys() {
        #[derive(Serialize)]
        struct Unsorted {
            b: u8,
            a: u8,
        }
        assert_eq!(canonical(&Unsorted { b: 1, a: 2 }), r#"{"a":2,"b":1}"#);
    }
}
