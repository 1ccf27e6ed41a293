"""The stored format. Its version is the number of scripts, so a released one is never changed.

Each script is SQL that SQLite and PostgreSQL both take, but for `SERIAL_KEY`.
"""

_FIRST = """
CREATE TABLE chimera_runs (
    number SERIAL_KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    title TEXT NOT NULL,
    workspace TEXT NOT NULL,
    spec TEXT NOT NULL,
    state TEXT NOT NULL,
    leg INTEGER NOT NULL DEFAULT 0,
    claims INTEGER NOT NULL DEFAULT 0,
    process TEXT NOT NULL DEFAULT '',
    token TEXT NOT NULL DEFAULT '',
    output TEXT NOT NULL DEFAULT '',
    reason TEXT NOT NULL DEFAULT '',
    usd DOUBLE PRECISION NOT NULL DEFAULT 0,
    created DOUBLE PRECISION NOT NULL,
    updated DOUBLE PRECISION NOT NULL
);
CREATE INDEX chimera_runs_state ON chimera_runs (state);
CREATE INDEX chimera_runs_subject ON chimera_runs (kind, subject, number);
CREATE TABLE chimera_steps (
    number SERIAL_KEY,
    run TEXT NOT NULL,
    name TEXT NOT NULL,
    memo TEXT NOT NULL,
    UNIQUE (run, name)
);
CREATE TABLE chimera_approvals (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL,
    step TEXT NOT NULL,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    answer TEXT NOT NULL DEFAULT '',
    created DOUBLE PRECISION NOT NULL
);
CREATE INDEX chimera_approvals_run ON chimera_approvals (run);
CREATE TABLE chimera_processes (
    id TEXT PRIMARY KEY,
    serving INTEGER NOT NULL,
    host TEXT NOT NULL,
    pid INTEGER NOT NULL,
    expires DOUBLE PRECISION NOT NULL
);
CREATE TABLE chimera_cron (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    schedule TEXT NOT NULL,
    webhook INTEGER NOT NULL,
    timezone TEXT NOT NULL,
    action TEXT NOT NULL,
    workspace TEXT NOT NULL,
    verify TEXT NOT NULL,
    model TEXT NOT NULL,
    max_usd DOUBLE PRECISION,
    deliver TEXT NOT NULL,
    secret TEXT NOT NULL,
    enabled INTEGER NOT NULL,
    due DOUBLE PRECISION
);
CREATE TABLE chimera_cards (
    id SERIAL_KEY,
    title TEXT NOT NULL,
    action TEXT NOT NULL,
    lane TEXT NOT NULL,
    verify TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL DEFAULT '',
    output TEXT NOT NULL DEFAULT '',
    project TEXT NOT NULL DEFAULT '',
    run TEXT NOT NULL DEFAULT ''
);
CREATE INDEX chimera_cards_run ON chimera_cards (run);
CREATE TABLE chimera_receipts (
    number SERIAL_KEY,
    id TEXT NOT NULL UNIQUE,
    day TEXT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    receipt TEXT NOT NULL
);
CREATE INDEX chimera_receipts_day ON chimera_receipts (day, usd);
CREATE TABLE chimera_holds (
    id TEXT PRIMARY KEY,
    day TEXT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    least_usd DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION NOT NULL
);
CREATE TABLE chimera_threads (
    number SERIAL_KEY,
    id TEXT NOT NULL UNIQUE,
    thread TEXT NOT NULL,
    record TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL
);
CREATE INDEX chimera_threads_thread ON chimera_threads (thread, number)
"""

_ASKED = "ALTER TABLE chimera_cron ADD COLUMN asked TEXT NOT NULL DEFAULT ''"

SCRIPTS = (_FIRST, _ASKED)
