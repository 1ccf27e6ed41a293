"""Storing data so that a crash or a second process cannot damage it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError, UsageError

if TYPE_CHECKING:
    import sqlite3

_BUSY_SECONDS = 30.0


def write_atomic(path: Path, data: str | bytes, *, mode: int = 0o600) -> None:
    """Replace `path` in one step, durably. An existing file keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode & 0o7777)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append_record(path: Path, record: Mapping[str, Any], *, durable: bool = False) -> None:
    """Add one line to a JSON Lines file. `durable` also waits for the disk."""
    line = json.dumps(record, ensure_ascii=False, default=str).encode(errors="backslashreplace")
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
    try:
        file = os.open(path, flags, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.open(path, flags, 0o600)
    try:
        os.lseek(file, max(0, os.fstat(file).st_size - 1), os.SEEK_SET)
        if os.read(file, 1) not in (b"", b"\n"):  # A crash tore the last line.
            line = b"\n" + line
        # One write, so that lines from several processes never interleave.
        if os.write(file, line + b"\n") != len(line) + 1:
            raise ChimeraError(f"Could not write to {path}. Free some disk space.")
        if durable:
            os.fsync(file)
    finally:
        os.close(file)


def read_records(path: Path, *, offset: int = 0) -> Iterator[dict[str, Any]]:
    """Yield the records of a JSON Lines file from a byte offset, skipping torn lines."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if isinstance(record, dict):
                yield record


def check_version(found: object, newest: int, source: object) -> None:
    """Refuse stored data that a later release wrote, instead of misreading it."""
    if not isinstance(found, int) or found > newest:
        raise UsageError(
            f"{source} has format version {found}, and this Chimera reads up to {newest}. "
            "Upgrade Chimera."
        )


@contextmanager
def locked(path: Path, *, timeout: float = _BUSY_SECONDS) -> Iterator[None]:
    """Hold the lock beside `path` against other threads and processes. Death releases it."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(f"{path}.lock")
    try:
        lock.acquire(timeout=timeout, poll_interval=0.01)
    except filelock.Timeout:
        raise ChimeraError(f"Another process is using {path}. Try again when it ends.") from None
    try:
        yield
    finally:
        lock.release()


def open_database(path: Path, *migrations: str) -> sqlite3.Connection:
    """Open SQLite in WAL and autocommit mode, and run the SQL scripts it has not had yet.

    The format version is the number of scripts, so a released one is never changed.
    """
    import sqlite3

    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    database = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    def version() -> int:
        return int(database.execute("PRAGMA user_version").fetchone()[0])

    try:
        if version() != len(migrations):
            with locked(path):
                check_version(version(), len(migrations), path)
                database.execute("PRAGMA journal_mode=WAL")
                for number, script in list(enumerate(migrations, 1))[version() :]:
                    database.executescript(f"BEGIN;{script};PRAGMA user_version={number};COMMIT;")
    except BaseException:
        database.close()
        raise
    return database
