//! Finds out whose a failure is: the change's, the base's, chance's or the machine's.

use std::sync::LazyLock;

use patchwright_core::contract::Step;
use patchwright_core::evidence::{Evidence, Kind, Shows, Status, Trial};
use patchwright_core::excerpt::{failures, has_new_failures};
use regex::Regex;

use super::bench::{Bench, Workshop};
use super::proof::{is_named, own_tests};
use super::step::{NO_DIRECTORY, Ran};
use crate::failure::Result;
use crate::job::Job;
use crate::repo::checkout::Purpose;

/// As shells, `env` and make say it.
static MISSING_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)([^\s:]+): (?:command )?not found$|^(?:\S*env|g?make(?:\[[0-9]+\])?): ['‘]?([^\s:'’]+)['’]?: No such file or directory$").expect("tested")
});
/// At the usual ports of PostgreSQL, MySQL, Redis, MongoDB and RabbitMQ.
static MISSING_SERVICE: LazyLock<Regex> = LazyLock::new(|| {
    let (port, refused) =
        (r"(?:[: (,=])(5432|3306|6379|27017|5672)(?:[^0-9\n]|$)", "(?:ECONNREFUSED|[Cc]onnection refused)");
    Regex::new(&format!("(?m){port}.*{refused}|{refused}.*{port}")).expect("tested")
});

/// What the machine lacks, going by the log of a check that fails on the base too.
fn lacking(log: &str, exit_code: Option<i32>) -> Option<String> {
    if log.starts_with(NO_DIRECTORY) {
        return Some(log.into());
    }
    let named = |pattern: &Regex| Some(pattern.captures_iter(log).last()?.iter().skip(1).flatten().next()?.as_str());
    let tool = named(&MISSING_TOOL).filter(|_| exit_code == Some(127) || log.contains("Error 127"));
    let service = || {
        named(&MISSING_SERVICE).map(|port| {
            format!("nothing listens on port {port}; declare what it needs as a [[service]] in .patchwright.toml")
        })
    };
    tool.map(|tool| format!("`{tool}` is not installed, or setup does not install it")).or_else(service)
}

pub fn trial(shows: Shows, other: &Ran) -> Option<Box<Trial>> {
    Some(Box::new(Trial { shows, run: other.evidence.run.clone()?, failing: vec![], others: vec![] }))
}

/// Whether `ran` shows no failure beyond those of `other`.
pub async fn fails_alike(job: &Job, ran: &Ran, other: &Ran) -> Result<bool> {
    let is_whole = ran.evidence.run.as_ref().is_some_and(|run| !run.truncated);
    Ok(is_whole
        && ran.evidence.status == other.evidence.status
        && !has_new_failures(&ran.log(job).await?, &other.log(job).await?))
}

/// Gives each failure its trial. One that the base cannot be tried for gets none, and so counts as the change's.
pub async fn assign(shop: &Workshop<'_>, bench: &mut Bench<'_>, failed: &mut [(&Step, Ran)]) -> Result<()> {
    let (job, base) = (shop.job, shop.bench(Purpose::Trial, shop.base.clone()).await?);
    for (check, ran) in failed.iter_mut().filter(|(_, ran)| ran.evidence.status == Status::Failed) {
        if let Some(known) = base.known(check).await
            && fails_alike(job, ran, &known).await?
        {
            continue;
        }
        // A test that the change brings is its own to make steady.
        let (own, log) = (own_tests(shop, bench.subject().commit).await?, ran.log(job).await?);
        let (lines, mut names) = (
            failures(&log),
            own.names.iter().chain(own.files.iter().map(|(path, _)| path).filter(|_| own.names.is_empty())),
        );
        if names.any(|name| is_named(name, &lines)) {
            continue;
        }
        job.activity(&format!("Running {} again", check.name));
        let again = bench.run(&[check], |_| false).await?.pop();
        // It may count on the output of those above it, and the first run may have left what made the second pass.
        let mut in_order = vec![];
        for earlier in job.contract()?.checks.iter().take_while(|earlier| earlier != check) {
            in_order.extend(bench.known(earlier).await.map(|_| earlier));
        }
        if again.is_some_and(|again| again.evidence.status == Status::Passed)
            || !in_order.iter().all(|earlier| bench.has_run(earlier))
        {
            in_order.push(check);
            let afresh = shop.try_in_order(bench.subject().commit, &in_order).await?;
            let afresh = afresh.filter(|afresh| afresh.evidence.status == Status::Passed);
            ran.evidence.trial = afresh.and_then(|afresh| trial(Shows::Flaky, &afresh));
        }
    }
    let steady: Vec<_> =
        failed.iter().filter(|(_, ran)| ran.evidence.trial.is_none()).map(|(check, _)| *check).collect();
    for on_base in shop.try_on(shop.base, &steady).await? {
        let is_its = |ran: &&mut Ran| ran.evidence.name == on_base.evidence.name && ran.evidence.trial.is_none();
        let Some(ran) = failed.iter_mut().map(|(_, ran)| ran).find(is_its) else { continue };
        let shows = match on_base.evidence.status {
            Status::Passed => Shows::BrokenByChange,
            _ if fails_alike(job, ran, &on_base).await? => Shows::AlreadyBroken,
            _ => Shows::BrokenOtherwise,
        };
        ran.evidence.trial = trial(shows, &on_base);
        let exit_code = ran.evidence.run.as_ref().and_then(|run| run.exit_code);
        if let Some(reason) = lacking(&ran.log(job).await?, exit_code).filter(|_| shows == Shows::AlreadyBroken) {
            let unrun = bench.subject().evidence(Kind::Check, &ran.evidence.name, Status::CouldNotRun);
            ran.evidence = Evidence { reason: Some(reason), run: ran.evidence.run.clone(), ..unrun };
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_tool_or_service_is_named_and_a_test_about_one_is_not() {
        for (log, code, words) in [
            ("test.sh: 3: bats: not found", 127, "`bats` is not"),
            ("bash: line 1: jq: command not found\n", 127, "`jq` is not"),
            ("/usr/bin/env: 'node': No such file or directory", 127, "`node` is not"),
            ("make: ruff: No such file or directory\nmake: *** [Makefile:2: lint] Error 127", 2, "`ruff` is not"),
            ("Error: connect ECONNREFUSED 127.0.0.1:6379", 1, "port 6379"),
            ("connection to server at \"localhost\", port 5432 failed: Connection refused", 1, "port 5432"),
        ] {
            assert!(lacking(log, Some(code)).is_some_and(|reason| reason.contains(words)), "{log}");
        }
        assert_eq!(lacking("FAILED user: not found", Some(1)), None);
        assert_eq!(lacking("connect ECONNREFUSED 127.0.0.1:54321", Some(1)), None);
    }
}
