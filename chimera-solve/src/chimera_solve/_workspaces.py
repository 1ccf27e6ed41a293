"""Where a solve runs: in the workspace itself, in one isolated copy, or in several that race."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.contracts import Router
from chimera.errors import ChimeraError, UsageError
from chimera.events import Event, ModelCalled, Notice, Progress, ToolFinished
from chimera.snapshots import Copy, Journal, Recovery, SnapshotError
from chimera.text import with_folder_moved
from chimera_solve._attempts import Solver
from chimera_solve._evidence import Check, run_once
from chimera_solve._journals import Journals, snapshots_of, tell_leftovers
from chimera_solve._prompts import some
from chimera_solve._result import Result, with_evidence

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_solve._options import Options

_PATIENCE_SECONDS = 3600


@asynccontextmanager
async def locked(runtime: Runtime, *, patient: bool = False) -> AsyncIterator[None]:
    """Have the workspace alone, with any killed attempt in it reverted."""
    deadline, told = time.monotonic() + (_PATIENCE_SECONDS if patient else 0), False
    with ExitStack() as held:
        while True:
            try:
                recoveries = held.enter_context(snapshots_of(runtime).lock())
                break
            except SnapshotError:
                if time.monotonic() >= deadline:
                    raise
            if not told:
                runtime.emit(Notice("Waiting for another solve in this workspace."))
                told = True
            await asyncio.sleep(0.1)
        tell_recoveries(runtime, recoveries)
        yield


def tell_recoveries(runtime: Runtime, recoveries: Iterable[Recovery]) -> None:
    for recovery in recoveries:
        if paths := recovery.restored.paths:
            text = (
                f"An earlier solve was killed, and its attempt is now reverted: "
                f"restored {some(paths)}. "
                f"To get it back: chimera solve --recover {recovery.journal.id}"
            )
            runtime.emit(Notice(text, "warning"))
        tell_leftovers(runtime, recovery.restored)


async def solve(runtime: Runtime, options: Options) -> Result:
    if options.race:
        return await _race(runtime, options)
    if options.isolate:
        return await _isolated(runtime, options)
    async with locked(runtime):
        return await Solver(runtime, options).run()


async def _isolated(runtime: Runtime, options: Options) -> Result:
    with ExitStack() as copies:
        (place,) = await _copy(runtime, copies, 1)
        result = await Solver(place.view(runtime), _moved(runtime, options, place)).run()
        return await _merge(runtime, options, place, result)


async def _race(runtime: Runtime, options: Options) -> Result:
    """Every panel model tries at once. The first to pass is merged, and the rest are cancelled."""
    panel = list(runtime.one(Router, "fusion").roles(runtime).get("panel", ()))
    if not panel:
        raise UsageError("--race needs a panel. Set CHIMERA_FUSION_PANEL.")
    runtime.emit(Notice(f"Racing {', '.join(panel)}."))
    with ExitStack() as copies:
        places = await _copy(runtime, copies, len(panel))
        solvers = [
            _racer(runtime, options, place, model, repeated=model in panel[:number])
            for number, (model, place) in enumerate(zip(panel, places, strict=True))
        ]
        first = await _first_to_pass(runtime, panel, solvers)
        finishers = [solver.result for solver in solvers if solver.result.final]
        best = finishers[0] if first is None else solvers[first].result
        results = [*(solver.result for solver in solvers if solver.result is not best), best]
        result = replace(
            best,
            attempts=[attempt for each in results for attempt in each.attempts],
            discarded=[id for each in results for id in each.discarded],
        )
        if first is None:
            assert best.final
            reason = f"no model of the panel succeeded. With {best.model}, {best.final.reason}"
            return replace(result, final=replace(best.final, reason=reason))
        runtime.emit(Notice(f"{panel[first]} passed first.", "success"))
        return await _merge(runtime, options, places[first], result)


def _racer(runtime: Runtime, options: Options, place: Copy, model: str, repeated: bool) -> Solver:
    # The check alone decides a race, and one model given twice must not answer the same.
    manager = bool(options.manager or options.rubric)
    own = replace(_moved(runtime, options, place), model=model, manager=manager)
    view = place.view(runtime).derive(quiet=True, sink=partial(_relay, runtime, model))
    return Solver(view, own, temperature=0.7 if repeated else None, pinned=True)


async def _first_to_pass(runtime: Runtime, panel: list[str], solvers: list[Solver]) -> int | None:
    tasks = [asyncio.create_task(solver.run()) for solver in solvers]
    running, errors = set(tasks), []
    try:
        while running:
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for number in sorted(map(tasks.index, done)):
                try:
                    if tasks[number].result().kept:
                        return number
                except ChimeraError as error:
                    errors.append(error)
                    runtime.emit(Notice(f"{panel[number]} is out: {error}", "warning"))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    if len(errors) == len(tasks):
        raise errors[0]
    return None


def _relay(runtime: Runtime, model: str, event: Event) -> None:
    """Several streams at once cannot be read, so only what happened is passed on, by name."""
    if isinstance(event, ModelCalled):
        runtime.emit(event)
    elif isinstance(event, Notice) and event.level != "info":
        runtime.emit(Notice(f"{model}: {event.text}", event.level))
    elif isinstance(event, ToolFinished) and event.status == "refused":
        runtime.emit(Notice(f"{model}: {event.tool} did not succeed: {event.reason}", "failure"))


async def _copy(runtime: Runtime, copies: ExitStack, count: int) -> list[Copy]:
    snapshots = snapshots_of(runtime)
    async with locked(runtime, patient=True):
        runtime.emit(Progress("Copying the workspace"))
        return await blocking.in_thread(
            lambda: [copies.enter_context(snapshots.isolate()) for _ in range(count)], grace=None
        )


def _moved(runtime: Runtime, options: Options, place: Copy) -> Options:
    """A check that spells out the workspace's path must still test the copy."""
    task = with_folder_moved(options.task, runtime.workspace, place.path)
    verify = with_folder_moved(options.verify, runtime.workspace, place.path)
    return replace(options, task=task, verify=verify, keep_workspace=False)


async def _merge(runtime: Runtime, options: Options, place: Copy, result: Result) -> Result:
    if not result.kept:
        return result
    task = " ".join(runtime.settings.redact(options.task).split())
    async with locked(runtime, patient=True):
        merge = await blocking.in_thread(
            partial(place.merge, f"merge of solve: {task[:60]}"), grace=None
        )
        if merge.conflicts:
            names = some(merge.conflicts)
            reason = f"the work was done, but conflicts with changes made meanwhile to {names}"
            return result.taken_back(reason, merge.journal, merge={"conflicts": merge.conflicts})
        result = replace(result, journal=merge.journal)
        if not options.verify or not merge.diverged:
            return result
        return await _check_again(runtime, options, result, merge.journal)


async def _check_again(
    runtime: Runtime, options: Options, result: Result, merged: Journal
) -> Result:
    """The copy's verdict says nothing about what the person changed meanwhile."""
    assert result.final
    runtime.emit(Progress(f"Running {options.verify} on the merged work"))
    try:
        async with Journals(runtime, options.task).scratch("the check of a merge") as journal:
            run = await run_once(runtime, Check.of(options), journal)
    except BaseException:
        merged.revert()
        raise
    if run.ok:
        line = "The check passed again after the merge."
        return replace(result, final=with_evidence(result.final, line, merge={"passed": True}))
    tell_leftovers(runtime, await blocking.in_thread(merged.revert, grace=None))
    result = replace(result, final=replace(result.final, output=run.output))
    reason = (
        f"the work passed in its copy, but merged with the changes made meanwhile, {run.reason}"
    )
    return result.taken_back(reason, merged, merge={"passed": False})
