"""A worker: it fires cron slots, puts stored runs on DBOS's queue, and takes over from the dead."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from dbos import DBOS, SetEnqueueOptions, SetWorkflowID

from chimera import blocking
from chimera.events import Notice
from chimera_automation import _cron, _options, _presence, _runs
from chimera_automation._engine import QUEUE, Engine, leg, leg_id
from chimera_automation._step import describe

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_TICK_SECONDS = 0.25
_RECOVERY_SECONDS = 1.0
_RECONCILING_SECONDS = 15.0
_PRUNING_SECONDS = 3600.0
_BATCH = 50

_log = logging.getLogger(__name__)


async def serve(runtime: Runtime, jobs: int | None, *, until_idle: bool = False) -> None:
    """Work until cancelled, and then drain; or, with `until_idle`, until nothing is left to do.

    All workers share one number of `jobs`. None leaves it as it is.
    """
    async with Engine(runtime, serving=True) as engine:
        engine.drain = runtime.settings[_options.DRAIN]
        await asyncio.to_thread(_register, jobs)
        where = "PostgreSQL" if engine.db.url else runtime.home
        runtime.emit(Notice(f"Worker {engine.presence.id} is running jobs from {where}."))
        duties, trouble = _Duties(engine), ""
        while True:
            try:
                idle = await blocking.in_thread(duties.tick)
            except Exception as error:  # Such as a database that is restarting.
                _log.debug("a tick failed", exc_info=True)
                cause = describe(error).partition("\n")[0]
                if cause != trouble:
                    runtime.emit(Notice(f"The worker will try again: {cause}", "warning"))
                trouble = cause
            else:
                if idle and until_idle:
                    return
            await asyncio.sleep(_TICK_SECONDS)


def _register(jobs: int | None) -> None:
    DBOS.register_queue(
        QUEUE,
        worker_concurrency=jobs or _options.JOBS,
        partition_concurrency=1,
        polling_interval_sec=_TICK_SECONDS,
        on_conflict="always_update" if jobs else "never_update",
    )


class _Duties:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._db = engine, engine.db
        self._recovered = self._reconciled = self._pruned = -math.inf
        self._in_touch_since = self._ticked = time.monotonic()

    def tick(self) -> bool:
        """Do what is due, and say whether no run is waiting for a worker or running."""
        moment = self._db.now()
        now, lease = time.monotonic(), self._engine.presence.lease
        if now - self._ticked > lease / 2:
            self._in_touch_since = now
        self._ticked = now
        _cron.fire(self._db, moment)
        self._enqueue()
        if now - self._recovered > _RECOVERY_SECONDS:
            # After an outage every heartbeat is stale, so the others get a lease to beat again.
            self._recover(moment if now - self._in_touch_since > lease else 0.0)
            self._recovered = now
        if now - self._reconciled > _RECONCILING_SECONDS:
            self._reconciled = now
            self._reconcile()
        if now - self._pruned > _PRUNING_SECONDS:
            self._pruned = now
            self._prune()
        busy = "SELECT 1 FROM chimera_runs WHERE state IN ('new', 'queued', 'running') LIMIT 1"
        return not self._db.query(busy)

    def _enqueue(self) -> None:
        """A leg's id is its DBOS workflow's, so two workers that both do this start it once."""
        for run in _runs.select(self._db, "state = 'new' ORDER BY number LIMIT ?", _BATCH):
            # SQLite's timestamps are too coarse to keep a subject's runs in order.
            order = SetEnqueueOptions(
                queue_partition_key=f"{run.kind}.{run.subject}", priority=run.number % (2**31 - 1)
            )
            with SetWorkflowID(leg_id(run)), order:
                DBOS.enqueue_workflow(QUEUE, leg, run.id, run.leg)
            self._db.query(
                "UPDATE chimera_runs SET state = 'queued'"
                " WHERE id = ? AND leg = ? AND state = 'new'",
                *(run.id, run.leg),
            )

    def _recover(self, as_of: float) -> None:
        # Listed before the living are, so that a worker which has just begun is among them.
        pending = DBOS.list_workflows(
            status="PENDING", queue_name=QUEUE, load_input=False, load_output=False
        )
        living = _presence.release_dead(self._engine.runtime, as_of)
        if dead := {each.executor_id for each in pending if each.executor_id} - living:
            count = len(DBOS.recover_workflows(sorted(dead)))
            self._engine.runtime.emit(Notice(f"Jobs taken over from a dead worker: {count}."))

    def _reconcile(self) -> None:
        """Begin a new leg for a run whose last one ended, or was lost, without moving it."""
        served = "process IN (SELECT id FROM chimera_processes WHERE serving = 1)"
        where = f"state = 'queued' OR (state = 'running' AND {served}) ORDER BY number LIMIT 500"
        if runs := _runs.select(self._db, where):
            alive = DBOS.list_workflows(
                workflow_ids=[leg_id(run) for run in runs],
                status=["ENQUEUED", "PENDING"],
                load_input=False,
                load_output=False,
            )
            ids = {each.workflow_id for each in alive}
            for run in runs:
                if leg_id(run) not in ids:
                    _runs.move(self._db, run, _runs.State.NEW)

    def _prune(self) -> None:
        _runs.prune(self._db)
        old = DBOS.list_workflows(
            status=["SUCCESS", "ERROR"],
            end_time=(datetime.now(UTC) - timedelta(days=1)).isoformat(),
            limit=20_000,
            load_input=False,
            load_output=False,
        )
        if old:
            DBOS.delete_workflows([each.workflow_id for each in old])
