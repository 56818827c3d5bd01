//! Looks for credentials in every commit that a write would send, since a later commit that removes one hides nothing.

use std::collections::{BTreeMap, HashSet};

use patchwright_core::problem::some_of;
use patchwright_core::redact::{redact, secrets};
use patchwright_core::{CommitId, Digest, Problem};
use patchwright_protocol::Home;

use crate::failure::Result;
use crate::repo::mirror::Mirror;
use crate::repo::versions::Versions;
use crate::settings::{edit_config, read_config};

const MOST_NAMED: usize = 10;

/// Both by fingerprint.
#[derive(Default)]
struct Found {
    /// With the commit and place where it first stands, and whether its form leaves no doubt.
    new: BTreeMap<String, (CommitId, String, bool)>,
    /// Those that a commit found in the files that it changes, so that it only moves them.
    old: HashSet<(CommitId, String)>,
}

fn add(found: &mut Found, commit: &CommitId, file: &Versions) {
    let print = |text: &str| Digest::of(text).short().to_owned();
    let old: HashSet<_> = secrets(&file.before).into_iter().map(|it| it.text).collect();
    found.old.extend(old.iter().map(|text| (commit.clone(), print(text))));
    for secret in secrets(&file.after).into_iter().filter(|secret| !old.contains(secret.text)) {
        let place = format!("{}, line {}, in {}", redact(&file.path), secret.line, commit.short());
        found.new.insert(print(secret.text), (commit.clone(), place, secret.is_certain));
    }
}

/// Adds them to `harmless_secrets` in `config.toml`, and returns that list.
pub fn mark_harmless(home: &Home, fingerprints: Vec<String>) -> Result<Vec<String>> {
    let length = Digest::of("").short().len();
    // Not quoted, since it may be the secret itself.
    if fingerprints.iter().any(|print| print.len() != length || !print.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return Err(Problem::new(
            "that is not a secret's fingerprint",
            "`patchwright task show ID` gives the command for a blocked task",
        ));
    }
    let mut all = read_config(home)?.harmless_secrets;
    for print in fingerprints {
        all.extend((!all.contains(&print)).then_some(print));
    }
    edit_config(home, |config| config["harmless_secrets"] = toml_edit::value(toml_edit::Array::from_iter(&all)))?;
    Ok(all)
}

/// Refuses a token or a private key, unless its fingerprint is among the `harmless`. Returns the flags for the rest.
pub async fn screen(mirror: &Mirror, commits: Vec<CommitId>, harmless: &[String]) -> Result<Vec<String>> {
    let (mut found, mut messages) =
        (mirror.fold_commits(commits.clone(), Found::default(), add).await?, Found::default());
    for commit in mirror.describe(commits).await? {
        add(
            &mut messages,
            &commit.id,
            &Versions { path: "its message".into(), after: commit.message, ..Versions::default() },
        );
    }
    found.new.retain(|print, (commit, ..)| !found.old.contains(&(commit.clone(), print.clone())));
    found.new.extend(messages.new);
    let found = found.new;
    let those = |is_it: &dyn Fn(bool, bool) -> bool| -> (Vec<_>, Vec<_>) {
        let is_harmless = |print: &String| harmless.iter().any(|known| known.trim() == print);
        found
            .iter()
            .filter(|(print, (.., is_certain))| is_it(*is_certain, is_harmless(print)))
            .map(|(print, (_, place, _))| (print, place))
            .unzip()
    };
    let (prints, places) = those(&|is_certain, is_harmless| is_certain && !is_harmless);
    if !prints.is_empty() {
        let message = format!(
            "a commit holds a token or a private key: {}",
            places.iter().take(MOST_NAMED).map(|it| it.as_str()).collect::<Vec<_>>().join("; ")
        );
        let hint = format!(
            "have it taken out of that commit\nif it may be delivered, `patchwright harmless {}` marks it so",
            Vec::from_iter(prints.into_iter().take(MOST_NAMED).map(String::as_str)).join(" ")
        );
        return Err(Problem::new(message, hint));
    }
    let kinds = [
        ("holds what looks like a password", those(&|is_certain, is_harmless| !is_certain && !is_harmless)),
        ("holds a secret that you have marked harmless", those(&|is_certain, is_harmless| is_certain && is_harmless)),
    ];
    Ok(kinds
        .iter()
        .filter(|(_, (prints, _))| !prints.is_empty())
        .map(|(words, (_, places))| format!("{words}: {}", some_of(places)))
        .collect())
}
