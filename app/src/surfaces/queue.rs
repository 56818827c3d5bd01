//! The ranked queue, and what can be done about one of its items.

use patchwright_core::link::{Address, PullMode};
use patchwright_core::queue::tuning::Preset;
use patchwright_core::queue::view::Sort;
use patchwright_core::queue::{Entry, Fact, Tier};
use patchwright_core::remote::CloseReason;
use patchwright_protocol::Client;
use patchwright_protocol::call::{ListQueue, MarkItem};
use patchwright_protocol::queue::{Followed, Marking};
use patchwright_protocol::wish::Wish;
use patchwright_words::outline::Span;

use super::{Item, sync};
use crate::dialogs::new_task::{self, Draft};
use crate::prelude::*;
use crate::table::{Cell, Column, Facet, Query, Row, Slice, WINDOW};

const WEEK_MILLIS: u64 = 7 * 24 * 60 * 60 * 1000;

pub const COLUMNS: &[Column] = &[
    Column::new("Tier", "tier", 94., 0.),
    Column::new("#", "number", 56., 0.),
    Column::new("Title", "title", 0., 0.),
    Column::new("Why", "", 220., 800.),
    Column::new("Repository", "repository", 140., 620.),
    Column::new("Author", "author", 120., 1100.),
    Column::new("Updated", "updated", 84., 480.),
];

pub fn load(client: &mut Client, query: &Query, offset: usize) -> Result<Slice> {
    let terms = query.filters.iter().filter(|(key, _)| *key != "preset").map(|(key, value)| format!("{key}:{value}"));
    let filter = terms.chain([query.search.clone()]).collect::<Vec<_>>().join(" ");
    let sort = query.sort.as_ref().and_then(|(key, descends)| match key.as_str() {
        "updated" => Some(if *descends { Sort::Active } else { Sort::Idle }),
        other => other.parse().ok(),
    });
    // The engine has no descending order for the other columns, so their pages are taken from the far end.
    let is_reversed = query.sort.as_ref().is_some_and(|(key, descends)| *descends && key != "updated");
    let preset = query.filter("preset").map(String::from);
    let call = |offset, limit| ListQueue {
        preset: preset.clone(),
        filter: filter.clone(),
        sort: Vec::from_iter(sort),
        offset,
        limit,
    };
    let end = if is_reversed { client.call(call(0, 0))?.total.saturating_sub(offset) } else { offset + WINDOW };
    let mut page = client.call(call(end.saturating_sub(WINDOW), end.min(WINDOW)))?;
    if is_reversed {
        page.items.reverse();
    }
    Ok(Slice { offset, total: page.total, rows: page.items.into_iter().map(row).collect() })
}

pub fn tier(tier: Tier) -> Span {
    words::queue::tone(tier).say(tier)
}

pub fn mark(entry: &Entry) -> (IconName, Tone) {
    let is = |fact| entry.facts.contains(&fact);
    match () {
        () if is(Fact::Pinned) => (IconName::Pin, Tone::Warning),
        () if is(Fact::Issue) => (IconName::CircleDot, Tone::Good),
        () if is(Fact::Merged) => (IconName::GitMerge, Tone::Accent),
        () if is(Fact::Draft) => (IconName::GitPullRequestDraft, Tone::Dim),
        () => (IconName::GitPullRequest, Tone::Dim),
    }
}

fn row(entry: Entry) -> Row {
    let cells = vec![
        Cell::Pill(tier(entry.tier)),
        Cell::Id(entry.number.to_string()),
        Cell::Title(Some(mark(&entry)), entry.title.clone()),
        Cell::Note(Tone::Dim.say(entry.reasons.join("; "))),
        Cell::Note(Tone::Dim.say(&entry.repository)),
        Cell::Note(Tone::Dim.say(entry.author.as_deref().unwrap_or_default())),
        Cell::Age(Some(entry.updated_at)),
    ];
    Row { key: entry.url.clone(), name: entry.title.clone(), cells, item: Item::Entry(Box::new(entry)) }
}

pub fn facets(presets: &[Preset], repositories: &[Followed]) -> Vec<Facet> {
    let titled = |name: &str| (name.to_owned(), words::capitalised(&name.replace('-', " ")).replace("Ci ", "CI "));
    let kinds =
        [("issue", "Issues"), ("pr", "Pull requests"), ("mine", "Mine"), ("pinned", "Pinned"), ("snoozed", "Snoozed")];
    let names = repositories.iter().map(|followed| (followed.name.clone(), followed.name.clone()));
    vec![
        Facet { key: "preset", title: "Preset", choices: presets.iter().map(|preset| titled(&preset.name)).collect() },
        Facet { key: "tier", title: "Tier", choices: Tier::ALL.iter().map(|tier| titled(tier.name())).collect() },
        Facet { key: "is", title: "Kind", choices: kinds.map(|(value, name)| (value.into(), name.into())).into() },
        Facet { key: "repo", title: "Repository", choices: names.collect() },
    ]
}

fn set_mark(entry: &Entry, marking: Marking, cx: &mut App) {
    engine::send(MarkItem { directory: "/".into(), item: entry.url.clone(), marking }, cx);
}

pub fn toggle_pin(entry: &Entry, cx: &mut App) {
    set_mark(entry, if entry.facts.contains(&Fact::Pinned) { Marking::Clear } else { Marking::Pin }, cx);
}

pub fn toggle_snooze(entry: &Entry, cx: &mut App) {
    let is_snoozed = entry.facts.contains(&Fact::Snoozed);
    set_mark(entry, if is_snoozed { Marking::Clear } else { Marking::Snooze { millis: WEEK_MILLIS } }, cx);
    if !is_snoozed {
        go(Intent::Said(format!("#{} is snoozed for a week. Kind: Snoozed lists it.", entry.number)), cx);
    }
}

/// Does in the console what the entry's next command does in a terminal. None of it writes without a sheet.
pub fn take_next_step(entry: &Entry, window: &mut Window, cx: &mut App) {
    let command: Vec<_> = entry.next.command.arguments().iter().map(String::as_str).collect();
    let mut start = |request: &str, mode, folder: Option<&str>| {
        new_task::open(Draft { request: request.into(), mode, folder: folder.map(String::from) }, window, cx)
    };
    match command[..] {
        ["run", url] => start(url, PullMode::Continue, None),
        ["run", "--review", url] => start(url, PullMode::Review, None),
        ["run", "--repo", clone, request] => start(request, PullMode::Continue, Some(clone)),
        ["task", "attach", _] => entry.task.iter().for_each(|task| go(Intent::Task(task.clone()), cx)),
        ["sync", name] => sync::start(vec![name.into()], cx),
        ["queue", "snooze", _] if !entry.facts.contains(&Fact::Snoozed) => toggle_snooze(entry, cx),
        ["queue", "show", url] if url != entry.url => {
            let other =
                url.parse::<Address>().ok().and_then(|other| Some(format!("repo:{} #{}", other.key(), other.number?)));
            other.into_iter().for_each(|search| go(Intent::Find(search), cx));
        }
        ["github", verb, url] => {
            let wish = match verb {
                "merge" => Wish::Merge { method: None },
                "update-branch" => Wish::UpdateBranch,
                "ready" => Wish::MarkReady,
                "close-pr" => Wish::ClosePull,
                "close-issue" => Wish::CloseIssue { reason: CloseReason::NotPlanned },
                _ => return cx.open_url(&entry.url),
            };
            crate::sheet::propose(url.into(), wish, cx);
        }
        _ => cx.open_url(&entry.url),
    }
}
