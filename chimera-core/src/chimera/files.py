"""Storing data so that a crash or a second process cannot damage it."""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from chimera.errors import ChimeraError, UsageError

if TYPE_CHECKING:
    import sqlite3

_BUSY_SECONDS = 30.0
_BLOCK = 1 << 16
_SQLITE_FAILURES = ("SQLITE_IOERR", "SQLITE_CANTOPEN")
DRAFTS = f".chimera-{'[0-9a-f]' * 12}.tmp"
"""The glob pattern of what a killed `write_atomic` leaves beside its target."""
_as_line = json.JSONEncoder(ensure_ascii=False, default=str).encode


def is_full(error: BaseException) -> bool:
    """Say whether an error is that of a write with no room: the disk's, a quota's or a limit's."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn a lack of room, however the system or SQLite reports it, into one error on `path`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and is_full(error):
            raise OSError(error.errno, error.strerror, str(path)) from None
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_FULL" or (code.startswith(_SQLITE_FAILURES) and _nearly_full(path)):
            raise _no_room(path) from None
        raise


def _nearly_full(path: Path) -> bool:
    import shutil

    return shutil.disk_usage(path.parent).free < 1 << 20


def _no_room(path: Path) -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


def write_atomic(path: Path, data: str | bytes, *, mode: int = 0o600) -> None:
    """Replace `path` in one step, durably. An existing file keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".chimera-{os.urandom(6).hex()}.tmp")
    try:
        with (
            naming(path),
            open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
        ):
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode & 0o7777)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append_record(path: Path, *records: Mapping[str, Any], durable: bool = False) -> None:
    """Add a line for each record to a JSON Lines file. `durable` also waits for the disk."""
    lines = map(_as_line, records)
    line = "\n".join(lines).encode(errors="backslashreplace")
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
            raise _no_room(path)
        if durable:
            os.fsync(file)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        os.close(file)


def read_records(
    path: Path, *, offset: int = 0, newest_first: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the records of a JSON Lines file from a byte offset, skipping torn lines."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in _backwards(file) if newest_first else file:
            if (record := _record(line)) is not None:
                yield record


def read_new_records(
    path: Path, offset: int, *, containing: str = ""
) -> tuple[list[dict[str, Any]], int]:
    """Return the records after a byte offset, and the offset to go on from.

    A last line that is still being written is left for next time. Lines without the text
    `containing` are passed over unparsed.
    """
    records, wanted = [], containing.encode()
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                break
            offset += len(line)
            if wanted in line and (record := _record(line)) is not None:
                records.append(record)
    return records, offset


def _record(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None


def _backwards(file: BinaryIO) -> Iterator[bytes]:
    """Yield the lines from the end back to the current position, reading no more than is taken."""
    first, end, partial = file.tell(), file.seek(0, os.SEEK_END), b""
    while end > first:
        start = file.seek(max(first, end - max(_BLOCK, len(partial))))
        partial, *lines = (file.read(end - start) + partial).split(b"\n")
        yield from reversed(lines)
        end = start
    yield partial


def check_version(found: object, newest: int, source: object) -> None:
    """Refuse stored data that a later release wrote, instead of misreading it."""
    if isinstance(found, str) and found.isdecimal():  # As a person may write it, at any length.
        found = int(found[:9])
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
    database = sqlite3.connect(
        path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )

    def version() -> int:
        return int(database.execute("PRAGMA user_version").fetchone()[0])

    def migrate() -> None:
        with locked(path):
            check_version(version(), len(migrations), path)
            database.execute("PRAGMA journal_mode=WAL")
            for number, script in list(enumerate(migrations, 1))[version() :]:
                database.executescript(f"BEGIN;{script};PRAGMA user_version={number};COMMIT;")

    try:
        with naming(path):
            if version() != len(migrations):
                migrate()
    except BaseException:
        database.close()
        raise
    return database
