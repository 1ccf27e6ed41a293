"""The same statements on SQLite and PostgreSQL."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from chimera.database import Schema, Sqlite
from chimera.errors import ChimeraError, UsageError
from postgres_cluster import PostgresCluster

FIRST = Schema("notes.db", ["CREATE TABLE notes (id SERIAL_KEY, text TEXT UNIQUE)"])
SECOND = replace(FIRST, scripts=[*FIRST.scripts, "ALTER TABLE notes ADD lease DOUBLE PRECISION"])


@pytest.fixture(scope="module")
def cluster():
    with PostgresCluster() as running:
        yield running


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def connect(request, tmp_path):
    if request.param == "sqlite":
        return lambda schema: closing(Sqlite(schema, tmp_path / schema.file))
    from chimera.postgres import Postgres

    url = request.getfixturevalue("cluster").database()
    return lambda schema: closing(Postgres(schema, url))


def test_new_scripts_run_once_and_a_later_format_is_refused(connect):
    with connect(FIRST) as db:
        assert db.add("notes", text="a\0") == 1
        assert db.insert("notes", text="a\0") is None
    for _ in range(2):
        with connect(SECOND) as db:
            assert db.query("SELECT * FROM notes") == [{"id": 1, "text": "a\ufffd", "lease": None}]
    with connect(FIRST) as db, pytest.raises(UsageError, match="format version 2"):
        db.now()


def test_a_lease_lapses_by_the_databases_clock(connect):
    with connect(SECOND) as db:
        for text, seconds in (("held", 600.0), ("lapsed", -1.0)):
            db.rows("INSERT INTO notes (text, lease) VALUES (?, clock() + ?)", text, seconds)
        assert db.rows("SELECT text FROM notes WHERE lease < clock()") == [("lapsed",)]


def test_transactions_take_turns_and_a_failed_one_leaves_nothing(connect):
    def count_up():
        db.add("notes", text=str(len(db.rows("SELECT 1 FROM notes"))))

    def fail():
        db.add("notes", text="lost")
        db.rows("SELECT * FROM nowhere")

    with connect(FIRST) as db, ThreadPoolExecutor(12) as threads:
        list(threads.map(db.atomically, [count_up] * 24))
        with pytest.raises(ChimeraError, match="nowhere"):
            db.atomically(fail)
        assert db.rows("SELECT text FROM notes ORDER BY id") == [(str(n),) for n in range(24)]


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "notes.db").write_text("not a database" * 100)
    with pytest.raises(ChimeraError, match=r"notes\.db.*Restore it"):
        Sqlite(FIRST, tmp_path / "notes.db").now()


@pytest.mark.postgres
def test_only_repeatable_work_waits_for_the_server(cluster):
    from chimera.postgres import Postgres

    url = cluster.database()
    patient = Postgres(replace(FIRST, repeatable=True), url)
    with closing(Postgres(FIRST, url)) as once, closing(patient):
        once.add("notes", text="a")
        patient.now()
        cluster.stop()
        with pytest.raises(ChimeraError, match="Cannot reach"):
            once.add("notes", text="b")
        starting = threading.Timer(1, cluster.start)
        starting.start()
        assert patient.rows("SELECT text FROM notes") == [("a",)]
        starting.join()
        assert once.add("notes", text="c")
