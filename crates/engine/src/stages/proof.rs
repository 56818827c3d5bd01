//! Runs a change's new and altered tests against the base's code. Tests that pass there do not test the change.

use std::sync::LazyLock;

use patchwright_core::CommitId;
use patchwright_core::contract::Step;
use patchwright_core::evidence::{Evidence, Kind, Shows, Status, Trial};
use patchwright_core::excerpt::failures;
use patchwright_core::redact::redact;
use regex::Regex;

use super::bench::Workshop;
use super::blame::{fails_alike, trial};
use super::step::{Ran, is_open};
use super::verify::affected;
use crate::concerns::OwnTests;
use crate::failure::Result;

/// The log keeps this many names.
const MOST_NAMED: usize = 50;

/// That a linter or a type checker objects to the tests on the base is no proof.
static RUNS_TESTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)test|spec|jest|mocha|\b(ava|tap|tox|nox|bats|e2e)\b").expect("tested"));

pub async fn own_tests(shop: &Workshop<'_>, head: &CommitId) -> Result<OwnTests> {
    shop.job.mirror().fold_versions((shop.base.clone(), head.clone()), OwnTests::default(), OwnTests::add).await
}

/// Whether one of these lines has the name as a whole word.
pub fn is_named(name: &str, lines: &[&str]) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone =
        |line: &str, at: usize| !line[..at].ends_with(is_word) && !line[at + name.len()..].starts_with(is_word);
    lines.iter().any(|line| line.match_indices(name).any(|(at, _)| stands_alone(line, at)))
}

pub async fn prove(shop: &Workshop<'_>, head: &CommitId, all: &[Evidence]) -> Result<()> {
    let (job, mirror) = (shop.job, shop.job.mirror());
    let tests = own_tests(shop, head).await?;
    if !tests.has_any {
        return Ok(());
    }
    let paths: Vec<_> = tests.files.iter().map(|(path, _)| path.clone()).collect();
    let pass_of = |name: &str| all.iter().find(|item| item.name == name && item.status == Status::Passed);
    let runs_tests = |check: &&Step| RUNS_TESTS.is_match(&format!("{} {}", check.name, check.run));
    let (mut candidates, mut checks) = (affected(&job.contract()?.checks, &paths), vec![]);
    if candidates.iter().any(runs_tests) {
        candidates.retain(runs_tests);
    }
    for check in candidates.into_iter().filter(|check| pass_of(&check.name).is_some()) {
        checks.extend(is_open(job, Kind::Check, check).await.then_some(check));
    }
    let tests = tests.with_packages();
    let tree = mirror.graft(&mirror.tree_of(shop.base).await?, &mirror.tree_of(head).await?, tests.files).await?;
    job.activity("Running the change's tests on the base's code");
    for ran in shop.try_on(&mirror.scratch_commit(&tree, shop.base).await?, &checks).await? {
        let check = checks.iter().find(|check| check.name == ran.evidence.name);
        if let Some((check, pass)) = check.zip(pass_of(&ran.evidence.name)) {
            let trial = judge(shop, check, &ran, &tests.names).await?;
            Ran::from(Evidence { trial, ..pass.clone() }).record(job).await?;
        }
    }
    Ok(())
}

async fn judge(shop: &Workshop<'_>, check: &Step, ran: &Ran, names: &[String]) -> Result<Option<Box<Trial>>> {
    let log = if ran.evidence.has_failed() { ran.log(shop.job).await? } else { String::new() };
    let lines = failures(&log);
    let (failing, others): (Vec<_>, _) =
        names.iter().take(MOST_NAMED).map(|name| redact(name)).partition(|name| is_named(name, &lines));
    let mut shows = if ran.evidence.has_failed() { Shows::Fixed } else { Shows::ProvesNothing };
    if shows == Shows::Fixed && failing.is_empty() {
        // The failure may be one that the base has anyway.
        let on_base = shop.try_on(shop.base, &[check]).await?.pop();
        match on_base {
            Some(on_base) if !fails_alike(shop.job, ran, &on_base).await? => {}
            _ => shows = Shows::Unclear,
        }
    }
    Ok(trial(shows, ran).map(|trial| Box::new(Trial { failing, others, ..*trial })))
}
