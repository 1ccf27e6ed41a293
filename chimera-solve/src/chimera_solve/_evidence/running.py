"""One run of a check: in the sandbox, under governance, and with its writes in a journal."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from chimera import blocking, governance
from chimera.contracts import Verifier
from chimera.events import Notice
from chimera.tools.base import Effect, Tool
from chimera_solve._evidence.commands import run_command
from chimera_solve._evidence.records import Check, Run
from chimera_solve._evidence.texts import few

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal, Step


class _Verify(Tool):
    """Describes the check to governance. It runs the model's code, so the same limits apply."""

    name = "verify"
    effects = (Effect.RUNS,)
    command_argument = "command"

    def run(self, **_: Any) -> str:
        return "error: solve runs the check itself"


async def run_once(runtime: Runtime, check: Check, journal: Journal) -> Run:
    """Run a check as it is, with what it writes recorded in `journal`."""
    run, _ = await run_in_step(runtime, check, journal)
    return run


async def run_in_step(
    runtime: Runtime, check: Check, journal: Journal, watch: Mapping[str, Any] | None = None
) -> tuple[Run, Step]:
    """Also return the step that holds the run's writes. `watch` is that of `run_command`."""
    guards = list(runtime.all(governance.Check).values())
    arguments = {"command": check.command}
    effects = frozenset(_Verify.effects)
    action = governance.Action(tool=_Verify(), arguments=arguments, effects=effects, by_owner=True)
    for guard in guards:
        # `governed` decides whether it may run. Here, the guards only note how things stand.
        if inspect.isawaitable(verdict := guard.judge(action)):
            await verdict
    await blocking.in_thread(partial(_remove_bytecode, runtime, journal), grace=None)
    with journal.commands() as step:
        run = await _run(runtime, check, watch)
    for guard in sorted(guards, key=lambda guard: guard.spares_uncertain):
        await blocking.in_thread(partial(_put_back, runtime, guard, action, step), grace=None)
        guard.observe(action, run.output)
    own = [change for change in step.changes if not change.incidental and not change.folder]
    created = [change.path for change in own if change.kind == "added"]
    rewritten = [change.path for change in own if change.kind != "added"]
    return replace(run, created=created, rewritten=rewritten), step


async def _run(runtime: Runtime, check: Check, watch: Mapping[str, Any] | None) -> Run:
    if check.verifier == "command":
        return await run_command(runtime, check.command, by_owner=check.by_owner, watch=watch)
    outcome = await runtime.one(Verifier, check.verifier).verify(runtime, check.command)
    output, unusable = runtime.settings.redact(outcome.output), outcome.data.get("unusable", "")
    return Run(outcome.ok, output, outcome.reason, unusable=unusable)


def _remove_bytecode(runtime: Runtime, journal: Journal) -> None:
    """What an attempt compiled may be stale or forged."""
    names = [c.path for c in journal.changes if c.incidental and c.path.endswith(".pyc")]
    bytecode = [runtime.workspace / name for name in names]
    with journal.step(bytecode):
        for file in bytecode:
            with suppress(OSError):
                if file.parent.resolve() == file.parent:
                    file.unlink()


def _put_back(
    runtime: Runtime, guard: governance.Check, action: governance.Action, step: Step
) -> None:
    """Undo what the check wrote where `guard` forbids it."""
    paths = [change.path for change in step.changes]
    forbidden = guard.forbidden_changes(action, paths) if paths else {}
    if not forbidden:
        return
    restored = step.restore(forbidden, only_certain=guard.spares_uncertain)
    why = "; ".join(dict.fromkeys(reason.rstrip(".") for reason in forbidden.values()))
    text = f"Something changed {why}."
    if restored.paths:
        text = f"Undid what the check wrote to {few(restored.paths, 8)}: {why}."
    runtime.emit(Notice(f"{text} {restored.advice}".strip(), "warning"))
