//! Which items a list shows, and in what order. Presets and typed filters share one language.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use super::fact::Sort;
use super::{Fact, Facts, ItemKey, Place, Ranking, Tier, Tuning};
use crate::Problem;
use crate::globs::Globs;

const LONGEST: usize = 2_000;

static TERM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:[^\s"]|"[^"]*"?)+"#).expect("tested"));

/// Every term must hold. Within a term, commas separate alternatives.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    text: String,
    /// Each with the answer that it wants.
    terms: Vec<(Test, bool)>,
}

#[derive(Debug, Clone)]
enum Test {
    Is(Facts),
    Tier(Vec<Tier>),
    Repository(Globs),
    Label(Globs),
    Author(Vec<String>),
    Assignee(Vec<String>),
    Base(Globs),
    Path(Globs),
    Number(u64),
    /// For the search index.
    Words(String),
}

fn term(text: &str) -> Result<(Test, bool), Problem> {
    let (key, rest) = text.split_once(':').filter(|_| !text.starts_with('"')).unwrap_or_default();
    let values = || rest.split(',').map(|value| value.replace('"', ""));
    let globs = |values: Vec<String>| {
        Globs::try_from(values).map_err(|error| Problem::new(error.to_string(), "correct the pattern"))
    };
    let logins = || values().map(|login| login.trim_start_matches('@').to_owned()).collect();
    let test = match key.to_ascii_lowercase().as_str() {
        "not" if rest.contains(':') => return term(rest).map(|(test, wanted)| (test, !wanted)),
        negated if negated.starts_with('-') => return term(&text[1..]).map(|(test, wanted)| (test, !wanted)),
        "not" | "is" => Test::Is(values().map(|word| word.parse::<Fact>()).collect::<Result<_, _>>()?),
        "tier" => Test::Tier(values().map(|word| word.parse()).collect::<Result<_, _>>()?),
        "repo" => Test::Repository(globs(values().flat_map(|name| [format!("*/{name}"), name]).collect())?),
        "label" => Test::Label(globs(values().collect())?),
        "author" => Test::Author(logins()),
        "assignee" => Test::Assignee(logins()),
        "base" => Test::Base(globs(values().collect())?),
        "path" => {
            Test::Path(globs(values().flat_map(|path| [format!("{}/*", path.trim_end_matches('/')), path]).collect())?)
        }
        // Anything else with a colon, such as `fix:` or `std::fs`, is searched for.
        _ => match text.strip_prefix('#').and_then(|number| number.parse().ok()) {
            Some(number) => Test::Number(number),
            None => Test::Words(text.replace('"', "")),
        },
    };
    Ok((test, !key.eq_ignore_ascii_case("not")))
}

impl FromStr for Filter {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text.len() > LONGEST {
            return Err(Problem::new("the filter is longer than 2,000 bytes", "shorten it"));
        }
        let said = TERM.find_iter(text).map(|found| found.as_str()).filter(|text| text.contains(char::is_alphanumeric));
        Ok(Self { terms: said.map(term).collect::<Result<_, _>>()?, text: text.into() })
    }
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(crate::toml_file::hinted)
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.text
    }
}

pub struct View {
    show: Vec<Filter>,
    filter: Filter,
    sort: Vec<Sort>,
}

impl View {
    /// `filter` narrows the preset, and `sort` takes the place of its order.
    pub fn new(tuning: &Tuning, preset: Option<&str>, filter: &str, sort: &[Sort]) -> Result<Self, Problem> {
        let preset = preset.map(|name| tuning.preset(name)).transpose()?;
        let sort = preset.filter(|_| sort.is_empty()).map_or(sort, |preset| &preset.sort).to_vec();
        Ok(Self { show: preset.map(|preset| preset.show.clone()).unwrap_or_default(), filter: filter.parse()?, sort })
    }

    fn terms(&self) -> impl Iterator<Item = &(Test, bool)> {
        self.show.iter().chain([&self.filter]).flat_map(|filter| &filter.terms)
    }

    /// What must be looked up in the search index.
    pub fn searches(&self) -> Vec<String> {
        self.terms()
            .filter_map(|(test, _)| if let Test::Words(words) = test { Some(words.clone()) } else { None })
            .collect()
    }

    fn asks_for(&self, fact: Fact) -> bool {
        self.terms().any(|(test, wanted)| *wanted && matches!(test, Test::Is(facts) if facts.has(fact)))
    }
}

impl Ranking {
    /// `found` has the items for each of the view's searches. Pinned items come first in any order.
    pub fn select(&self, view: &View, found: &HashMap<String, Vec<ItemKey>>) -> Vec<Place> {
        let mark = |keys: &Vec<ItemKey>| {
            let mut hits = vec![false; self.nodes.len()];
            keys.iter().filter_map(|key| self.find(key)).for_each(|place| hits[place] = true);
            hits
        };
        let hits: HashMap<_, _> = found.iter().map(|(words, keys)| (words, mark(keys))).collect();
        let names: Vec<_> = self.inputs.snapshots.iter().map(|snapshot| snapshot.remote.to_string()).collect();
        let holds = |place: Place, test: &Test| {
            let (node, item) = (&self.nodes[place], || self.item(place));
            let among =
                |logins: &[String], login: &String| logins.iter().any(|known| known.eq_ignore_ascii_case(login));
            match test {
                Test::Is(facts) => node.facts.meets(*facts),
                Test::Tier(tiers) => tiers.contains(&node.tier),
                Test::Repository(globs) => globs.matches(&names[node.snapshot]),
                Test::Label(globs) => item().labels.iter().any(|label| globs.matches_label(label)),
                Test::Author(logins) => item().author.iter().any(|login| among(logins, login)),
                Test::Assignee(logins) => item().assignees.iter().any(|login| among(logins, login)),
                Test::Base(globs) => item().pull.iter().any(|pull| globs.matches(&pull.base)),
                Test::Path(globs) => item().pull.iter().flat_map(|pull| &pull.paths).any(|path| globs.matches(path)),
                Test::Number(number) => item().number == *number,
                Test::Words(words) => hits.get(words).is_some_and(|hits| hits[place]),
            }
        };
        let passes = |place, filter: &Filter| filter.terms.iter().all(|(test, wanted)| holds(place, test) == *wanted);
        let (shows_snoozed, shows_merged) = (view.asks_for(Fact::Snoozed), view.asks_for(Fact::Merged));
        let is_shown = |place: &Place| {
            let facts = self.nodes[*place].facts;
            (shows_snoozed || !facts.has(Fact::Snoozed))
                && (shows_merged || !facts.has(Fact::Merged) || facts.any([Fact::BrokeBase, Fact::Pinned]))
                && passes(*place, &view.filter)
                && (view.show.is_empty() || view.show.iter().any(|filter| passes(*place, filter)))
        };
        let mut places: Vec<_> = self.order.iter().copied().filter(is_shown).collect();
        // The sort is stable, so rank settles every tie.
        let sorts: Vec<_> = view.sort.iter().copied().take_while(|sort| *sort != Sort::Rank).collect();
        if !sorts.is_empty() {
            let is_loose = |place: Place| !self.nodes[place].facts.has(Fact::Pinned);
            places.sort_by(|&a, &b| {
                sorts
                    .iter()
                    .fold(is_loose(a).cmp(&is_loose(b)), |order, sort| order.then_with(|| self.compare(*sort, a, b)))
            });
        }
        places
    }

    fn compare(&self, sort: Sort, a: Place, b: Place) -> Ordering {
        let ((one, other), (first, second)) = ((&self.nodes[a], &self.nodes[b]), (self.item(a), self.item(b)));
        let lines = |place| self.item(place).pull.as_ref().map(|pull| pull.lines);
        fn folded(text: &str) -> impl Iterator<Item = char> {
            text.chars().flat_map(char::to_lowercase)
        }
        match sort {
            Sort::Rank => Ordering::Equal,
            Sort::Tier => one.tier.cmp(&other.tier),
            Sort::Newest => second.created_at.cmp(&first.created_at),
            Sort::Oldest => first.created_at.cmp(&second.created_at),
            Sort::Active => second.updated_at.cmp(&first.updated_at),
            Sort::Idle => first.updated_at.cmp(&second.updated_at),
            Sort::Smallest => lines(a).unwrap_or(u64::MAX).cmp(&lines(b).unwrap_or(u64::MAX)),
            Sort::Largest => lines(b).cmp(&lines(a)),
            Sort::Overlap => other.overlap.others.cmp(&one.overlap.others),
            Sort::Depth => one.depth.cmp(&other.depth),
            Sort::Unblocks => other.dependents.len().cmp(&one.dependents.len()),
            Sort::Repository => one.snapshot.cmp(&other.snapshot),
            Sort::Number => first.number.cmp(&second.number),
            Sort::Title => folded(&first.title).cmp(folded(&second.title)),
            Sort::Author => {
                folded(first.author.as_deref().unwrap_or("~")).cmp(folded(second.author.as_deref().unwrap_or("~")))
            }
        }
    }
}
