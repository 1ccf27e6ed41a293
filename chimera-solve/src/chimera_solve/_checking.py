"""Running the check inside a journal, so that what it writes is governed and can be reverted."""

from __future__ import annotations

import inspect
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from chimera import blocking
from chimera.contracts import Outcome, Verifier
from chimera.events import Notice
from chimera.governance import Action, Check
from chimera.tools.base import Effect, Tool
from chimera_solve import _prompts

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal, Step
    from chimera_solve._options import Options


class _Verify(Tool):
    """Describes the check to governance. It runs the model's code, so the same limits apply."""

    name = "verify"
    effects = (Effect.RUNS,)
    command_argument = "command"

    def run(self, **_: Any) -> str:
        return "error: solve runs the check itself"


async def run_check(runtime: Runtime, options: Options, journal: Journal) -> Outcome:
    verifier = runtime.one(Verifier, options.verifier)
    checks = list(runtime.all(Check).values())
    action = Action(
        tool=_Verify(),
        arguments={"command": options.verify},
        effects=frozenset(_Verify.effects),
        by_owner=True,
    )
    for check in checks:
        # The owner wrote the command, so no verdict stops it. Checks note how things stand.
        if inspect.isawaitable(verdict := check.judge(action)):
            await verdict
    await blocking.in_thread(lambda: _remove_bytecode(runtime, journal), grace=None)
    with journal.commands() as step:
        outcome = await verifier.verify(runtime, options.verify)
    for check in sorted(checks, key=lambda check: check.spares_uncertain):
        await blocking.in_thread(partial(_put_back, runtime, check, action, step), grace=None)
        check.observe(action, outcome.output)
    return replace(outcome, output=runtime.settings.redact(outcome.output))


def _remove_bytecode(runtime: Runtime, journal: Journal) -> None:
    """The attempt's bytecode may be stale or forged."""
    names = [c.path for c in journal.changes if c.incidental and c.path.endswith(".pyc")]
    bytecode = [runtime.workspace / name for name in names]
    with journal.step(bytecode):
        for file in bytecode:
            with suppress(OSError):
                if file.parent.resolve() == file.parent:
                    file.unlink()


def _put_back(runtime: Runtime, check: Check, action: Action, step: Step) -> None:
    paths = [change.path for change in step.changes]
    forbidden = check.forbidden_changes(action, paths) if paths else {}
    if not forbidden:
        return
    restored = step.restore(forbidden, only_certain=check.spares_uncertain)
    why = "; ".join(dict.fromkeys(reason.rstrip(".") for reason in forbidden.values()))
    text = f"Something changed {why}."
    if restored.paths:
        text = f"Undid what the check wrote to {_prompts.some(restored.paths)}: {why}."
    runtime.emit(Notice(f"{text} {restored.advice}".strip(), "warning"))
