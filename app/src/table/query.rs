//! What a table shows of its surface. The engine does the sorting, filtering and searching.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    pub search: String,
    /// A column's key, and whether it descends. Without one, the surface has its own order.
    pub sort: Option<(String, bool)>,
    pub filters: BTreeMap<String, String>,
}

/// Something to filter by.
pub struct Facet {
    pub key: &'static str,
    pub title: &'static str,
    /// Each value with its name.
    pub choices: Vec<(String, String)>,
}

/// A key or a value that is the JSON name of one of the protocol's variants.
pub fn variant<T: DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

impl Query {
    pub fn filtered(key: &str, value: &str) -> Self {
        Self { filters: [(key.into(), value.into())].into(), ..Self::default() }
    }

    pub fn filter(&self, key: &str) -> Option<&str> {
        self.filters.get(key).map(String::as_str)
    }

    pub fn narrows(&self) -> bool {
        !self.search.trim().is_empty() || !self.filters.is_empty()
    }

    /// Ascending, descending, and then the surface's own order again.
    pub fn cycle_sort(&mut self, key: &str) {
        self.sort = match self.sort.take().filter(|(sorted, _)| sorted == key) {
            None => Some((key.into(), false)),
            Some((key, false)) => Some((key, true)),
            Some((_, true)) => None,
        };
    }

    /// As the name of a saved preset.
    pub fn describe(&self, facets: &[Facet]) -> String {
        let filters = self.filters.iter().map(|(key, value)| name_of(facets, key, value));
        let search = Some(self.search.trim()).filter(|words| !words.is_empty()).map(|words| format!("“{words}”"));
        let sort = self.sort.as_ref().map(|(key, descends)| format!("by {key} {}", if *descends { "↓" } else { "↑" }));
        filters.chain(search).chain(sort).collect::<Vec<_>>().join(" · ")
    }
}

pub fn name_of(facets: &[Facet], key: &str, value: &str) -> String {
    let mut choices = facets.iter().filter(|facet| facet.key == key).flat_map(|facet| &facet.choices);
    choices.find(|(known, _)| known == value).map_or(value, |(_, name)| name).into()
}
