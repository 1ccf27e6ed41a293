"""Running one command in its sandbox, with its writes on record."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from chimera._shell import confinement, environment, options, process, restore
from chimera.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from chimera.runtime import Runtime
    from chimera.shell import Sandbox

# Linux refuses a single argument of 128 KiB.
_MAX_COMMAND_BYTES = 120_000
_HINTED = 32_000


@dataclass(frozen=True)
class ShellResult:
    exit_code: int
    """128 plus the number of a signal that ended it; 124 after a timeout, 130 if interrupted."""
    output: str
    """Standard output and error together, with secrets masked and the middle cut if long."""
    _: KW_ONLY
    timed_out: bool = False
    interrupted: bool = False
    seconds: float = 0.0
    sandbox: str | None = None
    note: str = ""
    """What the sandbox seems to have refused and the setting that allows it, or what it undid."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


@dataclass(frozen=True)
class Bridge:
    """A way from an offline command to the servers of background processes, and to a proxy."""

    launcher: Sequence[str]
    """A program that runs inside the sandbox, with the command's own line as further arguments."""
    descriptor: int
    """An open file that it inherits."""
    ports: Sequence[int]
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that lead programs to the proxy."""
    downloads: bool = False
    """The command asked for hosts, so it may write where package managers keep downloads."""


class Command:
    """A command, with the sandbox and the environment that it gets."""

    def __init__(
        self,
        runtime: Runtime,
        driver: Sandbox | None,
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
        self._runtime, self._command, self._bridge = runtime, command, bridge
        self._driver, self._rules = driver, None
        self._folder = folder = (runtime.workspace / (cwd or ".")).resolve()
        if not folder.is_dir():
            raise UsageError(f"Cannot run a command in {folder}: it is not a folder.")
        self._variables = environment.without_keys(runtime.settings)
        if self._driver:
            runtime.home  # noqa: B018 - it has to exist to be covered.
            readable = [*readable, *runtime.shell_readable]
            if network or (bridge and bridge.downloads):
                writable = [*writable, *confinement.downloads(runtime.settings)]
            rules = confinement.build(runtime, command, folder, network, readable, writable)
            self._rules = replace(rules, ports=bridge.ports if bridge else ())
            self._variables |= environment.for_sandbox(rules)
            self._variables.update(bridge.env if bridge else {})
        self._variables |= {**runtime.shell_env, **(env or {})}

    def run(self, job: process.Job) -> ShellResult:
        """Run it to its end. The output goes to `job`."""
        driver, rules, bridge = self._driver, self._rules, self._bridge
        bash = shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh"
        argv: Sequence[str] = [*(bridge.launcher if bridge else ()), bash, "-c", self._command]
        inherited = [bridge.descriptor] if bridge else []
        started, watch = time.monotonic(), None
        with ExitStack() as recording:
            try:
                starter, exposed = self._record(recording, lasting=bool(job.on_terminal))
                if driver and rules:
                    watch = restore.Watch(self._runtime, rules, exposed)
                    argv = driver.wrap(argv, rules)
                code = process.run(argv, self._folder, self._variables, job, starter, inherited)
            finally:
                undone = watch.put_back() if watch else ""
        return ShellResult(
            code or (1 if undone else 0),
            "",
            timed_out=job.cut_short and code == process.TIMED_OUT,
            interrupted=job.cut_short and code == process.INTERRUPTED,
            seconds=time.monotonic() - started,
            sandbox=driver.name if driver else None,
            note=undone,
        )

    def explained(self, result: ShellResult, output: str) -> ShellResult:
        """Add to the note what the output suggests that the sandbox refused."""
        if self._driver is None or self._rules is None:
            return result
        from chimera._shell import hints

        withheld = self._runtime.settings.environ.keys() - self._variables.keys()
        code, tail = result.exit_code, output[-_HINTED:]
        hint = hints.explain(self._command, tail, code, self._rules, withheld)
        if code:
            hint = self._driver.explain(self._command, tail, self._rules) or hint
        return replace(result, note="\n".join(filter(None, (result.note, hint))))

    def _record(self, until: ExitStack, *, lasting: bool) -> tuple[Executor | None, Sequence[Path]]:
        """Record the writes in the current step, if any.

        Return what must start the command, and the protected paths to compare afterwards.
        """
        from chimera._snapshots.step import command_step

        step, driver, rules = command_step.get(), self._driver, self._rules
        exposed = driver.unprotected(rules) if driver and rules else ()
        if step is None:
            return None, exposed
        watches = self._runtime.settings[options.WATCH]
        if not (driver and rules and watches and driver.watch_problem() is None):
            until.enter_context(step._compare(None, certain=False))
            return None, exposed
        log = until.enter_context(step._watch())
        if lasting:  # Comparing after hours would take back what the person saved meanwhile.
            log.refuse(lambda path: rules.access(Path(path)) != "write", exposed)
            exposed = ()
        return until.enter_context(driver.watch(rules, log)), exposed
