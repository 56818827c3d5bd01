//! Looks for credentials in every commit that a write would send, since a later commit that removes one hides nothing.

use std::collections::{BTreeMap, HashSet};

use patchwright_core::problem::some_of;
use patchwright_core::redact::{redact, secrets};
use patchwright_core::{CommitId, Digest, Problem};

use crate::failure::Result;
use crate::repo::mirror::Mirror;
use crate::repo::versions::Versions;

/// Each by its fingerprint: where it first stands, and whether its form leaves no doubt.
type Found = BTreeMap<String, (String, bool)>;

fn add(found: &mut Found, commit: &CommitId, file: &Versions) {
    let new = secrets(&file.after);
    let old: HashSet<_> =
        if new.is_empty() { HashSet::new() } else { secrets(&file.before).into_iter().map(|it| it.text).collect() };
    for secret in new.into_iter().filter(|secret| !old.contains(secret.text)) {
        let place = format!("{}, line {}, in {}", redact(&file.path), secret.line, commit.short());
        let (known, is_certain) = found.entry(Digest::of(secret.text).short().into()).or_default();
        (*known, *is_certain) = (place, *is_certain || secret.is_certain);
    }
}

/// Refuses a token or a private key, unless its fingerprint is among the `harmless`. Returns the flags for the rest.
pub async fn screen(mirror: &Mirror, commits: Vec<CommitId>, harmless: &[String]) -> Result<Vec<String>> {
    let found = mirror.fold_commits(commits, Found::new(), add).await?;
    let those = |is_it: &dyn Fn(bool, bool) -> bool| -> (Vec<_>, Vec<_>) {
        let is_harmless = |print: &String| harmless.iter().any(|known| known.trim() == print);
        found
            .iter()
            .filter(|(print, (_, is_certain))| is_it(*is_certain, is_harmless(print)))
            .map(|(print, (place, _))| (print, place))
            .unzip()
    };
    let (prints, places) = those(&|is_certain, is_harmless| is_certain && !is_harmless);
    if !prints.is_empty() {
        let message = format!(
            "a commit holds a token or a private key: {}",
            places.iter().take(10).map(|it| it.as_str()).collect::<Vec<_>>().join("; ")
        );
        let hint = format!(
            "take it out of that commit, or steer the agent to\nif it is harmless, put this at the top of config.toml: harmless_secrets = {:?}",
            harmless.iter().chain(prints).collect::<Vec<_>>()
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
