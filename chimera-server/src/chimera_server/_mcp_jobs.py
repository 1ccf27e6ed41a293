"""`solve` and `fuse` as tools, so that an MCP client reaches them through the executor too."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from chimera.capabilities import SOLVE, SolveArguments
from chimera.contracts import Capability, Outcome
from chimera.errors import ChimeraError
from chimera.tools.base import Effect, Tool

if TYPE_CHECKING:
    from chimera.conversation import Options
    from chimera.runtime import Runtime

_SOLVE_ARGUMENTS = {
    "task": "What to change.",
    "verify": "A shell command that exits with 0 once the task is done, such as the tests.",
    "max_attempts": "How many times to try.",
    "max_usd": "The most to spend, in US dollars.",
}


def jobs(runtime: Runtime, options: Options) -> dict[str, Tool]:
    """Return those of the two whose plugins are installed."""
    found = runtime.all(Capability)
    kinds = (_Solve, _Fuse)
    return {k.name: k(runtime, found[k.name], options) for k in kinds if k.name in found}


class _Job(Tool):
    def __init__(self, runtime: Runtime, capability: Capability, options: Options) -> None:
        self._runtime, self._options = runtime, options
        self.description, self.parameters = capability.description, capability.parameters

    async def run(self, **arguments: Any) -> str:
        try:
            outcome = await self._invoke(arguments)
        except ChimeraError as error:
            return f"error: {error}"
        verdict = outcome.reason if outcome.ok else f"error: {outcome.reason or 'it failed.'}"
        parts = (verdict, outcome.output, self._runtime.budget.total)
        return "\n\n".join(str(part) for part in parts if part)

    async def _invoke(self, arguments: dict[str, Any]) -> Outcome:
        return await self._runtime.invoke(self.name, arguments)


class _Fuse(_Job):
    name = "fuse"
    effects = ()


class _Solve(_Job):
    """The client cannot loosen the rules: it gets no `allow_test_changes` or `keep_workspace`."""

    name = "solve"
    effects = (Effect.WRITES, Effect.RUNS)
    command_argument = "verify"

    def __init__(self, runtime: Runtime, capability: Capability, options: Options) -> None:
        super().__init__(runtime, capability, options)
        known = capability.parameters["properties"]
        offered = {name: {**known[name], "description": t} for name, t in _SOLVE_ARGUMENTS.items()}
        self.parameters = {**capability.parameters, "properties": offered}

    async def _invoke(self, arguments: dict[str, Any]) -> Outcome:
        runtime, options = self._runtime, self._options
        ledger = runtime.ledger
        if ledger.tainted:
            # A task counts as the user's own words, and these may be a fooled client's.
            raise ChimeraError(
                f"solve is closed after untrusted input from {', '.join(ledger.sources[-3:])}. "
                "Reconnect to start afresh."
            )
        wishes = {"model": options.model, "fuse": options.router == "fusion"}
        # The task must not vouch for later calls. The sources are shared, so taint comes back.
        view = runtime.derive(ledger=replace(ledger, requests=[]))
        asked = cast(SolveArguments, {**arguments, **wishes, "remember": runtime.memory})
        solved = await SOLVE.invoke(view, asked)
        output = "\n\n".join(filter(None, (solved.output, solved.data.get("diff"))))
        return replace(solved, output=output)
