"""The one way to run a shell command: confined, bounded in time and output, and without keys."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from chimera._shell import confinement, drivers, options, process
from chimera._shell.background import Process
from chimera._shell.command import Bridge, Command, ShellResult
from chimera._shell.confinement import Confinement
from chimera._shell.hosts import Host
from chimera._shell.output import Live, Output
from chimera.errors import MissingError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from chimera.runtime import Runtime
    from chimera.settings import Setting

__all__ = [
    "SETTINGS",
    "Bridge",
    "Confinement",
    "Host",
    "Process",
    "Sandbox",
    "ShellResult",
    "Witness",
    "always_online",
    "hidden",
    "hosts",
    "run",
    "sandbox",
    "start",
    "status",
    "temp",
    "watch_problem",
]

SETTINGS: Sequence[Setting[object]] = options.ALL

_AUTOMATIC = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")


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

    def explain(self, command: str, output: str, rules: Confinement) -> str:
        """Name a limit of this sandbox alone that a failed command seems to have met, or ""."""
        return ""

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


def hosts(runtime: Runtime) -> Sequence[Host]:
    """Return the hosts that the owner lets the model's commands reach without a question."""
    return runtime.settings[options.HOSTS]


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

    prepared = Command(
        runtime, sandbox(runtime), command, network, bridge, cwd, env, readable, writable
    )
    result = prepared.run(process.Job(take, timeout))
    text = output.text(runtime.settings.redact)
    return prepared.explained(replace(result, output=text), text)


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
    prepared = Command(runtime, sandbox(runtime), command, network, bridge)

    def execute(job: process.Job) -> ShellResult:
        result = prepared.run(job)
        if result.ok or result.interrupted:
            return result
        return prepared.explained(result, started.read(keep=True))

    token = command_step.set(started.step)
    try:
        started._start(execute)
    finally:
        command_step.reset(token)
    return started
