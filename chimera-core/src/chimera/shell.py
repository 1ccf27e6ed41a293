"""The one way to run a shell command: confined, bounded in time and output, and without keys."""

from __future__ import annotations

import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from chimera._shell import confinement, drivers, environment, hints, options, process, restore
from chimera._shell.background import Process
from chimera._shell.confinement import Confinement
from chimera._shell.output import Live, Output
from chimera.errors import MissingError, UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from chimera.runtime import Runtime
    from chimera.settings import Setting

__all__ = [
    "SETTINGS",
    "Bridge",
    "Confinement",
    "Process",
    "Sandbox",
    "ShellResult",
    "Witness",
    "always_online",
    "hidden",
    "run",
    "sandbox",
    "start",
    "status",
    "temp",
    "watch_problem",
]

SETTINGS: Sequence[Setting[object]] = options.ALL

_AUTOMATIC = ("bubblewrap", "landlock")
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
    """A way from an offline command to the servers of background processes."""

    launcher: Sequence[str]
    """A program that runs inside the sandbox, with the command's own line as further arguments."""
    descriptor: int
    """An open file that it inherits."""
    ports: Sequence[int]


class Witness(Protocol):
    """Hears what a command writes, from the sandbox that watches it. Paths are resolved."""

    def covers(self, path: str) -> bool:
        """Say whether it wants to hear of a path."""

    def before(self, path: str) -> None:
        """The command may be about to change a path. If this raises `OSError`, it must not."""

    def after(self, path: str) -> None:
        """The command is done with a path, until the next `before`."""

    def doubt(self, path: str) -> None:
        """Someone else may have changed a path between `before` and `after`."""

    def doubts(self, path: str) -> bool:
        """Say whether that was said of a path."""


class Sandbox(ABC):
    """A way to confine a command, named in the entry-point group `chimera.sandboxes`.

    One is made for every command, so a driver caches whatever is slow to find out.
    """

    name: ClassVar[str]

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @abstractmethod
    def problem(self) -> str | None:
        """Say why it cannot work on this machine, or return None."""

    @abstractmethod
    def wrap(self, argv: Sequence[str], rules: Confinement) -> Sequence[str]:
        """Return the command line that runs `argv` under `rules`, and dies with its group."""

    def unprotected(self, rules: Confinement) -> Sequence[Path]:
        """Name the hidden and read-only paths that a command could change all the same.

        Those that snapshots do not cover are compared after the command, and put back.
        """
        return ()

    def limits(self) -> Sequence[str]:
        """Say what it cannot enforce on this machine, a sentence each."""
        return ()

    def watch_problem(self) -> str | None:
        """Say why `watch` cannot work on this machine, or return None."""
        return f"{self.name} does not watch commands"

    def watch(self, rules: Confinement, witness: Witness) -> AbstractContextManager[Executor]:
        """Yield an executor, and tell `witness` what the processes that it starts write.

        It is entered before `wrap` is called, and left once the command has ended.
        """
        raise NotImplementedError


def sandbox(runtime: Runtime) -> Sandbox | None:
    """Return the sandbox in force, or None if commands run unconfined. Cheap after the first call.

    Raises `MissingError` if `CHIMERA_SANDBOX` names one that cannot work.
    """
    chosen = runtime.settings[options.SANDBOX]
    found, reasons = status(runtime)
    if found is None and chosen not in ("auto", "off"):
        raise MissingError(f"CHIMERA_SANDBOX={chosen} cannot work: {reasons[chosen]}.")
    return found


def status(runtime: Runtime) -> tuple[Sandbox | None, Mapping[str, str]]:
    """Return the sandbox in force, and by name why each one tried before it was passed over."""
    chosen = runtime.settings[options.SANDBOX]
    reasons: dict[str, str] = {}
    for name in {"auto": _AUTOMATIC, "off": ()}.get(chosen, (chosen,)):
        driver = drivers.load(name)
        if isinstance(driver, str):
            reasons[name] = driver
            continue
        candidate = driver(runtime)
        problem = candidate.problem()
        if problem is None:
            return candidate, reasons
        reasons[name] = problem
    return None, reasons


def watch_problem(runtime: Runtime) -> str | None:
    """Say why a command's writes cannot be told from other people's here, or return None."""
    driver = sandbox(runtime)
    if driver is None:
        return "there is no sandbox"
    if not runtime.settings[options.WATCH]:
        return "CHIMERA_SANDBOX_WATCH=off"
    return driver.watch_problem()


def always_online(runtime: Runtime) -> bool:
    """Say whether every command has the network, even one that does not ask for it."""
    return runtime.settings[options.NETWORK] or sandbox(runtime) is None


def hidden(runtime: Runtime) -> Sequence[Path]:
    """Return the resolved paths that the model may not read: the home, config and credentials."""
    return confinement.hidden(runtime)


def temp(runtime: Runtime) -> Path:
    """Return a folder that commands can read and write under that name, until Chimera exits."""
    return confinement.temp_for(runtime.workspace)


def run(
    runtime: Runtime,
    command: str,
    *,
    timeout: float,
    network: bool = False,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    readable: Iterable[Path] = (),
    writable: Iterable[Path] = (),
    limit: int = 16_000,
    show: Callable[[str], None] | None = None,
    bridge: Bridge | None = None,
) -> ShellResult:
    """Run `command` in bash, with no input, and end whatever it left running.

    It blocks, so call it through `blocking.in_thread`, whose cancellation ends the command. It
    asks no one: the caller has decided that the command may run. The command can write in
    `runtime.workspace`, `writable` and `$TMPDIR`, and read `readable` even inside a hidden folder.
    `env` is added to the environment as it is, and `limit` bounds the output in characters.
    `runtime.shell_env` and `runtime.shell_readable` apply too. Inside `Journal.commands`, what
    the command writes is recorded. `show` gets the output in whole lines while it runs.
    """
    output, live = Output(limit), Live(show, runtime.settings.redact)

    def take(data: bytes) -> None:
        output.add(data)
        live.add(data)

    command_line = _Command(runtime, command, network, bridge, cwd, env or {}, readable, writable)
    result = command_line.run(process.Job(take, timeout))
    text = output.text(runtime.settings.redact)
    return command_line.explained(replace(result, output=text), text)


def start(
    runtime: Runtime,
    command: str,
    *,
    network: bool = False,
    limit: int = 16_000,
    bridge: Bridge | None = None,
) -> Process:
    """Start `command` as `run` would, but on a terminal, and return while it runs.

    It ends when it is stopped or Chimera ends. Inside `Journal.commands`, all that it writes goes
    to that journal, and reverting the journal stops it first.
    """
    from chimera._snapshots.step import command_step

    started = Process(limit, runtime.settings.redact)
    if step := command_step.get():
        started.step = step._outlasting(started.stop)
    command_line = _Command(runtime, command, network, bridge, None, {}, (), ())

    def execute(job: process.Job) -> ShellResult:
        result = command_line.run(job)
        if result.ok or result.interrupted:
            return result
        return command_line.explained(result, started.read(keep=True))

    token = command_step.set(started.step)
    try:
        started._start(execute)
    finally:
        command_step.reset(token)
    return started


class _Command:
    """A command, with the sandbox and the environment that it gets."""

    def __init__(
        self,
        runtime: Runtime,
        command: str,
        network: bool,
        bridge: Bridge | None,
        cwd: Path | None,
        env: Mapping[str, str],
        readable: Iterable[Path],
        writable: Iterable[Path],
    ) -> None:
        if "\0" in command or len(command.encode(errors="replace")) > _MAX_COMMAND_BYTES:
            raise UsageError(
                f"A command holds no NUL and at most {_MAX_COMMAND_BYTES:,} bytes. "
                "Put it in a script."
            )
        self._runtime, self._command, self._bridge = runtime, command, bridge
        self._driver, self._rules = sandbox(runtime), None
        self._folder = folder = (runtime.workspace / (cwd or ".")).resolve()
        if not folder.is_dir():
            raise UsageError(f"Cannot run a command in {folder}: it is not a folder.")
        self._variables = environment.without_keys(runtime.settings)
        if self._driver:
            runtime.home  # noqa: B018 - it has to exist to be covered.
            readable = [*readable, *runtime.shell_readable]
            rules = confinement.build(runtime, command, folder, network, readable, writable)
            self._rules = replace(rules, ports=bridge.ports if bridge else ())
            self._variables |= environment.for_sandbox(rules)
        self._variables |= {**runtime.shell_env, **env}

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
        if self._rules is None:
            return result
        withheld = self._runtime.settings.environ.keys() - self._variables.keys()
        code, tail = result.exit_code, output[-_HINTED:]
        hint = hints.explain(self._command, tail, code, self._rules, withheld)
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
        if not (driver and rules and watch_problem(self._runtime) is None):
            until.enter_context(step._compare(None, certain=False))
            return None, exposed
        log = until.enter_context(step._watch())
        if lasting:  # Comparing after hours would take back what the person saved meanwhile.
            log.refuse(lambda path: rules.access(Path(path)) != "write", exposed)
            exposed = ()
        return until.enter_context(driver.watch(rules, log)), exposed
