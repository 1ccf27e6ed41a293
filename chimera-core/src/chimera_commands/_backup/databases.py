"""Copying and editing SQLite files that other processes may have open."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from chimera.errors import ChimeraError

_PATIENCE_SECONDS = 30


def is_database(path: Path) -> bool:
    # By name, and never by opening it: closing a file drops this process's SQLite locks on it.
    return path.suffix == ".db"


def connect(path: Path, timeout: float = _PATIENCE_SECONDS) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=timeout, isolation_level=None))


@contextmanager
def writers_paused(paths: Iterable[Path]) -> Iterator[None]:
    """Hold every database's write lock at once, so that they can be read as of one moment."""
    deadline, paths = time.monotonic() + _PATIENCE_SECONDS, list(paths)
    while True:
        with ExitStack() as held:
            try:
                for path in paths:
                    held.enter_context(connect(path, timeout=0.2)).execute("BEGIN IMMEDIATE")
            except sqlite3.DatabaseError as error:
                # All are let go, since the writer of this one may be waiting for another.
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise ChimeraError(f"{path} cannot be copied: {error}.") from None
            else:
                yield
                return
        time.sleep(0.05)


@contextmanager
def as_it_is_now(path: Path) -> Iterator[sqlite3.Connection]:
    """Give a connection that goes on seeing this moment, whatever others write."""
    with connect(path) as database:
        database.execute("BEGIN")
        database.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield database


def copy(source: sqlite3.Connection, target: Path) -> None:
    with connect(target) as other:
        source.backup(other)


def columns(database: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each ordinary table's columns as (table, column), quoted for use in SQL."""
    tables = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
    virtual = tuple(name for name, sql in tables if sql.upper().startswith("CREATE VIRTUAL"))
    found = []
    for table, _ in tables:
        if not table.startswith(("sqlite_", *virtual)):  # A search index has tables of its own.
            names = database.execute("SELECT name FROM pragma_table_info(?)", [table])
            found += [(_quoted(table), _quoted(name)) for (name,) in names]
    return found


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
