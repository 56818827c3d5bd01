-- The last whole reading of each repository on GitHub. `cursors` are the ETags and times from which the next goes on.
CREATE TABLE snapshots (
    host       TEXT NOT NULL,
    repository INTEGER NOT NULL,
    body       TEXT NOT NULL,
    cursors    TEXT NOT NULL,
    PRIMARY KEY (host, repository)
) STRICT;

-- Its issues and pull requests, as far as ranking needs them.
CREATE TABLE items (
    id         INTEGER PRIMARY KEY,
    host       TEXT NOT NULL,
    repository INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    body       TEXT NOT NULL,
    UNIQUE (host, repository, number)
) STRICT;

-- Their descriptions, comments, reviews, threads and checks, and the search index over those. Both go by `items.id`.
CREATE TABLE item_details (
    id   INTEGER PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
CREATE VIRTUAL TABLE item_words USING fts5 (words, content = '', contentless_delete = 1);

CREATE TRIGGER items_take_their_texts_along AFTER DELETE ON items
BEGIN
    DELETE FROM item_details WHERE id = old.id;
    DELETE FROM item_words WHERE rowid = old.id;
END;

-- The operator's pins and snoozes. They outlast the snapshots.
CREATE TABLE marks (
    host       TEXT NOT NULL,
    repository INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (host, repository, number)
) STRICT;

-- What one sync leaves for the next: the quota spent, the discovered repositories and the last delivery read.
CREATE TABLE sync_memory (
    one  INTEGER PRIMARY KEY CHECK (one = 1),
    body TEXT NOT NULL
) STRICT;

-- Webhook deliveries, without their content.
CREATE TABLE deliveries (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    guid       TEXT NOT NULL UNIQUE,
    digest     TEXT NOT NULL,
    event      TEXT NOT NULL,
    host       TEXT NOT NULL,
    repository INTEGER NOT NULL,
    number     INTEGER,
    at         INTEGER NOT NULL
) STRICT;

-- Each label, assignment and comment that a trigger has dealt with. A row that made a task is written with that task.
CREATE TABLE calls (
    host      TEXT NOT NULL,
    id        TEXT NOT NULL,
    trigger   TEXT NOT NULL,
    made_task INTEGER NOT NULL,
    at        INTEGER NOT NULL,
    PRIMARY KEY (host, id)
) STRICT;
CREATE INDEX calls_that_made_tasks ON calls (trigger, at) WHERE made_task;
