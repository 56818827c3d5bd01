use std::sync::atomic::{AtomicUsize, Ordering};

use patchwright_core::task::Order;
use patchwright_core::transcript::{Role, Usage};
use rusqlite::Connection;

use super::*;

struct Fixture {
    directory: tempfile::TempDir,
    store: Arc<Store>,
}

impl Fixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let store = Arc::new(Store::open(&directory.path().join("db"), |_| {}).unwrap());
        Self { directory, store }
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("db")
    }

    async fn filled() -> (Self, TaskId) {
        let fixture = Self::new();
        let id = create(&fixture.store).await;
        fixture.store.set_halted(true).await.unwrap();
        fixture.store.submit(&id, Command::Order(Order::Pause), vec![]).await.unwrap();
        let entry = Text::new("hello");
        let transcribe =
            Command::Transcribe { role: Role::Planner, entries: vec![entry.digest()], usage: Usage::default() };
        fixture.store.submit(&id, transcribe, vec![entry]).await.unwrap();
        (fixture, id)
    }
}

async fn create(store: &Store) -> TaskId {
    let (goal, base_branch) = (Text::new("goal"), "main".parse().unwrap());
    let request = Request {
        folder: String::new(),
        working_tree: None,
        repository: "/r".into(),
        base_branch,
        title: "t".into(),
        goal: goal.digest(),
        agent: None,
        plan: true,
        identity: Default::default(),
        github: None,
        errand: None,
    };
    store.create(request, Digest::of(""), vec![goal]).await.unwrap().task.id.clone()
}

#[tokio::test]
async fn the_log_cannot_be_edited_through_sql() {
    let (fixture, _) = Fixture::filled().await;
    let connection = Connection::open(fixture.path()).unwrap();

    for sql in ["UPDATE events SET at = 0", "DELETE FROM events"] {
        assert!(connection.execute(sql, []).unwrap_err().to_string().contains("append-only"));
    }
    assert_eq!(audit::verify(&fixture.path()).unwrap().events, 5);
}

#[tokio::test]
async fn the_audit_names_each_kind_of_tampering() {
    for (sql, found) in [
        ("UPDATE events SET body = replace(body, 'paused', 'failed')", "event 4 does not match its hash"),
        ("UPDATE events SET at = 0 WHERE seq = 2", "event 2 does not match its hash"),
        ("DELETE FROM events WHERE seq = 3", "event 3 is missing"),
        ("DELETE FROM events WHERE seq = 5", "the log ends at event 4"),
        ("UPDATE head SET halted = 0", "not its recorded head"),
        ("UPDATE tasks SET body = replace(body, 'assessing', 'merging')", "differs from its events"),
        ("UPDATE tasks SET has_work = 1", "differs from its events"),
        ("DELETE FROM tasks", "differs from its events"),
        ("INSERT INTO approvals VALUES (9, 'k3m9qz-1', 1, '{}')", "1 approvals are stored, but the log has 0"),
        ("UPDATE texts SET text = 'other'", "was altered"),
    ] {
        let (fixture, _) = Fixture::filled().await;
        let unguard = "DROP TRIGGER events_are_never_changed; DROP TRIGGER events_are_never_removed";
        Connection::open(fixture.path()).unwrap().execute_batch(&format!("{unguard}; {sql}")).unwrap();

        let problem = audit::verify(&fixture.path()).unwrap_err();
        assert!(problem.message.contains(found), "{sql}: {problem}");
    }
}

#[tokio::test]
async fn replay_needs_no_text() {
    let (fixture, _) = Fixture::filled().await;
    Connection::open(fixture.path()).unwrap().execute("DELETE FROM texts", []).unwrap();

    assert_eq!(audit::verify(&fixture.path()).unwrap().texts, 0);
}

#[tokio::test]
async fn commands_that_queue_up_share_a_commit_and_a_refusal_spoils_none() {
    let directory = tempfile::tempdir().unwrap();
    let (path, (release, gate)) = (directory.path().join("db"), mpsc::channel::<()>());
    let changes = Arc::new(AtomicUsize::new(0));
    let (seen, reader) = (changes.clone(), path.clone());
    let durable = Arc::new(Mutex::new(std::collections::BTreeSet::new()));
    let heads = durable.clone();
    let store = Store::open(&path, move |_| {
        heads.lock().unwrap().insert(Reader::open(&reader).unwrap().sequence().unwrap());
        if seen.fetch_add(1, Ordering::SeqCst) == 1 {
            gate.recv().unwrap();
        }
    })
    .unwrap();
    let id = create(&store).await;

    let spend =
        || Command::Transcribe { role: Role::Planner, entries: vec![], usage: Usage { input: 1, ..Usage::default() } };
    let commands = (0..100).map(|n| store.submit(&id, if n == 50 { Command::Collect } else { spend() }, vec![]));
    let all_queued = async { release.send(()).unwrap() };
    let (answers, ()) = tokio::join!(biased; futures_util::future::join_all(commands), async {
        tokio::task::yield_now().await;
        all_queued.await;
    });

    assert_eq!(answers.iter().filter(|answer| answer.is_err()).count(), 1);
    assert_eq!(store.read(move |reader| reader.task(id.as_str())).await.unwrap().usage.input, 99);
    assert!(durable.lock().unwrap().len() <= 4, "99 commands took the commits {durable:?}");
    assert_eq!(audit::verify(&path).unwrap().events, 101);
}

#[tokio::test]
async fn lists_come_in_pages_and_ids_may_be_shortened() {
    let fixture = Fixture::new();
    let mut made = vec![];
    for _ in 0..30 {
        made.push(create(&fixture.store).await);
    }
    let reader = Reader::open(&fixture.path()).unwrap();

    let first = reader.tasks(None, 20).unwrap();
    let second = reader.tasks(first.next, 20).unwrap();
    assert!(first.items.iter().chain(&second.items).map(|task| &task.id).eq(made.iter().rev()));
    assert_eq!(second.next, None);

    // Ids start with one of 22 letters, so some two of the 30 start alike.
    let shared = made
        .iter()
        .map(|id| &id.as_str()[..1])
        .find(|c| made.iter().filter(|id| id.as_str().starts_with(c)).count() > 1);
    assert!(reader.task(shared.unwrap()).unwrap_err().message.contains("more than one task"));
    assert_eq!(reader.task(&made[0].as_str()[..5].to_uppercase()).unwrap().id, made[0]);
    assert!(reader.task("").is_err() && reader.task("%").is_err());
}

#[tokio::test]
async fn a_filled_database_opens_again_whole() {
    let (fixture, id) = Fixture::filled().await;
    let before = audit::verify(&fixture.path()).unwrap().head;

    let store = Store::open(&fixture.path(), |_| {}).unwrap();

    assert_eq!(
        store.read(move |reader| reader.records(Some(&id), 0)).await.unwrap().items[3].text.as_deref(),
        Some("hello")
    );
    assert_eq!(audit::verify(&fixture.path()).unwrap().head, before);
}

#[test]
fn json_stays_whole_when_it_is_redacted() {
    let text = Text::json(&serde_json::json!({ "steps": ["set TOKEN=abcdef123\nthen \"run\""] }));
    assert_eq!(text.content(), r#"{"steps":["set TOKEN=[redacted]\nthen \"run\""]}"#);
}

#[tokio::test]
async fn a_filled_database_of_the_first_format_opens_whole() {
    let (filled, id) = Fixture::filled().await;
    let (new, old) = (filled.path(), filled.directory.path().join("old"));
    let first = Connection::open(&old).unwrap();
    first.execute_batch(schema::MIGRATIONS[0]).unwrap();
    first.execute("ATTACH ? AS new", [new.to_str()]).unwrap();
    let copy = |table| format!("INSERT OR REPLACE INTO {table} SELECT * FROM new.{table};");
    first
        .execute_batch(
            &(["events", "texts", "head", "tasks", "approvals"].map(copy).concat() + "PRAGMA user_version = 1"),
        )
        .unwrap();
    drop(first);

    let (migrated, id) = (Store::open(&old, |_| {}).unwrap(), id.to_string());
    let read = move |reader: &Reader| Ok((reader.task(&id)?, reader.is_halted()?, reader.has_snapshots()?));

    assert_eq!(migrated.read(read.clone()).await.unwrap(), filled.store.read(read).await.unwrap());
    assert_eq!(audit::verify(&old).unwrap().head, audit::verify(&new).unwrap().head);
}
