"""One SQLite connection for each file, shared by the threads of a process."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import files
from chimera.errors import ChimeraError

if TYPE_CHECKING:
    from chimera.runtime import Runtime


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path = Path()) -> None:
        self._path = path
        connection.row_factory = sqlite3.Row
        connection.executescript(
            "PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; PRAGMA foreign_keys=ON"
        )
        self._connection = connection
        self._lock = threading.RLock()

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Run one statement."""
        with self._lock, files.naming(self._path):
            return self._connection.execute(sql, values).fetchall()

    def insert(self, table: str, **columns: object) -> int:
        """Add a row and return its id."""
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        with self._lock, files.naming(self._path):
            sql = f"INSERT INTO {table} ({names}) VALUES ({marks})"
            return self._connection.execute(sql, [*columns.values()]).lastrowid or 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make what is read and written inside one step, for threads and processes alike."""
        with self._lock, files.naming(self._path):
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()


@dataclass(frozen=True)
class Schema:
    """A file in the home, and the scripts that make it: one for each format version."""

    file: str
    scripts: Sequence[str]

    def exists(self, runtime: Runtime) -> bool:
        return os.path.exists(f"{runtime.settings.home}/{self.file}")

    def open(self, runtime: Runtime) -> Database:
        """Return the runtime's connection, creating the file if need be."""

        async def close(database: Database) -> None:
            database.close()

        with _opening:
            return runtime.shared(self.file, lambda: self._connect(runtime.home / self.file), close)

    def scratch(self, copy_of: Runtime | None = None) -> Database:
        """Return a database in memory: empty, or a copy of the one in a runtime's home."""
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        if copy_of and self.exists(copy_of):
            path = copy_of.settings.home / self.file
            with closing(files.open_database(path, *self.scripts)) as stored:
                stored.backup(connection)
        else:
            connection.executescript(";".join(self.scripts))
        return Database(connection)

    def _connect(self, path: Path) -> Database:
        try:
            return Database(files.open_database(path, *self.scripts), path)
        except sqlite3.DatabaseError as error:
            raise ChimeraError(
                f"Cannot open {path}: {error}. Restore it, or move it away to start afresh."
            ) from None


_opening = threading.Lock()
