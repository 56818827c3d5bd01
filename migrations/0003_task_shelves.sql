-- What lists of tasks sort, filter and count by. SQLite keeps both tables in step with `tasks`, like indexes.
CREATE VIEW task_facts AS
SELECT first_seq, id,
    CASE
        WHEN body ->> '$.stage' = 'completed' OR body ->> '$.hold.kind' = 'cancelled' THEN 'completed'
        WHEN EXISTS (SELECT 1 FROM json_each(body, '$.approvals') WHERE value ->> '$.status.status' = 'pending') THEN 'approval'
        WHEN body ->> '$.hold' IS NULL AND body ->> '$.stage' IN ('monitoring', 'merging') THEN 'monitoring'
        ELSE 'active'
    END AS shelf,
    coalesce(body ->> '$.hold.kind', body ->> '$.stage') AS state,
    coalesce(body ->> '$.request.github.remote.name', body ->> '$.request.repository') AS repository,
    body ->> '$.request.title' AS title,
    unixepoch(body ->> '$.updatedAt', 'subsec') AS updated
FROM tasks;

CREATE TABLE task_list (
    first_seq  INTEGER PRIMARY KEY,
    id         TEXT NOT NULL,
    shelf      TEXT NOT NULL,
    state      TEXT NOT NULL,
    repository TEXT NOT NULL,
    title      TEXT NOT NULL COLLATE NOCASE,
    updated    REAL NOT NULL
) STRICT;
CREATE INDEX task_list_by_created    ON task_list (shelf);
CREATE INDEX task_list_by_updated    ON task_list (shelf, updated);
CREATE INDEX task_list_by_title      ON task_list (shelf, title);
CREATE INDEX task_list_by_state      ON task_list (shelf, state);
CREATE INDEX task_list_by_repository ON task_list (shelf, repository);

CREATE TABLE task_counts (
    shelf      TEXT NOT NULL,
    state      TEXT NOT NULL,
    repository TEXT NOT NULL,
    count      INTEGER NOT NULL,
    PRIMARY KEY (shelf, state, repository)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER listed_tasks_are_counted AFTER INSERT ON task_list BEGIN
    INSERT INTO task_counts VALUES (new.shelf, new.state, new.repository, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER unlisted_tasks_are_not_counted AFTER DELETE ON task_list BEGIN
    UPDATE task_counts SET count = count - 1 WHERE (shelf, state, repository) = (old.shelf, old.state, old.repository);
END;

CREATE TRIGGER new_tasks_are_listed AFTER INSERT ON tasks BEGIN
    INSERT INTO task_list SELECT * FROM task_facts WHERE first_seq = new.first_seq;
END;
CREATE TRIGGER changed_tasks_are_listed_again AFTER UPDATE OF body ON tasks BEGIN
    DELETE FROM task_list WHERE first_seq = old.first_seq;
    INSERT INTO task_list SELECT * FROM task_facts WHERE first_seq = new.first_seq;
END;

INSERT INTO task_list SELECT * FROM task_facts;
