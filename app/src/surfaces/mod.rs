//! The six surfaces: what each lists, counts and says when it is empty.

pub mod queue;
pub mod repositories;
pub mod sync;
mod tasks;

use patchwright_core::queue::Entry;
use patchwright_core::queue::tuning::Preset;
use patchwright_protocol::Client;
use patchwright_protocol::browse::{Shelf, TaskCount};
use patchwright_protocol::call::{CountTasks, ListFollowed, ListPresets, ListQueue};
use patchwright_protocol::queue::Followed;
use patchwright_protocol::view::TaskView;
use serde::{Deserialize, Serialize};

use crate::engine::News;
use crate::prelude::*;
use crate::table::{Column, Facet, Query, Slice};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Surface {
    Queue,
    Repositories,
    Active,
    Approval,
    Monitoring,
    Completed,
}

#[derive(Clone)]
pub enum Item {
    Task(Box<TaskView>),
    Entry(Box<Entry>),
    Repository(Followed),
}

pub struct QueueTotals {
    pub items: usize,
    pub repositories: Vec<Followed>,
    presets: Vec<Preset>,
}

/// What the sidebar counts and the filters offer.
#[derive(Clone)]
pub struct Totals {
    pub tasks: Entity<Live<Vec<TaskCount>>>,
    pub queue: Entity<Live<QueueTotals>>,
}

impl Totals {
    pub fn new<V: 'static>(cx: &mut Context<V>) -> Self {
        let queue = Live::new(
            cx,
            |news| news.queue_moved,
            |client| {
                let items = client
                    .call(ListQueue { preset: None, filter: String::new(), sort: vec![], offset: 0, limit: 0 })?
                    .total;
                Ok(QueueTotals {
                    items,
                    repositories: client.call(ListFollowed {})?,
                    presets: client.call(ListPresets {})?,
                })
            },
        );
        Self { queue, tasks: Live::new(cx, |news| !news.changes.is_empty(), |client| client.call(CountTasks {})) }
    }

    pub fn repositories<'a>(&self, cx: &'a App) -> &'a [Followed] {
        self.queue.read(cx).value.as_ref().map_or(&[], |totals| &totals.repositories)
    }
}

impl Surface {
    pub const ALL: [Self; 6] =
        [Self::Queue, Self::Repositories, Self::Active, Self::Approval, Self::Monitoring, Self::Completed];

    fn shelf(self) -> Option<Shelf> {
        match self {
            Self::Queue | Self::Repositories => None,
            Self::Active => Some(Shelf::Active),
            Self::Approval => Some(Shelf::Approval),
            Self::Monitoring => Some(Shelf::Monitoring),
            Self::Completed => Some(Shelf::Completed),
        }
    }

    pub fn title(self) -> &'static str {
        ["Queue", "Repositories", "Active Tasks", "Awaiting Approval", "Monitoring", "Completed"][self as usize]
    }

    pub fn icon(self) -> IconName {
        use IconName::*;
        [Inbox, FolderGit2, Play, ShieldCheck, Activity, CircleCheck][self as usize]
    }

    pub fn count(self, totals: &Totals, cx: &App) -> Option<usize> {
        match self.shelf() {
            Some(shelf) => Some(
                totals
                    .tasks
                    .read(cx)
                    .value
                    .as_ref()?
                    .iter()
                    .filter(|tasks| tasks.shelf == shelf)
                    .map(|tasks| tasks.count)
                    .sum(),
            ),
            None => totals
                .queue
                .read(cx)
                .value
                .as_ref()
                .map(|queue| if self == Self::Queue { queue.items } else { queue.repositories.len() }),
        }
    }

    pub fn heeds(self, news: &News) -> bool {
        if self.shelf().is_some() { !news.changes.is_empty() } else { news.queue_moved }
    }

    pub fn columns(self) -> &'static [Column] {
        match self {
            Self::Queue => queue::COLUMNS,
            Self::Repositories => repositories::COLUMNS,
            _ => tasks::COLUMNS,
        }
    }

    pub fn load(self, client: &mut Client, query: &Query, offset: usize) -> Result<Slice> {
        match self.shelf() {
            Some(shelf) => tasks::load(shelf, client, query, offset),
            None if self == Self::Queue => queue::load(client, query, offset),
            None => repositories::load(client, query, offset),
        }
    }

    pub fn facets(self, totals: &Totals, cx: &App) -> Vec<Facet> {
        match self.shelf() {
            Some(shelf) => tasks::facets(shelf, totals.tasks.read(cx).value.as_deref().unwrap_or_default()),
            None if self == Self::Queue => queue::facets(
                totals.queue.read(cx).value.as_ref().map_or(&[], |queue| &queue.presets),
                totals.repositories(cx),
            ),
            None => repositories::facets(),
        }
    }

    pub fn presets(self, totals: &Totals, cx: &App) -> Vec<(String, Query)> {
        match self.shelf() {
            Some(shelf) => tasks::presets(shelf)
                .iter()
                .map(|(name, states)| (name.to_string(), Query::filtered("state", states)))
                .collect(),
            // The rest are in the menu.
            None if self == Self::Queue => {
                let presets = self.facets(totals, cx).remove(0).choices.into_iter().take(3);
                presets.map(|(preset, name)| (name, Query::filtered("preset", &preset))).collect()
            }
            None => vec![],
        }
    }

    pub fn tools(self, cx: &App) -> Vec<AnyElement> {
        let add = (self == Self::Repositories)
            .then(|| icon_button("Add repository", IconName::Plus).sends(act::AddRepository).into_any_element());
        self.shelf().is_none().then(|| sync::tool(cx).into_any_element()).into_iter().chain(add).collect()
    }

    pub fn notice(self, totals: &Totals, cx: &App) -> Option<Notice> {
        self.shelf().is_none().then(|| sync::notice(totals.repositories(cx), cx))?
    }

    pub fn empty(self, totals: &Totals, cx: &App) -> Notice {
        let (notice, repositories) = (|title| Notice::new(Tone::Dim, self.icon(), title), totals.repositories(cx));
        let sync = || button("Sync with GitHub").sends(act::SyncNow);
        match self.shelf() {
            Some(shelf) => tasks::empty(shelf, self.icon()),
            None if Link::of(cx).queue.sync.is_some() => Notice::loading("from GitHub"),
            None if repositories.is_empty() => notice("No repository is followed")
                .detail("Add one by name, or sync to find those that your gh login can push to.")
                .way(button("Add a repository").primary().sends(act::AddRepository))
                .way(sync()),
            None if repositories.iter().all(|followed| followed.read_at.is_none()) => {
                notice("Nothing has been read yet").way(sync())
            }
            None => notice("The queue is clear").detail("No open issue or pull request was found.").way(sync()),
        }
    }
}
