//! The followed repositories. The engine sends them all, so they are sorted and filtered here.

use std::collections::BTreeSet;

use patchwright_protocol::Client;
use patchwright_protocol::call::ListFollowed;
use patchwright_protocol::queue::Followed;
use patchwright_words::outline::Span;
use patchwright_words::quantity::grouped;

use super::Item;
use crate::prelude::*;
use crate::table::{Cell, Column, Facet, Query, Row, Slice, WINDOW};

const STATES: [(&str, Tone); 5] = [
    ("credential needed", Tone::Bad),
    ("stale", Tone::Warning),
    ("partial", Tone::Warning),
    ("not read", Tone::Dim),
    ("current", Tone::Good),
];

pub const COLUMNS: &[Column] = &[
    Column::new("Name", "name", 0., 0.),
    Column::new("State", "state", 156., 0.),
    Column::new("Pull requests", "pulls", 112., 560.),
    Column::new("Issues", "issues", 76., 640.),
    Column::new("Read", "read", 84., 440.),
];

/// An index into [`STATES`].
fn rank(followed: &Followed) -> usize {
    let troubles =
        [followed.needs_credential, followed.problem.is_some(), followed.is_partial, followed.read_at.is_none()];
    troubles.iter().position(|has| *has).unwrap_or(troubles.len())
}

pub fn state(followed: &Followed) -> Span {
    let (name, tone) = STATES[rank(followed)];
    tone.say(name)
}

pub fn load(client: &mut Client, query: &Query, offset: usize) -> Result<Slice> {
    let (mut all, search) = (client.call(ListFollowed {})?, query.search.to_lowercase());
    let words: BTreeSet<_> = search.split_whitespace().collect();
    all.retain(|followed| {
        words.iter().all(|word| followed.name.to_lowercase().contains(word))
            && query.filter("state").is_none_or(|wanted| state(followed).text == wanted)
    });
    let (key, descends) = query.sort.clone().unwrap_or_default();
    all.sort_by_cached_key(|followed| {
        let number = match key.as_str() {
            "state" => rank(followed) as i64,
            "pulls" => followed.pull_requests as i64,
            "issues" => followed.issues as i64,
            "read" => followed.read_at.map_or(0, |at| at.millis()),
            _ => 0,
        };
        (number, followed.name.to_lowercase())
    });
    if descends {
        all.reverse();
    }
    Ok(Slice { offset, total: all.len(), rows: all.into_iter().skip(offset).take(WINDOW).map(row).collect() })
}

fn row(followed: Followed) -> Row {
    // Unknown is not zero.
    let count = |count: usize| {
        Cell::Note(Tone::Dim.say(if followed.read_at.is_some() { grouped(count as u64) } else { "–".into() }))
    };
    let cells = vec![
        Cell::Title(Some((IconName::FolderGit2, Tone::Dim)), followed.name.clone()),
        Cell::Pill(state(&followed)),
        count(followed.pull_requests),
        count(followed.issues),
        Cell::Age(followed.read_at),
    ];
    Row { key: followed.name.clone(), name: followed.name.clone(), cells, item: Item::Repository(followed) }
}

pub fn facets() -> Vec<Facet> {
    vec![Facet {
        key: "state",
        title: "State",
        choices: STATES.map(|(name, _)| (name.into(), words::capitalised(name))).into(),
    }]
}
