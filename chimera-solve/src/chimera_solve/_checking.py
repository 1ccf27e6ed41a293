"""Running the check inside a journal, so that what it writes is governed and can be reverted."""

from __future__ import annotations

import inspect
from contextlib import ExitStack, suppress
from dataclasses import replace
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
    steps: list[Step] = []

    def begin() -> None:
        bytecode = [c.path for c in journal.changes if c.incidental and c.path.endswith(".pyc")]
        steps.append(stack.enter_context(journal.step(None)))
        # The attempt's bytecode may be stale or forged.
        for path in bytecode:
            file = runtime.workspace / path
            with suppress(OSError):
                if file.parent.resolve() == file.parent:
                    file.unlink()

    with ExitStack() as stack:
        await blocking.in_thread(begin, grace=None)
        outcome = await verifier.verify(runtime, options.verify)
        await blocking.in_thread(stack.close, grace=None)
    paths = [change.path for change in steps[0].changes]
    forbidden: dict[str, str] = {}
    for check in checks:
        forbidden |= check.forbidden_changes(action, paths) if paths else {}
        check.observe(action, outcome.output)
    if forbidden:
        steps[0].restore(forbidden)
        why = "; ".join(dict.fromkeys(reason.rstrip(".") for reason in forbidden.values()))
        runtime.emit(
            Notice(f"Undid what the check wrote to {_prompts.some(forbidden)}: {why}.", "warning")
        )
    return replace(outcome, output=runtime.settings.redact(outcome.output))
