//! Reads connections to their ends. One that is cut off keeps `hasNextPage`, which is how its reader knows.

use std::collections::HashSet;

use patchwright_core::id::RepositoryName;
use patchwright_github::Failure;
use serde_json::Value;

use super::batch::Part;
use super::documents::{self, List};
use super::line::Line;
use super::quota::Miss;

/// Of one nested connection. What is longer stays partial, and leaves the budget to others.
const MOST_PAGES: usize = 50;

pub fn is_cut(connection: &Value) -> bool {
    connection["pageInfo"]["hasNextPage"] == true
}

fn append(connection: &mut Value, mut page: Value) -> Result<(), Miss> {
    let nodes = page.get_mut("nodes").map(Value::take);
    let (Some(all), Some(Value::Array(more))) = (connection["nodes"].as_array_mut(), nodes) else {
        return Err(Miss::Github(Failure::Unavailable("a page of its answer is missing".into())));
    };
    all.extend(more);
    connection["pageInfo"] = page["pageInfo"].take();
    Ok(())
}

/// `connection` holds the pages so far, or is null if there are none yet.
pub async fn finish_list(
    line: &Line,
    name: &RepositoryName,
    id: u64,
    list: List,
    connection: &mut Value,
) -> Result<(), Miss> {
    if connection.is_null() {
        *connection = serde_json::json!({ "nodes": [], "pageInfo": { "hasNextPage": true } });
    }
    while is_cut(connection) {
        let part = list.part(name, connection["pageInfo"]["endCursor"].clone());
        let Some(mut repository) = line.ask(vec![part]).await?.pop().flatten() else { break };
        if repository["databaseId"] != id {
            return Err(Miss::Github(Failure::Unavailable("the name passed to another repository".into())));
        }
        append(connection, repository[list.field()].take())?;
    }
    Ok(())
}

/// Each unfinished connection below `value`: a JSON pointer to its owner, its field, and the request for its next page.
fn unfinished(value: &Value, at: &str, found: &mut Vec<((String, String), Part)>) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| unfinished(item, &format!("{at}/{index}"), found))
        }
        Value::Object(fields) => {
            for (field, inner) in fields.iter().filter(|(_, inner)| inner.is_object() || inner.is_array()) {
                let next = is_cut(inner).then(|| documents::next_page(value, field, &inner["pageInfo"]["endCursor"]));
                found.extend(next.flatten().map(|part| ((at.to_owned(), field.clone()), part)));
                // Nothing else holds a connection.
                if matches!(field.as_str(), "mergeCommit" | "statusCheckRollup" | "reviewThreads")
                    || at.ends_with("/reviewThreads")
                {
                    unfinished(inner, &format!("{at}/{field}"), found);
                }
            }
        }
        _ => {}
    }
}

/// `nodes` is a list of issues and pull requests. All their next pages are asked for together.
pub async fn finish_nested(line: &Line, nodes: &mut Value, unreadable: &mut Option<Failure>) -> Result<(), Miss> {
    let mut cut = HashSet::new();
    for _ in 1..MOST_PAGES {
        let mut found = vec![];
        unfinished(nodes, "", &mut found);
        let (places, parts): (Vec<_>, Vec<_>) = found.into_iter().filter(|(place, _)| !cut.contains(place)).unzip();
        if parts.is_empty() {
            break;
        }
        for ((owner, field), page) in places.into_iter().zip(line.ask_each(parts, unreadable).await?) {
            match page {
                Some(mut page) => {
                    append(&mut nodes.pointer_mut(&owner).expect("found above")[&field], page[&field].take())?
                }
                None => drop(cut.insert((owner, field))),
            }
        }
    }
    Ok(())
}
