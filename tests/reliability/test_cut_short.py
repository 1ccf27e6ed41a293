"""The narrow moments that a sample of random faults would seldom meet."""

import contextlib
import errno
import os
import sqlite3
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chimera import files
from chimera.errors import ChimeraError
from chimera.snapshots import Snapshots


class Killed(BaseException):
    pass


def no_room(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def snapshots(workspace):
    for name in "ab":
        (workspace / name).write_text("old")
    return Snapshots(workspace, workspace / ".chimera")


@contextlib.contextmanager
def killed_before_placing(name):
    """Die just before a draft replaces the file `name`, and clean nothing up."""
    replace = os.replace

    def dying(draft, target):
        if Path(target).name != name:
            return replace(draft, target)
        patch.setattr(os, "unlink", lambda *_: None)
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(os, "replace", dying)
        yield


def test_a_revert_with_no_room_says_so_and_the_next_run_finishes_it(snapshots, workspace):
    attempt = snapshots.attempt("attempt")
    with attempt.step(None):
        (workspace / "a").write_text("new")
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(ChimeraError, match="not restored yet"),
    ):
        patch.setattr("chimera_workspace._snapshots.store.Store.copy", no_room)
        snapshots.recover()
    assert snapshots.recover()[0].restored.paths == ["a"]
    assert texts(workspace) == {"a": "old", "b": "old"}


def test_half_a_merge_is_reverted_with_its_draft(snapshots, workspace):
    with snapshots.isolate() as copy:
        for name in "ab":
            (copy.path / name).write_text("new")
        with killed_before_placing("b"):
            copy.merge("merge")
    assert sorted(texts(workspace).values()) == ["new", "new", "old"]
    snapshots.recover()
    assert texts(workspace) == {"a": "old", "b": "old"}


def test_the_draft_of_a_killed_write_is_removed(snapshots, workspace):
    attempt = snapshots.attempt("attempt")
    with killed_before_placing("a"), attempt.step([Path("a")]):
        files.write_atomic(workspace / "a", "new")
    assert len(texts(workspace)) == 3
    snapshots.recover()
    assert texts(workspace) == {"a": "old", "b": "old"}


def test_sqlite_with_no_room_names_the_cause_and_the_file(workspace):
    path = workspace / "store.db"
    with contextlib.closing(files.open_database(path, "CREATE TABLE t (x)")) as database:
        database.execute("PRAGMA max_page_count=2")
        with pytest.raises(OSError, match=r"No space left.*store\.db"), files.naming(path):
            database.execute("INSERT INTO t VALUES (zeroblob(100000))")
        with pytest.raises(sqlite3.OperationalError), files.naming(path):
            database.execute("SELECT nothing")


def test_a_migration_with_no_room_fails_instead_of_skipping(chimera, workspace, monkeypatch):
    (workspace / "hermes").mkdir()
    (workspace / "hermes/config.yaml").write_text("model: {default: a, provider: deepseek}\n")
    assert chimera("memory", "add", "The home exists").exit_code == 0
    monkeypatch.setattr(os, "fsync", no_room)
    result = chimera("migrate", "hermes", "hermes", "--apply")
    assert result.exit_code == 1 and ".env. Free some space" in result.stderr


@given(st.lists(st.sampled_from([0, 1, 65_520, 65_536, 200_000]), max_size=5), st.booleans())
def test_records_read_the_same_from_either_end_around_a_torn_line(sizes, torn):
    records = [{"n": n, "text": "x" * size} for n, size in enumerate(sizes)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        for record in records:
            files.append_record(path, record)
            with path.open("a") as file:
                file.write('{"n": ' * torn)
        assert list(files.read_records(path)) == records
        assert list(files.read_records(path, newest_first=True)) == records[::-1]
