//! Tasks by shelf. Counts are read and not counted, and every order has an index; only a search looks at each row.

use patchwright_core::task::Task;
use patchwright_protocol::browse::{TaskCount, TaskQuery, TaskSort};
use rusqlite::params_from_iter;
use serde_json::{Value, json};

use super::read::{LARGEST_PAGE, Reader};
use super::rows::{decode, seq, signed};
use crate::failure::Result;

/// Far more than anyone types, and far fewer than SQLite takes in one expression.
const MOST_WORDS: usize = 32;

impl Reader {
    pub fn count_tasks(&self) -> Result<Vec<TaskCount>> {
        let sql = "SELECT json_object('shelf', shelf, 'state', state, 'repository', repository, 'count', count)
                   FROM task_counts WHERE count > 0";
        self.all(sql, [], |row| decode(row, 0))
    }

    /// With the number of all that the query finds.
    pub fn browse_tasks(&self, query: &TaskQuery, offset: usize, limit: usize) -> Result<(Vec<Task>, usize)> {
        let (mut tests, mut values) = (vec!["true"], vec![]);
        let mut need = |test, value: Value| {
            tests.push(test);
            values.push(value.as_str().map_or_else(|| value.to_string(), String::from));
        };
        query.shelf.iter().for_each(|shelf| need("shelf = ?", json!(shelf)));
        query.repository.iter().for_each(|repository| need("repository = ?", json!(repository)));
        if !query.states.is_empty() {
            need("state IN (SELECT value FROM json_each(?))", json!(query.states));
        }
        let words: Vec<_> = query.search.split_whitespace().take(MOST_WORDS).collect();
        words.iter().for_each(|word| need("id || ' ' || title || ' ' || repository GLOB ?", json!(pattern(word))));

        let (tests, way) = (tests.join(" AND "), if query.descends { "DESC" } else { "ASC" });
        let column = match query.sort {
            TaskSort::Created => "first_seq",
            TaskSort::Updated => "updated",
            TaskSort::Title => "title",
            TaskSort::State => "state",
            TaskSort::Repository => "repository",
        };
        let count =
            if words.is_empty() { "coalesce(sum(count), 0) FROM task_counts" } else { "count(*) FROM task_list" };
        let total =
            self.all(&format!("SELECT {count} WHERE {tests}"), params_from_iter(&values), |row| seq(row, 0))?[0];
        let (limit, offset) = (limit.min(LARGEST_PAGE), signed(offset as u64));
        let page = format!(
            "SELECT first_seq FROM task_list WHERE {tests} ORDER BY {column} {way}, first_seq {way} LIMIT {limit} OFFSET {offset}"
        );
        let mut tasks = vec![];
        for first in self.all(&page, params_from_iter(&values), |row| row.get::<_, i64>(0))? {
            tasks
                .extend(self.all("SELECT body FROM tasks WHERE first_seq = ?", [first], |row| decode::<Task>(row, 0))?);
        }
        Ok((tasks, total as usize))
    }
}

/// Finds a word anywhere, in either case. SQLite's own `LIKE` knows the cases of ASCII only.
fn pattern(word: &str) -> String {
    let either = |c: char| match (Vec::from_iter(c.to_lowercase()), Vec::from_iter(c.to_uppercase())) {
        (lower, upper) if lower != upper && lower.len() + upper.len() == 2 => format!("[{}{}]", lower[0], upper[0]),
        _ if matches!(c, '*' | '?' | '[') => format!("[{c}]"),
        _ => c.into(),
    };
    format!("*{}*", word.chars().take(200).map(either).collect::<String>())
}

#[cfg(test)]
mod tests {
    use patchwright_core::Digest;
    use patchwright_core::task::{Command, HoldKind, Order, Request, State};
    use patchwright_protocol::browse::Shelf;
    use rusqlite::Connection;

    use super::super::{Store, Text, audit, schema};
    use super::*;

    async fn fill(store: &Store) {
        let tasks = [
            ("Übersetzen", "/a", None),
            ("fix *glob*", "/a", Some(Order::Pause)),
            ("Gone", "/b", Some(Order::Cancel)),
            ("alpha", "/b", None),
        ];
        for (title, repository, order) in tasks {
            let goal = Text::new(title);
            let request = Request {
                folder: String::new(),
                working_tree: None,
                repository: repository.into(),
                base_branch: "main".parse().unwrap(),
                title: title.into(),
                goal: goal.digest(),
                agent: None,
                plan: true,
                identity: Default::default(),
                github: None,
                errand: None,
            };
            let id = store.create(request, Digest::of(""), vec![goal]).await.unwrap().task.id.clone();
            if let Some(order) = order {
                store.submit(&id, Command::Order(order), vec![]).await.unwrap();
            }
        }
    }

    #[tokio::test]
    async fn tasks_are_found_alike_in_a_new_database_and_in_one_that_was_filled_before_the_shelves() {
        let directory = tempfile::tempdir().unwrap();
        let (new, old) = (directory.path().join("new"), directory.path().join("old"));
        let store = Store::open(&new, |_| {}).unwrap();
        fill(&store).await;
        let earlier = Connection::open(&old).unwrap();
        earlier.execute_batch(&schema::MIGRATIONS[..2].concat()).unwrap();
        earlier.execute("ATTACH ? AS new", [new.to_str()]).unwrap();
        let copy = |table| format!("INSERT OR REPLACE INTO {table} SELECT * FROM new.{table};");
        earlier
            .execute_batch(&(["events", "texts", "head", "tasks"].map(copy).concat() + "PRAGMA user_version = 2"))
            .unwrap();
        let _migrated = Store::open(&old, |_| {}).unwrap();

        for path in [new, old] {
            let reader = Reader::open(&path).unwrap();
            let check = |query: TaskQuery, offset, titles: &[&str], total| {
                let (tasks, found) = reader.browse_tasks(&query, offset, 2).unwrap();
                assert_eq!(
                    (Vec::from_iter(tasks.iter().map(|task| task.request.title.as_str())), found),
                    (titles.into(), total),
                    "{query:?}"
                );
            };
            let active = || TaskQuery { shelf: Some(Shelf::Active), ..TaskQuery::default() };
            check(active(), 0, &["Übersetzen", "fix *glob*"], 3);
            check(active(), 2, &["alpha"], 3);
            check(active(), usize::MAX, &[], 3);
            check(TaskQuery { descends: true, ..active() }, 0, &["alpha", "fix *glob*"], 3);
            check(TaskQuery { sort: TaskSort::Title, ..TaskQuery::default() }, 1, &["fix *glob*", "Gone"], 4);
            check(TaskQuery { states: vec![State::Held(HoldKind::Paused)], ..active() }, 0, &["fix *glob*"], 1);
            check(TaskQuery { repository: Some("/b".into()), ..active() }, 0, &["alpha"], 1);
            check(TaskQuery { search: "üBER /a".into(), ..active() }, 0, &["Übersetzen"], 1);
            check(TaskQuery { search: "*".into(), ..active() }, 0, &["fix *glob*"], 1);
            check(TaskQuery { shelf: Some(Shelf::Completed), ..active() }, 0, &["Gone"], 1);
            let counts = reader.count_tasks().unwrap();
            assert_eq!((counts.len(), counts.iter().map(|count| count.count).sum()), (4, 4));
            assert_eq!(audit::verify(&path).unwrap().tasks, 4);
        }
    }
}
