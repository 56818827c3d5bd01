//! Which repositories a round reads: those that the operator has chosen, and those that their login discovers.

use std::collections::{BTreeSet, HashSet};

use patchwright_core::Problem;
use patchwright_core::id::{HostName, RepositoryName};
use patchwright_core::link::Address;
use patchwright_core::settings::Config;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::line::Line;
use super::quota::Miss;
use crate::engine::Engine;
use crate::failure::Result;
use crate::queue::Held;

/// Of a hundred each.
const MOST_PAGES: usize = 100;

pub struct Target {
    /// By its present name, as far as that is known.
    pub address: Address,
    pub followed_as: String,
    pub old: Option<Held>,
    /// Issues and pull requests together, if discovery has told.
    pub open_count: Option<usize>,
    pub is_named: bool,
    /// Whether a webhook spoke of it, and of which numbers.
    pub is_hinted: bool,
    pub hinted: HashSet<u64>,
}

/// One page of the login's repositories, kept for as long as its ETag holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    target: String,
    tag: Option<String>,
    next: Option<String>,
    pub found: Vec<Found>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub id: u64,
    pub name: RepositoryName,
    pub open_count: Option<usize>,
}

/// Those that the login may push to, and that are not archived.
pub async fn discover(line: &Line, known: &[Page]) -> Result<Vec<Page>, Miss> {
    let (mut pages, mut next) = (vec![], Some("/user/repos?sort=created&direction=asc&per_page=100".to_owned()));
    while let Some(target) = next.take().filter(|_| pages.len() < MOST_PAGES) {
        // A full last page keeps its ETag when a next one appears.
        let old = known.iter().find(|page| page.target == target);
        let page = match line.get(&target, old.and_then(|page| page.tag.as_deref())).await? {
            Some(answer) => {
                let all: Vec<Value> = answer.json().map_err(Miss::Github)?;
                let found = |it: &Value| {
                    let open_count = it["open_issues_count"].as_u64().map(|count| count as usize);
                    Some(Found { id: it["id"].as_u64()?, name: it["full_name"].as_str()?.parse().ok()?, open_count })
                };
                let own = all
                    .iter()
                    .filter(|it| it["permissions"]["push"] == true && it["archived"] != true && it["disabled"] != true);
                let next = answer.next_page();
                Page {
                    tag: answer.tag().filter(|_| all.len() < 100 || next.is_some()),
                    found: own.filter_map(found).collect(),
                    next,
                    target,
                }
            }
            None => old.cloned().expect("only a known page has an ETag"),
        };
        next.clone_from(&page.next);
        pages.push(page);
    }
    Ok(pages)
}

/// The hosts on which the settings want repositories discovered. `default` is `GH_HOST`.
pub fn hosts(config: &Config, default: Option<&str>) -> Result<BTreeSet<HostName>> {
    let Some(patterns) = &config.sync.discover else {
        return Ok([default.map_or(Ok(HostName::public()), |host| host.to_ascii_lowercase().parse())?].into());
    };
    let host = |pattern: &String| match pattern.trim().split('/').collect::<Vec<_>>()[..] {
        ["*"] | [_, _] => Ok(HostName::public()),
        [host, _, _] if let Ok(host) = host.to_ascii_lowercase().parse() => Ok(host),
        _ => Err(Problem::new(
            format!("config.toml, [sync] discover: {pattern:?} matches no repository"),
            "write OWNER/*, with HOST/ in front for GitHub Enterprise",
        )),
    };
    patterns.patterns().iter().map(host).collect()
}

pub struct Targets {
    held: Vec<Held>,
    pub all: Vec<Target>,
}

impl Held {
    fn goes_by(&self, address: &Address) -> bool {
        let remote = &self.snapshot.remote;
        address.is_repository(&remote.host, &remote.name)
            || self.cursors.followed_as.eq_ignore_ascii_case(&address.key())
    }
}

impl Targets {
    pub fn new(held: Vec<Held>) -> Self {
        Self { held, all: vec![] }
    }

    pub fn held(&self) -> &[Held] {
        &self.held
    }

    /// A repository is the same one under any name that it has had. Only discovery knows its `id`.
    pub fn add(&mut self, address: Address, id: Option<u64>) -> &mut Target {
        let is_it = |held: &&Held| match id {
            Some(id) => held.snapshot.remote.id == id && held.snapshot.remote.host == address.host,
            None => held.goes_by(&address),
        };
        let (old, followed_as) = (self.held.iter().find(is_it).cloned(), address.key());
        let address = old.as_ref().filter(|_| id.is_none()).map_or(address, |old| (&old.snapshot.remote).into());
        let is_twin = |other: &Target| match (&other.old, &old) {
            (Some(one), Some(same)) => one.snapshot.remote == same.snapshot.remote,
            _ => other.address.is_repository(&address.host, &address.name),
        };
        let place = self.all.iter().position(is_twin).unwrap_or_else(|| {
            let is_named = old.as_ref().is_some_and(|old| old.cursors.is_named);
            self.all.push(Target {
                address,
                followed_as,
                old,
                open_count: None,
                is_named,
                is_hinted: false,
                hinted: HashSet::new(),
            });
            self.all.len() - 1
        });
        &mut self.all[place]
    }

    /// Under the name that it is followed by.
    pub fn add_held(&mut self, is_wanted: impl Fn(&Held) -> bool) {
        for held in self.held.iter().filter(|held| is_wanted(held)).cloned().collect::<Vec<_>>() {
            let target = self.add((&held.snapshot.remote).into(), Some(held.snapshot.remote.id));
            if target.followed_as == held.snapshot.remote.to_string() && !held.cursors.followed_as.is_empty() {
                target.followed_as = held.cursors.followed_as;
            }
        }
    }
}

impl Engine {
    /// Those in `config.toml`, and those that a trigger names without a wildcard.
    pub(super) fn chosen(&self, config: &Config) -> Result<Vec<Address>> {
        let triggers = self.triggers()?;
        let patterns = triggers.iter().flat_map(|trigger| trigger.repositories.patterns());
        config
            .github
            .keys()
            .map(|key| key.parse())
            .chain(patterns.filter_map(|pattern| pattern.parse().ok().map(Ok)))
            .collect()
    }

    pub async fn unfollow(&self, address: &Address) -> Result<()> {
        self.syncs.cancel().await;
        let queue = self.loaded_queue().await?;
        for held in queue.held().iter().filter(|held| held.goes_by(address)) {
            self.drop_snapshot(&held.snapshot.remote).await?;
        }
        let unread = queue
            .followed()
            .into_iter()
            .filter(|it| it.read_at.is_none() && !it.name.eq_ignore_ascii_case(&address.key()));
        queue.set_unread(&unread.collect::<Vec<_>>());
        Ok(())
    }
}
