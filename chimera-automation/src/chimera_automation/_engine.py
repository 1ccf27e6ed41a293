"""DBOS in this process: launching it, running legs on it, and shutting it down.

DBOS is global to a process, so a process has one engine at a time.
"""

from __future__ import annotations

import asyncio
import logging
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import TYPE_CHECKING, ClassVar, Self

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID, WorkflowSerializationFormat

from chimera import files
from chimera.database import Database
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.governance import Approver
from chimera_automation import _database, _presence, _runs
from chimera_automation._job import Job
from chimera_automation._runs import Run, State

if TYPE_CHECKING:
    from chimera.runtime import Runtime

QUEUE = "chimera"
# DBOS only resumes what its own version began, so this stays the same in every release.
_APPLICATION_VERSION = "1"
_CLEAN_UP_SECONDS = 60
_WATCH_SECONDS = 1.0
_CLAIMED = "SELECT token FROM chimera_runs WHERE state IN ('running', 'queued') AND token <> ''"

_log = logging.getLogger(__name__)


@DBOS.workflow(name="chimera.leg", serialization_type=WorkflowSerializationFormat.PORTABLE)
def leg(run: str, number: int) -> None:
    assert Engine.current
    Engine.current.execute(run, number)


def leg_id(run: Run) -> str:
    return f"{run.id}.{run.leg}"


class Engine:
    """Use as `async with`. One that is `serving` takes runs from the queue; any can `run` one."""

    current: ClassVar[Engine | None] = None

    def __init__(self, runtime: Runtime, *, serving: bool = False) -> None:
        _presence.require_trust(runtime)
        self.runtime, self.serving = runtime, serving
        self.db = _database.of(runtime)
        self.presence = _presence.Presence(runtime, serving=serving)
        self.drain = 0.0
        """Seconds that running steps get to finish when the engine closes."""
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(256, "chimera-engine")
        self._jobs: set[Job] = set()
        self._views: dict[str, tuple[Runtime, bool]] = {}
        self._closing = False
        self._closed = threading.Event()

    async def __aenter__(self) -> Self:
        if Engine.current:
            raise UsageError("This process is running jobs already.")
        Engine.current = self
        launch = self._loop.run_in_executor(self._threads, self._launch)
        try:
            await asyncio.shield(launch)
        except BaseException:
            await asyncio.wait([launch])
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing = True
        for job in list(self._jobs):
            job.ending = "interrupted"
        destroyed = self._loop.run_in_executor(self._threads, self._destroy)
        try:
            await self._idle(self.drain)
            for job in list(self._jobs):
                job.stop()
            await self._idle(_CLEAN_UP_SECONDS)
            await destroyed
        finally:
            self._closed.set()
            self._threads.shutdown(wait=False)
            Engine.current = None

    async def run(self, run: Run, view: Runtime | None = None, *, single_card: bool = False) -> Run:
        """Run a leg here and now, and return the run as it then stands."""
        self._views[run.id] = view or self.runtime, single_card
        ended = self._loop.run_in_executor(self._threads, self._run_here, run)
        try:
            return await asyncio.shield(ended)
        except asyncio.CancelledError:
            self._closing = True
            for job in list(self._jobs):
                job.stop()
            await asyncio.wait([ended], timeout=_CLEAN_UP_SECONDS)
            raise

    def execute(self, id: str, number: int) -> None:
        """Be the body of a leg, on its own thread."""
        run = _runs.claim(self.db, id, number, self.presence.id)
        if run is None:
            return
        unattended = self.runtime.derive(quiet=True, approver=Approver()), False
        view, single_card = self._views.pop(id, unattended)
        job = Job(view, run, self._loop)
        job.single_card = single_card
        self._jobs.add(job)
        if self._closing:
            job.ending = "interrupted"
        try:
            if self.serving:
                self.runtime.emit(Notice(f"▶ {run.title}"))
            job.execute(State.NEW if self.serving else State.PAUSED, self.runtime.refresh_settings)
            if self.serving:
                self.runtime.emit(notice_of(_runs.get(self.db, id)))
        finally:
            self._jobs.discard(job)
            if self.serving:  # DBOS frees the leg's place a moment after this returns.
                self._loop.call_soon_threadsafe(self._loop.call_later, 0.02, self.wake)

    def wake(self) -> None:
        """Look at the queue now, instead of at its next poll."""
        if not self._closing:
            DBOS.wake_queue(QUEUE)

    def _run_here(self, run: Run) -> Run:
        if taken := _runs.take(self.db, run, self.presence.id):
            with SetWorkflowID(leg_id(taken)):
                leg(taken.id, taken.leg)
        return _runs.get(self.db, run.id)

    def _launch(self) -> None:
        self.presence.arrive()
        self.db.patience = math.inf
        threading.Thread(target=self._watch, name="chimera-heartbeat", daemon=True).start()
        # With a handler, DBOS adds none of its own, and its records are masked like any other.
        logging.getLogger("dbos").handlers = [logging.NullHandler()]
        DBOS(
            config={
                "name": "chimera",
                "system_database_url": self.db.url or self._sqlite_url(),
                "application_version": _APPLICATION_VERSION,
                "executor_id": self.presence.id,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "DEBUG" if _log.isEnabledFor(logging.DEBUG) else "CRITICAL",
                "sys_db_pool_size": 8,
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": 0.1,
            }
        )
        DBOS.listen_queues([QUEUE] if self.serving else [])
        DBOS.launch()

    def _destroy(self) -> None:
        # DBOS waits in whole seconds, so it is asked to only if it has a leg to wait for.
        busy = bool(self._jobs)
        if self.serving and not busy:
            with suppress(Exception):
                busy = bool(DBOS.list_workflows(status="PENDING", executor_id=self.presence.id))
        seconds = int(self.drain) + _CLEAN_UP_SECONDS if busy else 0
        DBOS.destroy(workflow_completion_timeout_sec=seconds)
        self.db.patience = 0
        self.presence.leave()
        with suppress(ChimeraError):  # With the database away, another process does it later.
            _presence.release_dead(self.runtime)
        self.db.patience = Database.patience

    def _sqlite_url(self) -> str:
        import sqlite3
        from urllib.parse import quote

        path = self.runtime.home / "engine.db"
        with files.locked(path):
            path.touch(0o600)
            with closing(sqlite3.connect(path, timeout=30)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
        return f"sqlite:///{quote(str(path))}"

    def _watch(self) -> None:
        """Beat, and stop any job that was cancelled or has been taken over."""
        while not self._closed.wait(min(_WATCH_SECONDS, self.presence.lease / 5)):
            try:
                if self.db.url and self.presence.here:
                    self.presence.beat()
                if jobs := list(self._jobs):
                    tokens = {row["token"] for row in self.db.query(_CLAIMED)}
                    for job in jobs:
                        if job.run.token not in tokens:
                            self._loop.call_soon_threadsafe(job.stop)
            except Exception:
                _log.debug("a heartbeat failed", exc_info=True)

    async def _idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._jobs and time.monotonic() < deadline:
            await asyncio.sleep(0.02)


def notice_of(run: Run) -> Notice:
    """Say in a line how a leg ended."""
    reason = f": {run.reason}" if run.reason else ""
    if run.state is State.DONE:
        return Notice(f"✓ {run.title}{reason}", "success")
    if run.state in (State.FAILED, State.DENIED):
        return Notice(f"✗ {run.title}{reason}", "failure")
    return Notice(f"‖ {run.title}{reason}")
