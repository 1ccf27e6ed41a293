"""The same statements on SQLite and PostgreSQL."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from chimera.database import Schema, Sqlite
from chimera.errors import ChimeraError, UsageError
from postgres_cluster import PostgresCluster
from shell_processes import wait_until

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


@pytest.mark.postgres
def test_a_transaction_that_the_server_ended_for_a_pause_is_repeated(cluster):
    from chimera.postgres import Postgres

    url, sessions = cluster.database(), []
    db = Postgres(replace(FIRST, repeatable=True), url)

    def work():
        sessions.append(db.rows("SELECT pg_backend_pid()")[0][0])
        if len(sessions) == 1:
            db.query("SET idle_in_transaction_session_timeout = 200")
            sql = "SELECT 1 FROM pg_stat_activity WHERE pid = ?"
            wait_until(lambda: not other.rows(sql, sessions[0]))
        db.add("notes", text="a")

    with closing(db), closing(Postgres(FIRST, url)) as other:
        db.atomically(work)
        assert (len(sessions), other.rows("SELECT text FROM notes")) == (2, [("a",)])


@pytest.mark.postgres
@pytest.mark.timeout(120)
def test_the_address_says_how_long_to_wait_for_a_connection(monkeypatch):
    from chimera import postgres

    monkeypatch.setitem(postgres._OPTIONS, "connect_timeout", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/notes?connect_timeout=2"
        with pytest.raises(ChimeraError, match=r"Cannot reach .* timeout expired"):
            postgres.Postgres(FIRST, url).now()
