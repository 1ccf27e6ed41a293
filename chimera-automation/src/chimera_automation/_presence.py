"""Which processes are running jobs, and which have died.

A process holds a lock in the home, whose release tells of its death at once. Machines that share
no home go by its heartbeat instead.
"""

from __future__ import annotations

import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from chimera import posix
from chimera.database import Row
from chimera.errors import UsageError
from chimera_automation import _database, _options, _runs
from chimera_automation._runs import State

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Presence:
    """This process's entry. `serving` is true of a worker, and false of a command."""

    def __init__(self, runtime: Runtime, *, serving: bool) -> None:
        self.id = os.urandom(6).hex()
        self.lease = runtime.settings[_options.LEASE]
        self._serving = serving
        self._lock: BinaryIO | None = None
        self._db = _database.of(runtime)
        self._path = _lock_path(runtime, self.id)

    @property
    def here(self) -> bool:
        return self._lock is not None

    def arrive(self) -> None:
        self._path.parent.mkdir(exist_ok=True)
        self._lock = self._path.open("wb")
        posix.lock(self._lock.fileno())
        self.beat()

    def beat(self) -> None:
        self._db.query(
            "INSERT INTO chimera_processes VALUES (?, ?, ?, ?, clock() + ?)"
            " ON CONFLICT (id) DO UPDATE SET expires = excluded.expires",
            *(self.id, self._serving, socket.gethostname(), os.getpid(), self.lease),
        )

    def leave(self) -> None:
        """Release the lock, so that `release_dead` takes this process for dead."""
        if self._lock:
            self._lock.close()
        self._lock = None


def require_trust(runtime: Runtime) -> None:
    if not runtime.settings.home_trusted:
        raise UsageError(
            f"{runtime.settings.home} came with the repository, so no job starts from it. "
            "Read it, then run `chimera trust`."
        )


def workers(runtime: Runtime) -> list[Row]:
    """Return the workers that are alive."""
    db = _database.of(runtime)
    rows = db.query("SELECT * FROM chimera_processes WHERE serving = 1 ORDER BY host, pid")
    return [row for row in rows if _alive(runtime, row, db.now())]


def release_dead(runtime: Runtime, as_of: float = 0.0) -> set[str]:
    """Release the runs of dead processes, and return the ids of the living.

    A command's run is paused. A worker's is queued again, which DBOS's recovery makes true.
    A heartbeat counts as missed only if it was overdue at `as_of`, on the database's clock.
    """
    db = _database.of(runtime)
    rows = db.query("SELECT * FROM chimera_processes")
    living = {row["id"] for row in rows if _alive(runtime, row, as_of)}

    def release(row: Row) -> None:
        sql = "DELETE FROM chimera_processes WHERE id = ? AND expires = ? RETURNING id"
        if not db.query(sql, row["id"], row["expires"]):
            living.add(row["id"])  # It has just beaten after all.
        elif row["serving"]:
            sql = "UPDATE chimera_runs SET state = 'queued' WHERE process = ? AND state = 'running'"
            db.query(sql, row["id"])
        else:
            for run in _runs.select(db, "process = ? AND state = 'running'", row["id"]):
                _runs.move(db, run, State.PAUSED, "interrupted: its process died")

    for row in rows:
        if row["id"] not in living:
            db.atomically(lambda: release(row))  # noqa: B023 - it is called at once.
        if row["id"] not in living and not _locked(_lock_path(runtime, row["id"])):
            _lock_path(runtime, row["id"]).unlink(missing_ok=True)
    return living


def _alive(runtime: Runtime, row: Row, now: float) -> bool:
    path = _lock_path(runtime, row["id"])
    if not _database.of(runtime).url:
        return _locked(path)
    return bool(row["expires"] > now) and (not path.exists() or _locked(path))


def _locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            # Shared, so that two who look at once do not take each other for its holder.
            posix.lock(file.fileno(), shared=True, wait=False)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _lock_path(runtime: Runtime, id: str) -> Path:
    return runtime.home / "processes" / f"{id}.lock"
