//! A command as a program and its arguments. No shell ever reads one.

use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Problem;
use crate::redact::redact;
use crate::toml_file::with_hint;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Argv(Vec<String>);

const AS_A_LIST: &str = r#"write one entry per command, each as a list: run = ["npm", "test"]"#;

impl Argv {
    /// For commands that Patchwright itself puts together.
    pub fn new<S: Into<String>>(program: impl Into<String>, arguments: impl IntoIterator<Item = S>) -> Self {
        Self(std::iter::once(program.into()).chain(arguments.into_iter().map(Into::into)).collect())
    }

    pub fn program(&self) -> &str {
        &self.0[0]
    }

    /// The program without its directory, which is what policy matches.
    pub fn program_name(&self) -> &str {
        self.program().rsplit('/').next().unwrap_or_default()
    }

    pub fn arguments(&self) -> &[String] {
        &self.0[1..]
    }

    /// A command is stored and shown exactly, so it cannot be redacted.
    pub fn check_for_credentials(&self) -> Result<(), Problem> {
        let text = self.to_string();
        let hint = "commands go into the log as written; move the value into a script or a file";
        (redact(&text) == text)
            .then_some(())
            .ok_or_else(|| Problem::new("the command holds what looks like a credential", hint))
    }

    /// Refuses a list that was plainly written for a shell.
    pub fn check_written_by_hand(&self) -> Result<(), Problem> {
        let program = self.program();
        let first_word = program.split_whitespace().next().unwrap_or_default();
        let assignment = first_word.contains('=') && !first_word.contains('/');
        let several_words = first_word != program && (!first_word.contains('/') || program.contains(" -"));
        let operator = self.0.iter().any(|word| matches!(word.as_str(), "&&" | "||" | "|" | "2>&1"));
        if assignment {
            let hint = r#"set variables through env: run = ["env", "NAME=value", "npm", "test"]"#;
            return Err(Problem::new(format!("{program:?} is shell syntax, not a program"), hint));
        }
        if several_words || operator {
            return Err(Problem::new(format!("the command is a shell string: {:?}", self.0.join(" ")), AS_A_LIST));
        }
        Ok(())
    }
}

/// Quoted as a shell would need it, so that word boundaries show.
impl fmt::Display for Argv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%".contains(c));
        let quote = |word: &String| match shlex::try_quote(word) {
            Ok(quoted) if !plain(word) => quoted.into_owned(),
            _ => word.clone(),
        };
        f.pad(&self.0.iter().map(quote).collect::<Vec<_>>().join(" "))
    }
}

impl<'de> Deserialize<'de> for Argv {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Words)
    }
}

struct Words;

impl<'de> Visitor<'de> for Words {
    type Value = Argv;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list: the program, then its arguments")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Argv, E> {
        Err(with_hint(Problem::new(format!("the command is a shell string: {text:?}"), AS_A_LIST)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<Argv, A::Error> {
        let words = Vec::<String>::deserialize(de::value::SeqAccessDeserializer::new(words))?;
        if words.first().is_none_or(String::is_empty) {
            return Err(with_hint(Problem::new("the command names no program", AS_A_LIST)));
        }
        if words.iter().any(|word| word.contains('\0')) {
            return Err(with_hint(Problem::new("the command holds a NUL character", "remove it")));
        }
        Ok(Argv(words))
    }
}
