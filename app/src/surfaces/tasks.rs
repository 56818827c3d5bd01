//! The four surfaces that list tasks.

use std::collections::BTreeSet;

use patchwright_protocol::Client;
use patchwright_protocol::browse::{Shelf, TaskCount, TaskQuery};
use patchwright_protocol::call::BrowseTasks;
use patchwright_protocol::view::TaskView;

use super::Item;
use crate::prelude::*;
use crate::table::{Cell, Column, Facet, Query, Row, Slice, WINDOW, variant};

pub const COLUMNS: &[Column] = &[
    Column::new("ID", "", 68., 560.),
    Column::new("Title", "title", 0., 0.),
    Column::new("State", "state", 156., 0.),
    Column::new("Repository", "repository", 150., 700.),
    Column::new("Updated", "updated", 84., 480.),
];

pub fn load(shelf: Shelf, client: &mut Client, query: &Query, offset: usize) -> Result<Slice> {
    let sort = query.sort.as_ref().and_then(|(key, descends)| Some((variant(key)?, *descends)));
    let (sort, descends) = sort.unwrap_or(shelf.order());
    let query = TaskQuery {
        shelf: Some(shelf),
        states: query.filter("state").into_iter().flat_map(|states| states.split(',')).filter_map(variant).collect(),
        repository: query.filter("repository").map(String::from),
        search: query.search.clone(),
        sort,
        descends,
    };
    let found = client.call(BrowseTasks { query, offset, limit: WINDOW })?;
    Ok(Slice { offset, total: found.total, rows: found.items.into_iter().map(row).collect() })
}

fn row(task: TaskView) -> Row {
    let cells = vec![
        Cell::Id(task.id.to_string()),
        Cell::Task(task.title.clone(), task.reason.clone().filter(|_| task.approvals.is_empty())),
        Cell::Pill(words::task::short_state(&task)),
        Cell::Note(Tone::Dim.say(words::task::repository(&task))),
        Cell::Age(Some(task.updated_at)),
    ];
    Row { key: task.id.to_string(), name: task.title.clone(), cells, item: Item::Task(Box::new(task)) }
}

pub fn presets(shelf: Shelf) -> &'static [(&'static str, &'static str)] {
    match shelf {
        Shelf::Active => &[
            ("Working", "discovered,assessing,planned,preparing,implementing,verifying,reviewing,delivering"),
            ("Stuck", "blocked,failed"),
            ("Paused", "paused"),
        ],
        Shelf::Approval => &[
            ("Plans", "awaitingPreparationApproval"),
            ("Deliveries", "awaitingDeliveryApproval"),
            ("Merges", "awaitingMergeApproval"),
        ],
        Shelf::Monitoring => &[("Watching", "monitoring"), ("Merging", "merging")],
        Shelf::Completed => &[("Finished", "completed"), ("Cancelled", "cancelled")],
    }
}

pub fn facets(shelf: Shelf, counts: &[TaskCount]) -> Vec<Facet> {
    let own = || counts.iter().filter(|count| count.shelf == shelf);
    let states: BTreeSet<_> = own().map(|count| count.state.to_string()).collect();
    let groups = presets(shelf).iter().filter(|(_, states)| states.contains(','));
    let states = states.into_iter().map(|state| (state.clone(), words::capitalised(&words::spaced(&state))));
    let states = groups.map(|(name, states)| (states.to_string(), name.to_string())).chain(states).collect();
    let repositories: BTreeSet<_> = own().map(|count| (count.repository.clone(), count.repository.clone())).collect();
    vec![
        Facet { key: "state", title: "State", choices: states },
        Facet { key: "repository", title: "Repository", choices: repositories.into_iter().collect() },
    ]
}

pub fn empty(shelf: Shelf, icon: IconName) -> Notice {
    let (title, detail) = match shelf {
        Shelf::Active => {
            ("No task is under way", "Describe a change, paste the URL of an issue, or pick one from the queue.")
        }
        Shelf::Approval => {
            ("Nothing waits for you", "Plans, deliveries and merges appear here when they need your decision.")
        }
        Shelf::Monitoring => {
            ("No pull request is being watched", "A delivered task waits here for CI and for reviews.")
        }
        Shelf::Completed => ("Nothing has ended yet", "Merged and cancelled tasks stay here, with their evidence."),
    };
    Notice::new(Tone::Dim, icon, title).detail(detail).way(button("Start a task").sends(act::NewTask))
}
