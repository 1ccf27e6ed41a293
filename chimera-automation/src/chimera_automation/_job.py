"""One leg of a run. It goes on a DBOS thread, and sends each step's work to the event loop."""

from __future__ import annotations

import asyncio
import importlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError
from chimera_automation import _approvals, _database, _options, _runs
from chimera_automation._approvals import Approval
from chimera_automation._runs import Run, State
from chimera_automation._step import Repeat, Result, Step, Work, describe

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_DRIVERS = {"card": "_lanes", "cron": "_cron_run", "project": "_project", "workflow": "_workflow"}
_MAX_CLAIMS = 25

_log = logging.getLogger(__name__)


class Paused(Exception):
    """The leg ends here, and the run can be continued."""


class Parked(Exception):
    """The leg ends here, and the run waits for an answer."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval


class Job:
    """What a driver, the function `drive` of a kind of run, works with.

    A driver is replayed from its start, so all that it does or finds out goes through `step`.
    """

    def __init__(self, runtime: Runtime, run: Run, loop: asyncio.AbstractEventLoop) -> None:
        self.run, self.db = run, _database.of(runtime)
        limits = [run.spec.get("max_usd"), runtime.settings.managed.run_usd]
        limit = min((limit for limit in limits if limit is not None), default=None)
        self.runtime = runtime.derive(
            max_usd=None if limit is None else max(0.0, limit - run.usd),
            command="kanban" if run.kind == "card" else run.kind,
            write_region=run.spec.get("write_region") or runtime.write_region,
        )
        self.ending = ""
        """Once set, no further step begins, and this is the reason."""
        self.single_card = False
        """`project step` pauses the run after one card."""
        self.fresh = False
        """Whether the last step was worked in this leg, and not found finished."""
        self.spent_by_children = 0.0
        self._budget = self.runtime.budget
        self._loop = loop
        self._step: Step | None = None

    @property
    def spent(self) -> float:
        return self.run.usd + self._budget.spent + self.spent_by_children

    def execute(self, stopped: State, prepare: Callable[[], None]) -> None:
        """Drive the run to the end of the leg. If the leg is cut short, it is left `stopped`.

        `prepare` is called first, and an error from it fails the run.
        """
        run = self.run
        try:
            with self.runtime.new_run(run.id) as self.runtime:
                result = self._drive(prepare)
        except Parked as parked:
            _approvals.park(self.db, run, parked.approval)
        except Paused:
            _runs.move(self.db, run, stopped, self.ending or "interrupted")
        else:
            state, reason = State.DONE if result.ok else State.FAILED, result.reason
            if denial := _approvals.denial(self.db, run.id):
                state, reason = State.DENIED, "\n".join(filter(None, (denial, reason)))
            _runs.move(self.db, run, state, reason, result.output)

    def step(self, name: str, work: Work, repeat: Repeat, what: str = "") -> Result:
        """Return the result of the step `name`, doing its `work` only if it has not finished.

        `what` describes it to a person who must decide whether it is repeated.
        """
        from dbos import DBOS

        def perform() -> dict[str, Any]:
            memo = _runs.memo(self.db, self.run.id, name)
            self.fresh = "result" not in memo
            if not self.fresh:
                return {"result": memo["result"]}
            coroutine = self._perform(Step(self, name, memo), work, repeat, what or name)
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

        ended = DBOS.run_step({"name": name}, perform)
        if "approval" in ended:
            raise Parked(Approval(**ended["approval"]))
        if "result" not in ended:
            raise Paused
        return Result(**ended["result"])

    def stop(self) -> None:
        """On the event loop, cut the current step short."""
        self.ending = "interrupted"
        if self._step:
            self._step.stop()

    async def _perform(self, step: Step, work: Work, repeat: Repeat, what: str) -> dict[str, Any]:
        self._step = step
        return {} if self.ending else await step.perform(work, repeat, what)

    def _drive(self, prepare: Callable[[], None]) -> Result:
        from dbos import error as dbos_error

        if self.run.claims > _MAX_CLAIMS:
            return Result(False, reason=f"given up: {_MAX_CLAIMS} workers died while running it")
        try:
            prepare()
            driver = importlib.import_module(f"chimera_automation.{_DRIVERS[self.run.kind]}")
            workspace = local_path(self.runtime, self.run.workspace)
            if not workspace.is_dir():
                raise ChimeraError(
                    f"The workspace {workspace} is not on this machine. "
                    "Put it there, or say where it is with CHIMERA_WORKSPACE_MAP."
                )
            self.runtime = self.runtime.derive(workspace=workspace)
            self.runtime.project = self.runtime.workspace
            result: Result = driver.drive(self)
        except (Parked, Paused):
            raise
        except dbos_error.DBOSException:  # The leg is another's, or was begun by other code.
            _log.debug("leg of %s ended early", self.run.id, exc_info=True)
            raise Paused from None
        except Exception as error:
            _log.debug("run %s failed", self.run.id, exc_info=True)
            return Result(False, reason=self.runtime.settings.redact(describe(error)))
        return result


def local_path(runtime: Runtime, stored: str) -> Path:
    """Return where this machine keeps a path that any machine stored."""
    path, pairs = Path(stored), runtime.settings[_options.WORKSPACE_MAP]
    for there, here in sorted(pairs, key=lambda pair: -len(pair[0])):
        if path.is_relative_to(there):
            return here / path.relative_to(there)
    return path
