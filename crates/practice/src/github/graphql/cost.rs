//! What a query costs, by GitHub's formula. It follows from the document alone.

use graphql_parser::query::{Definition, Selection};

use super::{Execution, Failure, Selections};

const MOST_NODES: u64 = 500_000;

impl<'a, 'd> Execution<'a, 'd> {
    /// In points.
    pub(super) fn price(&self, set: &'a Selections<'d>) -> Result<u64, Failure> {
        match self.count(set, 0) {
            (_, nodes) if nodes > MOST_NODES => Err(Failure::new(
                "MAX_NODE_LIMIT_EXCEEDED",
                format!("This query requests up to {nodes} possible nodes."),
            )),
            (fetches, _) => Ok(((fetches + 50) / 100).max(1)),
        }
    }

    /// The fetches of connections and the nodes, if every page is full.
    fn count(&self, set: &'a Selections<'d>, depth: usize) -> (u64, u64) {
        let count = |selection: &'a Selection<'d, &'d str>| match selection {
            _ if depth > 40 => (0, 0),
            Selection::Field(field) => {
                let (fetches, nodes) = self.count(&field.selection_set, depth + 1);
                let size = field.arguments.iter().find(|(name, _)| matches!(*name, "first" | "last"));
                match size.and_then(|(_, size)| self.value(size).as_u64()) {
                    Some(size) => (1 + size * fetches, size * (1 + nodes)),
                    None => (fetches, nodes),
                }
            }
            Selection::InlineFragment(fragment) => self.count(&fragment.selection_set, depth + 1),
            Selection::FragmentSpread(spread) => {
                let named = self.definitions.iter().find_map(|definition| match definition {
                    Definition::Fragment(fragment) if fragment.name == spread.fragment_name => Some(fragment),
                    _ => None,
                });
                named.map_or((0, 0), |fragment| self.count(&fragment.selection_set, depth + 1))
            }
        };
        set.items.iter().map(count).fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
    }
}
