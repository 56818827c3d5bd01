-- The log. `hash` is the SHA-256 of the previous hash, `seq`, `task`, `at` and `body`, joined by newlines.
-- `task` is empty for an event about the engine itself.
CREATE TABLE events (
    seq  INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    at   INTEGER NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_task ON events (task, seq);

CREATE TRIGGER events_are_never_changed BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER events_are_never_removed BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

-- Requests, plans, transcripts and output, by their SHA-256. Replay reads none of them.
CREATE TABLE texts (
    digest TEXT PRIMARY KEY,
    text   TEXT NOT NULL
) STRICT;

-- The rest are projections of the log. `first_seq` is the event that made the row.
CREATE TABLE head (
    one    INTEGER PRIMARY KEY CHECK (one = 1),
    seq    INTEGER NOT NULL,
    hash   TEXT NOT NULL,
    halted INTEGER NOT NULL
) STRICT;
INSERT INTO head VALUES (1, 0, '', 0);

CREATE TABLE tasks (
    first_seq INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    has_work  INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_with_work ON tasks (first_seq) WHERE has_work;

CREATE TABLE approvals (
    first_seq INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    pending   INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_pending ON approvals (first_seq) WHERE pending;

-- Finds the unfinished tasks of a repository on GitHub.
CREATE INDEX tasks_by_remote ON tasks (body ->> '$.request.github.remote.id') WHERE body ->> '$.ending' IS NULL;
