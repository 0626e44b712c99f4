-- Format 2. docs/undo-store.md describes it. Times are microseconds since the Unix epoch, and paths are bytes.

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE,
    command TEXT NOT NULL,
    workspace BLOB,
    cwd BLOB NOT NULL,
    place BLOB NOT NULL,
    started INTEGER NOT NULL,
    active INTEGER NOT NULL,
    last_number INTEGER NOT NULL DEFAULT 0,
    step_count INTEGER NOT NULL DEFAULT 0,
    counts TEXT NOT NULL DEFAULT '{}',
    bytes INTEGER NOT NULL DEFAULT 0,
    warning TEXT
);
CREATE INDEX sessions_by_place ON sessions (place);
CREATE INDEX sessions_by_start ON sessions (started);
CREATE INDEX sessions_by_activity ON sessions (active);

-- Each path that `counts` has counted.
CREATE TABLE counted (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    kind_and_path INTEGER NOT NULL,
    PRIMARY KEY (session, kind_and_path)
) WITHOUT ROWID;

CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    began INTEGER NOT NULL,
    time INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    place BLOB NOT NULL,
    number INTEGER,
    kind TEXT NOT NULL,
    command TEXT NOT NULL,
    by_session INTEGER NOT NULL,
    gaps TEXT NOT NULL DEFAULT '[]',
    delay TEXT,
    is_shown INTEGER NOT NULL DEFAULT 0,
    is_passed INTEGER NOT NULL DEFAULT 0,
    is_promised INTEGER NOT NULL DEFAULT 0,
    UNIQUE (session, began)
);
CREATE INDEX steps_by_place ON steps (place, time);
CREATE INDEX steps_by_session ON steps (session, time);
CREATE INDEX steps_by_number ON steps (session, number);

CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    time INTEGER NOT NULL,
    path BLOB NOT NULL,
    destination BLOB,
    class TEXT NOT NULL,
    unit TEXT,
    edit TEXT NOT NULL,
    undone_by_step INTEGER,
    undone_by_change INTEGER
);
CREATE INDEX changes_by_step ON changes (step);
CREATE INDEX changes_by_time ON changes (time);
CREATE INDEX changes_by_path ON changes (path);
CREATE INDEX moves ON changes (time) WHERE destination IS NOT NULL;
CREATE INDEX changes_by_undoing_step ON changes (undone_by_step) WHERE undone_by_step IS NOT NULL;
CREATE INDEX changes_by_undoing_change ON changes (undone_by_change) WHERE undone_by_change IS NOT NULL;

CREATE TABLE contents (
    id INTEGER PRIMARY KEY,
    sum BLOB NOT NULL UNIQUE,
    size INTEGER NOT NULL DEFAULT 0,
    -- Why the store does not have the bytes.
    lost TEXT,
    -- For a file that is kept whole, the `mtime` that it must still have.
    whole_mtime INTEGER,
    room INTEGER NOT NULL DEFAULT 0,
    session INTEGER,
    -- Eviction takes the lowest first.
    rank INTEGER NOT NULL DEFAULT 0,
    used INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX whole_contents ON contents (room) WHERE whole_mtime IS NOT NULL;

CREATE TABLE chunks (id INTEGER PRIMARY KEY, sum BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);

CREATE TABLE pieces (
    content INTEGER NOT NULL,
    position INTEGER NOT NULL,
    chunk INTEGER NOT NULL,
    PRIMARY KEY (content, position)
) WITHOUT ROWID;
CREATE INDEX pieces_by_chunk ON pieces (chunk);

CREATE TABLE uses (
    change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
    content INTEGER NOT NULL,
    is_needed_by_undo INTEGER NOT NULL,
    PRIMARY KEY (change, content)
) WITHOUT ROWID;
CREATE INDEX uses_by_content ON uses (content);

-- Large files that need not be read again while they are as they were.
CREATE TABLE known_files (
    path BLOB PRIMARY KEY,
    fingerprint BLOB NOT NULL,
    content INTEGER NOT NULL REFERENCES contents ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX known_files_by_fingerprint ON known_files (fingerprint);
CREATE INDEX known_files_by_content ON known_files (content);

-- How far each journal has been taken in, and the fold as it stood there.
CREATE TABLE journals (name TEXT PRIMARY KEY, position TEXT NOT NULL, fold TEXT NOT NULL);

-- Content that a journal's open spans need, or that its session may need again.
CREATE TABLE claims (
    journal TEXT NOT NULL,
    content INTEGER NOT NULL,
    is_needed INTEGER NOT NULL,
    PRIMARY KEY (journal, content)
) WITHOUT ROWID;
CREATE INDEX claims_by_content ON claims (content);

CREATE TABLE checkpoints (
    place BLOB NOT NULL,
    name TEXT NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (place, name)
) WITHOUT ROWID;
