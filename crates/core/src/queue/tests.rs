//! Tiers as a table, the relations between items, the presets, and what must hold for any input.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;

use super::item::{Checks, Pull, Run};
use super::reference::{closed_by, dependencies};
use super::*;
use crate::pull::CheckStatus;
use crate::remote::Remote;
use crate::{Digest, Timestamp};

const DAY: i64 = 86_400_000;
const NOW: Timestamp = Timestamp::from_millis(1_000 * DAY);

fn ago(days: i64) -> Timestamp {
    Timestamp::from_millis(NOW.millis() - days * DAY)
}

fn issue(number: u64) -> Item {
    Item {
        number,
        title: format!("Item {number}"),
        author: Some("ada".into()),
        labels: vec![],
        assignees: vec![],
        created_at: ago(2),
        updated_at: ago(1),
        depends_on: vec![],
        calls: vec![],
        is_partial: false,
        is_unlisted: false,
        fingerprint: Digest::of(""),
        pull: None,
    }
}

/// Ready to merge, until `change` has had its way.
fn pull(number: u64, change: impl FnOnce(&mut Item, &mut Pull)) -> Item {
    let mut pull = Pull {
        commit: format!("{number:040}").parse().unwrap(),
        branch: format!("topic-{number}"),
        base: "main".into(),
        is_from_fork: false,
        is_draft: false,
        is_queued: false,
        merged_at: None,
        is_mergeable: Some(true),
        merge_state: "CLEAN".into(),
        review_decision: None,
        approvers: vec!["grace".into()],
        objectors: vec![],
        asked_to_review: vec![],
        open_threads: 0,
        checks: Checks { passed: 2, ..Checks::default() },
        lines: 500,
        paths: vec![format!("{number}.rs")],
        closes: vec![],
    };
    let mut item = issue(number);
    change(&mut item, &mut pull);
    Item { pull: Some(pull), ..item }
}

fn snapshot(name: &str, id: u64, items: Vec<Item>) -> Snapshot {
    Snapshot {
        remote: Remote { host: crate::id::HostName::public(), name: name.parse().unwrap(), id },
        default_branch: Some("main".into()),
        base_is_red: false,
        has_ci: false,
        unreadable: None,
        operator: Some("me".into()),
        read_at: NOW,
        is_partial: false,
        problem: None,
        runs: vec![],
        items: items.into_iter().map(Arc::new).collect(),
    }
}

fn inputs(snapshots: Vec<Snapshot>) -> Inputs {
    static TUNING: std::sync::LazyLock<Arc<Tuning>> = std::sync::LazyLock::new(|| Arc::new(Tuning::load(b"").unwrap()));
    let snapshots = snapshots.into_iter().map(Arc::new).collect();
    Inputs { snapshots, marks: Default::default(), tasks: Default::default(), tuning: TUNING.clone() }
}

fn list(inputs: &Inputs, now: Timestamp, preset: Option<&str>, filter: &str) -> Vec<Entry> {
    let (ranking, view) = (Ranking::new(inputs.clone(), now), View::new(&inputs.tuning, preset, filter, &[]).unwrap());
    let means = Means { has_app: true, may_write: true, clone: None };
    ranking.select(&view, &HashMap::new()).into_iter().map(|place| ranking.entry(place, &means, now)).collect()
}

fn numbers(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.number).collect()
}

/// "tier: reasons → next"
fn line(inputs: &Inputs, number: u64) -> String {
    let entry = list(inputs, NOW, None, &format!("#{number} is:pr,issue,merged")).remove(0);
    format!("{}: {} → {}", entry.tier, entry.reasons.join("; "), entry.next.words)
}

#[track_caller]
fn check(change: impl FnOnce(&mut Item, &mut Pull), expected: &str) {
    assert_eq!(line(&inputs(vec![snapshot("acme/api", 1, vec![pull(1, change), pull(2, |_, _| {})])]), 1), expected);
}

#[test]
fn each_state_of_a_pull_request_has_its_tier_its_reasons_and_its_next_action() {
    const FINE: &str = "approved by grace; 2 checks passed";
    check(|_, _| {}, &format!("ready: {FINE} → Merge it"));
    check(
        |it, _| it.labels = vec!["Priority: Critical".into()],
        &format!("critical: labelled Priority: Critical; {FINE} → Merge it"),
    );
    check(|it, _| it.labels = vec!["non-critical".into()], &format!("ready: {FINE} → Merge it"));
    check(
        |it, _| it.labels = vec!["do not merge".into()],
        &format!("blocked: labelled do not merge; {FINE} → Put it aside"),
    );
    check(
        |_, it| it.checks.failed = vec!["lint".into()],
        "repair: failing: lint; approved by grace → Have it repaired",
    );
    check(
        |_, it| it.checks.pending = vec!["lint".into()],
        "blocked: approved by grace; still running: lint → Look again",
    );
    check(|_, it| it.checks.passed = 0, "blocked: approved by grace; no check has reported → Look again");
    check(
        |_, it| (it.checks.passed, it.checks.skipped) = (0, 1),
        "blocked: approved by grace; all its checks were skipped → Look again",
    );
    check(|_, it| it.is_mergeable = Some(false), &format!("repair: conflicts with main; {FINE} → Have it repaired"));
    check(
        |_, it| it.is_mergeable = None,
        &format!("blocked: {FINE}; GitHub is working out whether it can be merged → Look again"),
    );
    check(
        |_, it| it.merge_state = "BEHIND".into(),
        &format!("repair: must be brought up to date with main; {FINE} → Bring it up to date"),
    );
    check(
        |_, it| it.merge_state = "NOVEL".into(),
        &format!("blocked: {FINE}; the repository's rules hold it back (novel) → Look again"),
    );
    check(
        |_, it| it.objectors = vec!["ken".into()],
        "repair: ken asked for changes; 2 checks passed → Have it repaired",
    );
    check(|_, it| it.open_threads = 1, &format!("repair: 1 open review thread; {FINE} → Have it repaired"));
    check(
        |_, it| it.review_decision = Some("NOVEL".into()),
        "review: needs a review; 2 checks passed → Have it reviewed",
    );
    check(
        |_, it| (it.approvers, it.asked_to_review) = (vec![], vec!["ME".into()]),
        "review: you are asked to review it; 2 checks passed → Have it reviewed",
    );
    check(
        |item, it| (item.author, it.approvers) = (Some("me".into()), vec![]),
        "ready: 2 checks passed; yours, and needs no review → Merge it",
    );
    check(|_, it| it.is_draft = true, &format!("draft: a draft; {FINE} → Put it aside"));
    check(|_, it| it.is_queued = true, &format!("blocked: in the merge queue; {FINE} → Look again"));
    check(
        |item, it| (item.updated_at, it.approvers) = (ago(45), vec![]),
        "stale: no activity for 45 days; needs a review; 2 checks passed → Close it",
    );
    check(
        |it, _| it.is_partial = true,
        "blocked: only partly read, so it counts as neither passing nor approved → Read it again",
    );
}

#[test]
fn an_issue_is_ready_once_it_is_the_operators_or_accepted_and_blocked_once_a_pull_request_has_it() {
    let items = vec![
        issue(1),
        Item { assignees: vec!["me".into()], ..issue(2) },
        Item { labels: vec!["good first issue".into()], ..issue(3) },
        issue(4),
        pull(5, |item, it| (item.depends_on, it.closes) = (dependencies("depends on #4"), closed_by("Fixes #4"))),
    ];
    let inputs = inputs(vec![snapshot("acme/api", 1, items)]);
    assert_eq!(line(&inputs, 1), "review: nobody has triaged it for you → Have it planned");
    assert_eq!(line(&inputs, 2), "ready: assigned to you → Have it planned");
    assert_eq!(line(&inputs, 3), "ready: labelled good first issue → Have it planned");
    assert_eq!(line(&inputs, 4), "blocked: #5 would close it → Go to #5");
    assert!(line(&inputs, 5).starts_with("ready"));
}

#[test]
fn dependencies_and_stacks_block_across_repositories_until_they_are_closed() {
    let after = |number, body: &str| pull(number, |item, _| item.depends_on = dependencies(body));
    let api = vec![
        after(1, "depends on #99"),
        pull(2, |_, it| it.base = "topic-1".into()),
        after(3, "depends on #2 and Acme/Web#9"),
        after(4, "depends on #5"),
        after(5, "depends on #4"),
        after(6, "depends on other/place#1"),
    ];
    let inputs = inputs(vec![snapshot("acme/api", 1, api), snapshot("acme/web", 2, vec![issue(9)])]);
    for (number, start) in [
        (1, "ready: approved by grace; 2 checks passed; holds up #2"),
        (2, "blocked: stacked on #1;"),
        (3, "blocked: depends on #2, acme/web#9;"),
        (4, "blocked: its dependencies run in a circle; depends on #5;"),
        (6, "blocked: depends on other/place#1, which no sync has read;"),
    ] {
        assert!(line(&inputs, number).starts_with(start), "{}", line(&inputs, number));
    }
    assert_eq!(numbers(&list(&inputs, NOW, Some("dependency chains"), "")), [1, 9, 6, 2, 3, 4, 5]);
}

#[test]
fn a_dependency_is_not_taken_for_closed_by_a_snapshot_that_is_older_than_it() {
    let api = snapshot("acme/api", 1, vec![pull(1, |item, _| item.depends_on = dependencies("depends on acme/web#9"))]);
    let with_web = |read_at| inputs(vec![api.clone(), Snapshot { read_at, ..snapshot("acme/web", 2, vec![]) }]);
    assert!(line(&with_web(NOW), 1).starts_with("ready") && line(&with_web(ago(2)), 1).starts_with("blocked"));
}

#[test]
fn a_task_makes_a_pull_request_the_operators_own_only_if_it_opened_it() {
    for (has_opened_it, tier) in [(false, "review"), (true, "ready")] {
        let mut inputs = inputs(vec![snapshot("acme/api", 1, vec![pull(1, |_, it| it.approvers.clear())])]);
        let task = LiveTask { id: "abc123".parse().unwrap(), needs_operator: false, has_opened_it };
        inputs.tasks.insert(ItemKey::new(&inputs.snapshots[0].remote, 1), task);
        assert!(line(&inputs, 1).starts_with(tier), "{}", line(&inputs, 1));
    }
}

#[test]
fn overlap_counts_shared_paths_on_one_base_and_leaves_lock_files_out() {
    let touching = |number, paths: &[&str], base: &str| {
        pull(number, |_, it| (it.paths, it.base) = (paths.iter().map(|path| path.to_string()).collect(), base.into()))
    };
    let mut items: Vec<_> = (1..=6).map(|number| touching(number, &["web/Cargo.lock", "lib.rs"], "main")).collect();
    items.extend([touching(7, &["web/Cargo.lock"], "main"), touching(8, &["lib.rs"], "release")]);
    let inputs = inputs(vec![snapshot("acme/api", 1, items)]);
    assert!(line(&inputs, 2).contains("changes lib.rs, like #1, #3, #4 and 2 more"), "{}", line(&inputs, 2));
    assert_eq!(numbers(&list(&inputs, NOW, None, "not:overlapping")), [7, 8]);
}

#[test]
fn a_run_without_jobs_counts_and_one_with_jobs_is_judged_by_them() {
    let mut api = snapshot("acme/api", 1, vec![pull(1, |_, _| {}), pull(2, |_, it| it.checks.runs = vec![2])]);
    let run = |id| Run {
        id,
        commit: format!("{id:040}").parse().unwrap(),
        name: "CI".into(),
        workflow: 1,
        event: "push".into(),
        status: CheckStatus::Failed,
        attempt: 1,
    };
    api.runs = vec![run(1), run(2)];
    let inputs = inputs(vec![api]);
    assert!(line(&inputs, 1).starts_with("repair: failing: CI") && line(&inputs, 2).starts_with("ready"));
}

#[test]
fn only_the_merge_that_turned_the_base_red_is_critical() {
    let merged = |number, days, fails: bool| {
        pull(number, |_, it| {
            (it.merged_at, it.checks.failed) = (Some(ago(days)), Vec::from_iter(fails.then(|| "build".into())))
        })
    };
    let mut api =
        snapshot("acme/api", 1, vec![merged(1, 9, true), merged(2, 2, false), merged(3, 1, true), merged(4, 0, true)]);
    assert_eq!(numbers(&list(&inputs(vec![api.clone()]), NOW, None, "")), [0; 0]);
    api.base_is_red = true;
    let inputs = inputs(vec![api]);
    assert_eq!(numbers(&list(&inputs, NOW, None, "tier:critical")), [3]);
    assert_eq!(numbers(&list(&inputs, NOW, Some("post-merge-watch"), "")), [3, 2, 4]);
}

#[test]
fn pins_lead_and_a_snooze_ends_on_time_or_when_its_item_turns_critical() {
    let urgent = |number| Item { labels: vec!["p0".into()], ..issue(number) };
    let mut inputs = inputs(vec![snapshot("acme/api", 1, vec![issue(1), issue(2), urgent(3), urgent(4), issue(5)])]);
    let until = NOW.plus(Duration::from_secs(60));
    let snooze = |was_critical| Mark::Snoozed { until, was_critical };
    let marks = [(2, snooze(false)), (3, snooze(false)), (4, snooze(true)), (5, Mark::Pinned)];
    inputs.marks = marks.map(|(number, mark)| (ItemKey::new(&inputs.snapshots[0].remote, number), mark)).into();

    assert_eq!(numbers(&list(&inputs, NOW, None, "")), [5, 3, 1]);
    assert_eq!(numbers(&list(&inputs, NOW, None, "is:snoozed")), [4, 2]);
    assert_eq!(Ranking::new(inputs.clone(), NOW).valid_until, until);
    assert_eq!(numbers(&list(&inputs, until, None, "")), [5, 3, 4, 1, 2]);
}

#[test]
fn a_snapshot_that_is_old_or_failed_to_refresh_has_nothing_ready() {
    let mut api = snapshot("acme/api", 1, vec![pull(1, |_, _| {}), Item { assignees: vec!["me".into()], ..issue(2) }]);
    let fresh = inputs(vec![api.clone()]);
    let later = Ranking::new(fresh.clone(), NOW).valid_until;
    assert_eq!((list(&fresh, NOW, None, "tier:ready").len(), list(&fresh, later, None, "tier:ready").len()), (2, 0));
    api.problem = Some(crate::Problem::new("GitHub is down", ""));
    assert_eq!(line(&inputs(vec![api]), 1), "blocked: last read 1 minute ago (GitHub is down) → Read it again");
}

fn mixture() -> Inputs {
    let items = vec![
        pull(1, |_, it| it.asked_to_review = vec!["me".into()]),
        pull(2, |_, it| it.lines = 3),
        pull(3, |_, it| it.checks.failed = vec!["build".into()]),
        pull(4, |_, it| it.open_threads = 2),
        pull(5, |_, it| it.is_mergeable = Some(false)),
        pull(6, |_, it| (it.base, it.paths) = ("topic-5".into(), vec!["docs/a b.md".into()])),
        Item { title: "Mend CVE-2031-1".into(), author: Some("dependabot[bot]".into()), ..issue(7) },
        Item { updated_at: ago(90), labels: vec!["help wanted".into()], ..issue(8) },
        pull(9, |_, it| it.merged_at = Some(ago(1))),
    ];
    inputs(vec![snapshot("acme/api", 1, items)])
}

#[test]
fn each_preset_gives_a_list_of_its_own() {
    let inputs = mixture();
    let lists: Vec<_> = inputs
        .tuning
        .presets
        .iter()
        .map(|it| (it.name.as_str(), numbers(&list(&inputs, NOW, Some(&it.name), ""))))
        .collect();
    assert_eq!(
        lists,
        [
            ("waiting-on-me", vec![1]),
            ("quick-wins", vec![2]),
            ("ci-rescue", vec![3]),
            ("review-closure", vec![4]),
            ("conflicts-and-overlap", vec![5]),
            ("dependency-chains", vec![5, 6]),
            ("security-first", vec![7]),
            ("stale-triage", vec![8]),
            ("post-merge-watch", vec![9]),
        ]
    );
}

#[test]
fn filters_combine_and_mistakes_name_the_choices() {
    let inputs = mixture();
    for (filter, expected) in [
        ("is:failing,conflicting", vec![5, 3]),
        ("not:pr  not:tier:stale", vec![7]),
        ("label:\"Help wanted\" repo:api", vec![8]),
        ("author:@dependabot[bot] repo:ACME/*", vec![7]),
        ("path:docs/ base:topic-*", vec![6]),
        ("repo:web", vec![]),
        ("-is:pr -label:help*", vec![7]),
    ] {
        assert_eq!(numbers(&list(&inputs, NOW, None, filter)), expected, "{filter}");
    }
    let view = |filter| View::new(&inputs.tuning, None, filter, &[]);
    assert_eq!(view("can't \"is:a b\" std::fs -").unwrap().searches(), ["can't", "is:a b", "std::fs"]);
    assert!(view("is:red").err().unwrap().hint.contains("failing"));
}

#[test]
fn the_operator_adds_and_replaces_presets_and_is_told_the_line_of_a_mistake() {
    let own = "\u{feff}idle_after = \"1y\"\r\n[[preset]]\r\nname = \"quick-wins\"\r\nshow = [\"is:issue\"]\r\nsort = [\"idle\"]";
    let inputs = Inputs { tuning: Arc::new(Tuning::load(own.as_bytes()).unwrap()), ..mixture() };
    assert_eq!(numbers(&list(&inputs, NOW, Some("quick-wins"), "not:idle")), [8, 7]);
    let problem = Tuning::load(b"[[preset]]\nname = \"a\"\nshow = [\"is:red\"]").unwrap_err();
    assert!(
        problem.message.starts_with("queue.toml, line 3: \"red\"") && problem.hint.contains("failing"),
        "{problem:?}"
    );
}

fn any_pull(number: u64, bits: u16, other: u64) -> Item {
    let has = |bit: u16| bits >> bit & 1 == 1;
    let some = |bit, word: &str| Vec::from_iter(has(bit).then(|| word.to_owned()));
    pull(number, |item, it| {
        (item.is_partial, item.labels, item.updated_at) =
            (has(0), some(1, "critical"), ago(if has(2) { 60 } else { 1 }));
        (it.checks.failed, it.checks.pending, it.objectors) = (some(3, "a"), some(4, "b"), some(5, "ken"));
        (it.is_draft, it.approvers, it.paths) = (has(6), some(7, "grace"), some(8, "shared.rs"));
        item.depends_on = dependencies(&some(9, &format!("depends on #{other}")).concat());
    })
}

proptest! {
    #![proptest_config(crate::task::tests::seeded(128))]

    #[test]
    fn nothing_doubtful_is_ready_and_the_order_of_the_input_does_not_matter(
        drawn in prop::collection::vec((any::<u16>(), any::<u16>(), 1..20u64), 1..20),
    ) {
        let items: Vec<_> = (1..).zip(&drawn).map(|(number, (a, b, other))| any_pull(number, a & b | a & 0x80, *other)).collect();
        let both = vec![snapshot("acme/api", 1, items.clone()), snapshot("acme/web", 2, items.clone())];
        let entries = list(&inputs(both.clone()), NOW, None, "");

        prop_assert_eq!(&entries, &list(&inputs(both.into_iter().rev().collect()), NOW, None, ""));
        prop_assert_eq!(entries.iter().map(|entry| &entry.digest).collect::<BTreeSet<_>>().len(), 2 * items.len());
        prop_assert!(entries.is_sorted_by_key(|entry| entry.tier) && entries.iter().all(|entry| !entry.reasons.is_empty()));
        for entry in entries.iter().filter(|entry| entry.tier == Tier::Ready || entry.next.words == "Merge it") {
            let item = &items[entry.number as usize - 1];
            let it = item.pull.as_ref().unwrap();
            let is_blocked = item.depends_on.iter().any(|other| other.number != item.number && other.number as usize <= items.len());
            prop_assert!(!item.is_partial && !it.is_draft && !is_blocked && !it.approvers.is_empty());
            prop_assert!(it.checks.failed.is_empty() && it.checks.pending.is_empty() && it.objectors.is_empty());
        }
    }
}
