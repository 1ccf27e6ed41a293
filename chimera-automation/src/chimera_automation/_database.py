"""Chimera's own records, in SQLite or PostgreSQL. Reading or adding one never launches DBOS."""

from __future__ import annotations

import functools
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from chimera import files
from chimera_automation import _options, _tables

if TYPE_CHECKING:
    import sqlite3

    from chimera.runtime import Runtime

_P = ParamSpec("_P")
_T = TypeVar("_T")

_FILE = "automation.db"

Row = dict[str, Any]


class Database(ABC):
    """Blocking and thread-safe. It connects on first use.

    A lost connection repeats the statement or transaction, even one that had just committed, so
    every write must be safe to repeat.
    """

    url: str | None = None
    """Set for PostgreSQL, which other machines share."""
    patience = 60.0
    """Seconds to wait for a server that has gone away."""

    def query(self, sql: str, *values: object) -> list[Row]:
        """Run one statement, with `?` for each value."""
        return self._query(sql, [_storable(value) for value in values])

    def insert(self, table: str, **values: object) -> Row | None:
        """Add a row and return it, or return None if its key is taken."""
        marks = ", ".join("?" * len(values))
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
        rows = self.query(f"{sql} ON CONFLICT DO NOTHING RETURNING *", *values.values())
        return rows[0] if rows else None

    def now(self) -> float:
        """Return the time on the one clock that all processes share."""
        return time.time()

    @abstractmethod
    def atomically(self, work: Callable[[], _T], lock: str = "jobs") -> _T:
        """Run `work` as one transaction, alone among those that name `lock`."""

    @abstractmethod
    def _query(self, sql: str, values: list[object]) -> list[Row]: ...

    @abstractmethod
    async def close(self) -> None: ...


def of(runtime: Runtime) -> Database:
    """Return the database that all views of a runtime share."""

    def create() -> Database:
        if url := runtime.settings[_options.DATABASE_URL]:
            from chimera_automation._postgres import Postgres

            return Postgres(url)
        return _Sqlite(runtime.home / _FILE)

    return runtime.shared("automation.database", create, lambda database: database.close())


def exists(runtime: Runtime) -> bool:
    """Say whether there can be any records, without creating the home."""
    settings = runtime.settings
    return bool(settings[_options.DATABASE_URL]) or (settings.home / _FILE).exists()


def transaction(
    function: Callable[Concatenate[Database, _P], _T],
) -> Callable[Concatenate[Database, _P], _T]:
    """Make a function whose first argument is the database run as one transaction."""

    @functools.wraps(function)
    def run(db: Database, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return db.atomically(lambda: function(db, *args, **kwargs))

    return run


class _Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._open: sqlite3.Connection | None = None

    def atomically(self, work: Callable[[], _T], lock: str = "jobs") -> _T:
        with self._lock:
            connection = self._connect()
            if connection.in_transaction:
                return work()
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                return work()

    def _query(self, sql: str, values: list[object]) -> list[Row]:
        with self._lock:
            cursor = self._connect().execute(sql, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def _connect(self) -> sqlite3.Connection:
        if self._open is None:
            scripts = _tables.scripts("INTEGER PRIMARY KEY AUTOINCREMENT")
            self._open = files.open_database(self._path, *scripts)
        return self._open

    async def close(self) -> None:
        with self._lock:
            if self._open:
                self._open.close()
            self._open = None


def _storable(value: object) -> object:
    """PostgreSQL's text holds no NUL, and neither database takes half a surrogate pair."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode(errors="backslashreplace").decode()
    return int(value) if isinstance(value, bool) else value
