"""The one way to run a shell command: confined, bounded in time and output, and without keys."""

from __future__ import annotations

import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from chimera._shell import confinement, drivers, environment, hints, options, process, restore
from chimera._shell.confinement import Confinement
from chimera.errors import MissingError, UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from chimera.runtime import Runtime
    from chimera.settings import Setting

__all__ = [
    "SETTINGS",
    "Confinement",
    "Sandbox",
    "ShellResult",
    "Witness",
    "always_online",
    "hidden",
    "run",
    "sandbox",
    "status",
    "watch_problem",
]

SETTINGS: Sequence[Setting[object]] = options.ALL

_AUTOMATIC = ("bubblewrap", "landlock")
# Linux refuses a single argument of 128 KiB.
_MAX_COMMAND_BYTES = 120_000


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
) -> ShellResult:
    """Run `command` in bash, with no input, and end whatever it left running.

    It blocks, so call it through `blocking.in_thread`, whose cancellation ends the command. It
    asks no one: the caller has decided that the command may run. The command can write in
    `runtime.workspace`, `writable` and `$TMPDIR`, and read `readable` even inside a hidden folder.
    `env` is added to the environment as it is, and `limit` bounds the output in characters.
    `runtime.shell_env` and `runtime.shell_readable` apply too. Inside `Journal.commands`, what
    the command writes is recorded.
    """
    if "\0" in command or len(command.encode(errors="replace")) > _MAX_COMMAND_BYTES:
        raise UsageError(
            f"A command holds no NUL and at most {_MAX_COMMAND_BYTES:,} bytes. Put it in a script."
        )
    driver = sandbox(runtime)
    folder = (runtime.workspace / (cwd or ".")).resolve()
    if not folder.is_dir():
        raise UsageError(f"Cannot run a command in {folder}: it is not a folder.")
    argv: Sequence[str] = [shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh", "-c", command]
    variables = environment.without_keys(runtime.settings)
    rules, watch = None, None
    if driver:
        runtime.home  # noqa: B018 - it has to exist to be covered.
        readable = [*readable, *runtime.shell_readable]
        rules = confinement.build(runtime, command, folder, network, readable, writable)
        variables |= environment.for_sandbox(rules)
        watch = restore.Watch(runtime, rules, driver.unprotected(rules))
    variables |= {**runtime.shell_env, **(env or {})}
    started = time.monotonic()
    with ExitStack() as recording:
        try:
            starter = _record(runtime, driver, rules, recording)
            if driver and rules:
                argv = driver.wrap(argv, rules)
            ended = process.run(argv, folder, variables, timeout, limit, starter)
        finally:
            undone = watch.put_back() if watch else ""
    output = ended.output.text(runtime.settings.redact)
    withheld = runtime.settings.environ.keys() - variables.keys()
    hint = hints.explain(command, output, ended.code, rules, withheld) if rules else ""
    return ShellResult(
        ended.code or (1 if undone else 0),
        output,
        timed_out=ended.timed_out,
        interrupted=ended.interrupted,
        seconds=time.monotonic() - started,
        sandbox=driver.name if driver else None,
        note="\n".join(filter(None, (undone, hint))),
    )


def _record(
    runtime: Runtime, driver: Sandbox | None, rules: Confinement | None, until: ExitStack
) -> Executor | None:
    """Record a command's writes in the current step, if any. Return what must start it."""
    from chimera._snapshots.journal import command_step

    step = command_step.get()
    if step is None:
        return None
    if driver and rules and watch_problem(runtime) is None:
        return until.enter_context(driver.watch(rules, until.enter_context(step._watch())))
    until.enter_context(step._compare(None, certain=False))
    return None
