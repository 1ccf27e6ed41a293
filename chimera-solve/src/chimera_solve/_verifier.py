"""The `command` verifier: a shell command that must exit with 0, having really tested."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.contracts import Outcome, Verifier

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class CommandVerifier(Verifier):
    name = "command"

    async def verify(self, runtime: Runtime, check: str) -> Outcome:
        """Run `check` in the sandbox. Raises `UsageError` if no change of the code could help."""
        from chimera_solve._evidence.commands import run_command

        run = await run_command(runtime, check, by_owner=True)
        data = {"exit_code": run.exit_code, "unusable": run.unusable}
        return Outcome(run.ok, run.output, reason=run.reason, data=data)
