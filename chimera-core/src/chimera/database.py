"""A plugin's own tables, in SQLite or PostgreSQL.

Statements are the same on both: `?` stands for a value, and `clock()` for the time in seconds on
the one clock that all users of the database share. So a lease is a column set to `clock() + ?`,
and it has lapsed when it is less than `clock()`.
"""

from __future__ import annotations

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from chimera import files
from chimera.errors import ChimeraError

if TYPE_CHECKING:
    import sqlite3

    from chimera.runtime import Runtime

_T = TypeVar("_T")
_SERIAL_KEY = "INTEGER PRIMARY KEY AUTOINCREMENT"
_opening = threading.Lock()

Row = dict[str, Any]


@dataclass(frozen=True)
class Schema:
    """A set of tables, and the name of their SQLite file in the home."""

    file: str
    scripts: Sequence[str]
    """One for each format version, so a released one is never changed.

    `SERIAL_KEY` in a script is a primary key that counts up.
    """
    _: KW_ONLY
    pragmas: str = ""
    """SQL for each new SQLite connection."""
    format_table: str = ""
    """The table that notes which scripts PostgreSQL has had: for x.db, `chimera_x_format`."""
    repeatable: bool = False
    """Every write is safe to repeat, so work that loses its PostgreSQL connection runs again."""

    def exists(self, runtime: Runtime) -> bool:
        """Say whether the SQLite file is there, without creating the home."""
        return os.path.exists(f"{runtime.settings.home}/{self.file}")

    def open(self, runtime: Runtime) -> Sqlite:
        """Return the SQLite file that all views of a runtime share."""

        async def close(database: Sqlite) -> None:
            database.close()

        with _opening:
            return runtime.shared(self.file, lambda: Sqlite(self, runtime.home / self.file), close)


class Database(ABC):
    """Blocking and thread-safe. It connects, and runs any new scripts, on first use."""

    url: str | None = None
    """Set for PostgreSQL, which other machines share."""
    patience = 60.0
    """Seconds for which repeatable work waits for a server that has gone away."""

    def query(self, sql: str, *values: object) -> list[Row]:
        """Run one statement, and return its rows by column name."""
        names, rows = self._execute(sql, [_storable(value) for value in values])
        return [dict(zip(names, row, strict=True)) for row in rows]

    def rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        """Run one statement, and return its rows as tuples."""
        return self._execute(sql, [_storable(value) for value in values])[1]

    def insert(self, table: str, **values: object) -> Row | None:
        """Add a row and return it, or return None if its key is taken."""
        sql = f"{_insertion(table, values)} ON CONFLICT DO NOTHING RETURNING *"
        return next(iter(self.query(sql, *values.values())), None)

    def add(self, table: str, **values: object) -> int:
        """Add a row to a table that numbers them, and return its `id`."""
        return int(self.rows(f"{_insertion(table, values)} RETURNING id", *values.values())[0][0])

    def now(self) -> float:
        return float(self.rows("SELECT clock()")[0][0])

    @abstractmethod
    def atomically(self, work: Callable[[], _T], lock: str = "jobs") -> _T:
        """Run `work` as one transaction, alone among those that name `lock`."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _execute(self, sql: str, values: list[object]) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Return the names of the columns, and the rows."""


class Sqlite(Database):
    """One connection to a file. With no `path` the tables are in memory."""

    def __init__(self, schema: Schema, path: Path | None = None) -> None:
        self._schema, self._path = schema, path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make what is read and written inside one step, for threads and processes alike."""
        with self._connected() as connection:
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield

    def atomically(self, work: Callable[[], _T], lock: str = "jobs") -> _T:
        with self.writing():
            return work()

    def copy(self) -> Sqlite:
        """Return a copy in memory, for trying changes out."""
        copy = Sqlite(self._schema)
        with self._connected() as source, copy._connected() as target:
            source.backup(target)
        return copy

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _execute(self, sql: str, values: list[object]) -> tuple[list[str], list[tuple[Any, ...]]]:
        with self._connected() as connection:
            cursor = connection.execute(sql, values)
            return [column[0] for column in cursor.description or ()], cursor.fetchall()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        import sqlite3

        try:
            with self._lock, files.naming(self._path or Path()):
                self._connection = self._connection or self._connect()
                yield self._connection
        except sqlite3.DatabaseError as error:
            remedy = ""
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                remedy = " Restore it, or move it away to start afresh."
            raise ChimeraError(f"Cannot use {self._path}: {error}.{remedy}") from error

    def _connect(self) -> sqlite3.Connection:
        import sqlite3

        scripts = [script.replace("SERIAL_KEY", _SERIAL_KEY) for script in self._schema.scripts]
        if self._path:
            connection = files.open_database(self._path, *scripts)
        else:
            connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            connection.executescript(";".join(scripts))
        connection.executescript(self._schema.pragmas)
        connection.create_function("clock", 0, time.time)
        return connection


def _insertion(table: str, values: Row) -> str:
    return f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"


def _storable(value: object) -> object:
    """PostgreSQL's text holds no NUL, and neither database takes half a surrogate pair."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode(errors="backslashreplace").decode()
    if isinstance(value, bool):
        return int(value)
    return value
