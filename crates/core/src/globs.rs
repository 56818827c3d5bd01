//! A list of patterns, as a settings file has it. Case is ignored, and `*` also matches `/`.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Problem;
use crate::toml_file::with_hint;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn matches(&self, text: impl AsRef<Path>) -> bool {
        self.set.is_match(text)
    }

    /// A label such as `[P0]` is also matched by itself.
    pub fn matches_label(&self, label: &str) -> bool {
        self.matches(label) || self.patterns.iter().any(|pattern| pattern.eq_ignore_ascii_case(label))
    }

    /// A pattern that names a directory covers all that is in it.
    pub fn covers(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|part| self.matches(part) || self.matches(part.join("")))
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

/// For a list that widens what is allowed, in which a pattern that can match nothing must not pass in silence.
pub(crate) fn repositories<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Globs, D::Error> {
    let globs = Globs::deserialize(deserializer)?;
    let is_name = |text: &String| {
        text == "*"
            || text.contains('/')
                && !text.starts_with(['/', '~'])
                && !text.contains("://")
                && !text.starts_with("github.com/")
    };
    let hint = "write OWNER/NAME or OWNER/*, with HOST/ in front only for GitHub Enterprise";
    (!globs.patterns.is_empty() && globs.patterns.iter().all(is_name))
        .then_some(globs)
        .ok_or_else(|| with_hint(Problem::new("`repositories` must hold names on GitHub", hint)))
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSet::builder();
        for pattern in &patterns {
            set.add(GlobBuilder::new(pattern.trim().trim_start_matches("./")).case_insensitive(true).build()?);
        }
        Ok(Self { set: set.build()?, patterns })
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for Globs {}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}
