"""Running one command in its sandbox, with its writes on record."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import shell
from chimera.errors import UsageError
from chimera.shell import Bridge, Refusal, ShellResult
from chimera_workspace._shell import confinement, environment, hints, process, restore

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from chimera.runtime import Runtime
    from chimera_workspace._snapshots.step import Step

# Linux refuses a single argument of 128 KiB.
_MAX_COMMAND_BYTES = 120_000
_HINTED = 32_000


class Command:
    """A command, with the sandbox and the environment that it gets."""

    def __init__(
        self,
        runtime: Runtime,
        command: str,
        network: bool,
        bridge: Bridge | None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        readable: Iterable[Path] = (),
        writable: Iterable[Path] = (),
    ) -> None:
        if "\0" in command or len(command.encode(errors="replace")) > _MAX_COMMAND_BYTES:
            raise UsageError(
                f"A command holds no NUL and at most {_MAX_COMMAND_BYTES:,} bytes. "
                "Put it in a script."
            )
        self.mask = runtime.settings.redact
        self._runtime, self._command, self._bridge = runtime, command, bridge
        self._sandbox = shell.sandbox(runtime)
        self._rules: shell.Confinement | None = None
        """None where there is no sandbox."""
        self._folder = folder = (runtime.workspace / (cwd or ".")).resolve()
        if not folder.is_dir():
            raise UsageError(f"Cannot run a command in {folder}: it is not a folder.")
        self._granted = granted = shell.granted(runtime)
        self._variables = environment.without_keys(runtime.settings, granted)
        if self._sandbox:
            runtime.home  # noqa: B018 - it has to exist to be covered.
            readable = [*readable, *runtime.shell_readable]
            if network or (bridge and bridge.downloads):
                writable = [*writable, *confinement.downloads(runtime.settings)]
            self._rules = confinement.build(
                runtime, granted, command, folder, network, readable, writable
            )
            self._variables |= environment.for_sandbox(self._rules)
            if bridge:
                self._rules = replace(self._rules, ports=bridge.ports)
                self._variables.update(bridge.env)
        self._variables |= {**runtime.shell_env, **(env or {})}

    def run(self, job: process.Job, step: Step | None) -> ShellResult:
        """Run it to its end. The output goes to `job`, and what it writes to `step`."""
        sandbox, rules = self._sandbox, self._rules
        bash = shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh"
        argv: Sequence[str] = [bash, "-c", self._command]
        inherited = []
        if self._bridge:
            argv = [*self._bridge.launcher, *argv]
            inherited.append(self._bridge.descriptor)
        started, watch, undone = time.monotonic(), None, ""
        with ExitStack() as recording:
            try:
                starter, exposed = self._record(step, recording, lasting=bool(job.on_terminal))
                if sandbox and rules:
                    watch = restore.Watch(self._runtime, rules, exposed)
                    argv = sandbox.wrap(argv, rules)
                code = process.run(argv, self._folder, self._variables, job, starter, inherited)
            finally:
                if watch:
                    undone = watch.put_back()
        if undone and code == 0:
            code = 1
        return ShellResult(
            code,
            "",
            timed_out=job.cut_short and code == process.TIMED_OUT,
            interrupted=job.cut_short and code == process.INTERRUPTED,
            seconds=time.monotonic() - started,
            sandbox=sandbox.name if sandbox else None,
            note=undone,
            refusal=Refusal("other") if undone else None,
        )

    def explained(self, result: ShellResult, output: str) -> ShellResult:
        """Add to the result what the output suggests that the sandbox refused."""
        if self._sandbox is None or self._rules is None:
            return result
        withheld = self._runtime.settings.environ.keys() - self._variables.keys()
        code, tail = result.exit_code, output[-_HINTED:]
        found = hints.explain(self._command, tail, code, self._rules, withheld)
        if code and (own := self._sandbox.explain(self._command, tail, self._rules)):
            # The sandbox knows its own limit best, but gives only words.
            writes = (hint.refusal for hint in found if hint.refusal.kind == "write")
            found = [hints.Hint(next(writes, Refusal("other")), own)]
        if not found:
            return result
        note = "\n".join([result.note, *(hint.text for hint in found)]).strip()
        return replace(result, note=note, refusal=found[0].refusal)

    def _record(
        self, step: Step | None, until: ExitStack, *, lasting: bool
    ) -> tuple[Executor | None, Sequence[Path]]:
        """Record the writes in `step`: by watching where the sandbox can, or else by comparing.

        Return what must start the command, and the protected paths to compare afterwards.
        """
        sandbox, rules = self._sandbox, self._rules
        exposed = sandbox.unprotected(rules) if sandbox and rules else ()
        if step is None:
            return None, exposed
        if not (sandbox and rules and self._granted.watched and sandbox.watch_problem() is None):
            until.enter_context(step.compare(None, certain=False))
            return None, exposed
        log = until.enter_context(step.watch())
        if lasting:  # Comparing after hours would take back what the person saved meanwhile.
            log.refuse(lambda path: rules.access(Path(path)) != "write", exposed)
            exposed = ()
        return until.enter_context(sandbox.watch(rules, log)), exposed
