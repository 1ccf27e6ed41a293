"""Run a shell command that is no tool call, such as a check, where governance can see it.

The owner's own command is stopped only by a rule of theirs that denies it, and nobody is asked.
Any other command, such as one that a repository's files name, is judged like one of the model's.
Both are in the audit log.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import blocking, shell
from chimera._gate import Gate
from chimera.errors import UsageError
from chimera.events import Event, Judged, ToolFinished
from chimera.governance import Action, Check, Level
from chimera.tools.base import Effect, Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime

__all__ = ["RefusedError", "put_back", "require", "run"]


class RefusedError(UsageError):
    """Governance did not let a command run."""


async def require(runtime: Runtime, command: str, *, name: str, by_owner: bool) -> None:
    """Raise `RefusedError` now if `run` is sure to refuse `command`. Nothing runs, nobody is asked.

    Call it before paying for work whose result the command is to check.
    """
    request = _Request(runtime, command, name, by_owner)
    await request.stop_if_blocked()


async def run(
    runtime: Runtime,
    command: str,
    *,
    name: str,
    by_owner: bool,
    timeout: float,
    env: Mapping[str, str] | None = None,
    limit: int = 16_000,
    writable: Iterable[Path] = (),
    instrumented: str = "",
) -> shell.ShellResult:
    """Run `command` in the sandbox, with no network, or raise `RefusedError`.

    `name` says what it is for, and stands in the audit log where a tool's name would. `timeout`,
    `env`, `limit` and `writable` are those of `shell.run`. No snapshot is taken: a caller that must
    be able to undo what the command writes runs it inside a step of its own journal.

    `instrumented` runs in place of `command`, which is still what is judged and logged. It is the
    same command with the caller's own additions for observing it, such as `set -o pipefail`.
    """
    request = _Request(runtime, command, name, by_owner)
    await request.admit()
    script = instrumented or command
    result = await blocking.in_thread(
        lambda: shell.run(runtime, script, timeout=timeout, env=env, limit=limit, writable=writable)
    )
    await request.record_result(result)
    return result


async def put_back(
    runtime: Runtime, command: str, process: shell.Process, paths: Sequence[str]
) -> str:
    """If a background process had no right to change `paths`, stop it and undo that. Say what.

    `paths` come from `Process.touched`, every so often and once after the process has ended.
    """
    request, gate = _Request(runtime, command, "run_shell", by_owner=False), Gate(runtime)
    checks = runtime.all(Check).values()

    def undo() -> tuple[dict[str, tuple[str, str]], str]:
        if process.step and any(c.forbidden_changes(request.action, paths) for c in checks):
            process.stop()
            return gate.put_back(request.action, process.step)
        return {}, ""

    restored, advice = await blocking.in_thread(undo, grace=None)
    reason = await gate.report_restored(restored, request.call) if restored else ""
    return ". ".join(filter(None, (reason, advice)))


class _Shell(Tool):
    """Describes a command to the checks, which judge tool calls."""

    # The name of the model's own shell, so that the owner's tool lists cover both.
    name = "run_shell"
    effects = (Effect.RUNS,)
    command_argument = "command"

    def run(self, **_: Any) -> str:
        return "error: this tool only describes a command"


class _Request:
    """One command on its way through the checks and into the audit log."""

    def __init__(self, runtime: Runtime, command: str, name: str, by_owner: bool) -> None:
        def show(event: Event) -> None:
            # The caller reports its command in its own way, so no screen draws a tool call.
            if not isinstance(event, Judged | ToolFinished):
                runtime.emit(event)

        self._runtime = runtime.derive(quiet=True, sink=show)
        self._gate = Gate(self._runtime)
        self.action = Action(
            tool=_Shell(),
            arguments={"command": command},
            effects=frozenset(_Shell.effects),
            by_owner=by_owner,
        )
        self._command = runtime.settings.redact(command)
        self.call = ToolFinished(
            call_id=f"call_{os.urandom(6).hex()}",
            tool=name,
            arguments={"command": self._command},
            status="ok",
            output="",
        )

    async def stop_if_blocked(self) -> None:
        for check in self._runtime.all(Check).values():
            reason = self._runtime.settings.redact(await self._objection(check))
            if reason:
                await self._gate.record(self.call, Level.BLOCK, reason, check.name, "blocked", None)
                raise self._refused(f"blocked: {reason.rstrip('.')}.")

    async def admit(self) -> None:
        if self.action.by_owner:
            await self.stop_if_blocked()
            await self._gate.record(self.call, Level.ALLOW, "", "", "allowed", None)
            return
        refusal, _ = await self._gate.admit(self.action, self.call)
        if refusal:
            raise self._refused(refusal)

    async def record_result(self, result: shell.ShellResult) -> None:
        call = replace(self.call, output=result.output, seconds=round(result.seconds, 3))
        if not result.ok:
            call = replace(call, status="error", reason=f"exit code {result.exit_code}")
        await self._runtime.record(call)

    async def _objection(self, check: Check) -> str:
        """Why `check` would never let the command run, or ""."""
        if self.action.by_owner:
            return check.denies(self.action)
        verdict = check.judge(self.action)
        if inspect.isawaitable(verdict):
            verdict = await verdict
        if verdict is None or verdict.level < Level.BLOCK:
            return ""
        return verdict.reason or f"the check {check.name} forbids it"

    def _refused(self, why: str) -> RefusedError:
        return RefusedError(f"The {self.call.tool} command `{self._command}` did not run, {why}")
