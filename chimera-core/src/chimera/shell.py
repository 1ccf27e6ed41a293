"""The one way to run a shell command: confined, bounded in time and output, and without keys.

This is the contract, and the choice of a sandbox. The driver `shell` runs the commands.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from chimera._entry_points import driver
from chimera._shell import options, paths, sandboxes
from chimera._shell.hosts import Host
from chimera._shell.paths import hidden
from chimera._shell.sandboxes import Confinement, Sandbox, Witness
from chimera.errors import MissingError

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from chimera import _workings
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.snapshots import Step

__all__ = [
    "SETTINGS",
    "Bridge",
    "Confinement",
    "Granted",
    "Host",
    "Process",
    "Refusal",
    "Sandbox",
    "ShellResult",
    "Witness",
    "always_online",
    "granted",
    "hidden",
    "hosts",
    "run",
    "sandbox",
    "scratch",
    "start",
    "status",
    "temp",
    "watch_problem",
]

SETTINGS: Sequence[Setting[object]] = options.ALL

_AUTOMATIC = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")


class Refusal(NamedTuple):
    """What the sandbox seems to have refused a command, going by its output."""

    kind: Literal["network", "write", "read", "key", "other"]
    certain: bool = True
    """False if it might have failed so without a sandbox too, as with a refused connection."""
    signs: Sequence[str] = ()
    """For a write, the output's words that show it, in lower case: "permission denied"."""


@dataclass(frozen=True)
class ShellResult:
    """How a command ended, and what it printed."""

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
    refusal: Refusal | None = None
    """The same for programs. Of several, it is the network, then a file, then a key."""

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


class Granted(NamedTuple):
    """What the owner's settings give every command."""

    network: bool
    watched: bool
    writable: Sequence[Path]
    readable: Sequence[Path]
    variables: Mapping[str, str]


class Process:
    """What `start` returns. Its methods work from any thread."""

    pid: int = 0
    """The process from which all of the command's descend."""
    step: Step | None = None
    """What it has written, in the journal of the step that started it."""
    journal: str | None = None
    """The id of that journal."""

    def __init__(self, limit: int, mask: Callable[[str], str]) -> None:
        self._workings: _workings.Process = driver("shell").Process(limit, mask)

    @property
    def result(self) -> ShellResult | None:
        """How it ended, once it has. The output is left to `read`."""
        return self._workings.result

    @property
    def unread(self) -> int:
        """The bytes of output since the last `read`."""
        return self._workings.unread()

    def read(self, *, keep: bool = False) -> str:
        """Return the new output, in the form of `ShellResult.output`. With `keep`, it stays new."""
        return self._workings.read(keep)

    def write(self, text: str) -> None:
        """Type into its terminal, which does not echo."""
        self._workings.write(text)

    def wait(self, seconds: float) -> bool:
        """Say whether it has ended, waiting for that at most `seconds`."""
        return self._workings.wait(seconds)

    def stop(self) -> None:
        """End it and all that it started. Its writes are on record when this returns."""
        self._workings.stop()

    def touched(self) -> Sequence[str]:
        """Name the workspace's paths that it changed since the last call, or is still writing."""
        return self._workings.touched()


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
        kind = sandboxes.load(name)
        if isinstance(kind, str):
            reasons[name] = kind
            continue
        candidate = kind(runtime)
        problem = candidate.problem()
        if problem is None:
            return candidate, reasons
        reasons[name] = problem
    return None, reasons


def watch_problem(runtime: Runtime) -> str | None:
    """Say why a command's writes cannot be told from other people's here, or return None."""
    found = sandbox(runtime)
    if found is None:
        return "there is no sandbox"
    if not runtime.settings[options.WATCH]:
        return "CHIMERA_SANDBOX_WATCH=off"
    return found.watch_problem()


def always_online(runtime: Runtime) -> bool:
    """Say whether every command has the network, even one that does not ask for it."""
    return runtime.settings[options.NETWORK] or sandbox(runtime) is None


def hosts(runtime: Runtime) -> Sequence[Host]:
    """Return the hosts that the owner lets the model's commands reach without a question."""
    return runtime.settings[options.HOSTS]


def granted(runtime: Runtime) -> Granted:
    """Return the owner's exceptions to the sandbox, with the paths resolved."""
    settings = runtime.settings
    return Granted(
        network=settings[options.NETWORK],
        watched=settings[options.WATCH],
        writable=paths.listed(runtime, options.WRITE),
        readable=paths.listed(runtime, options.READ),
        variables={name: value for name in settings[options.ENV] if (value := settings.raw(name))},
    )


def temp(runtime: Runtime) -> Path:
    """Return a folder that commands can read and write under that name, until Chimera exits."""
    folder: Path = driver("shell").temp_for(runtime.workspace)
    return folder


def scratch(purpose: str) -> AbstractContextManager[Path]:
    """Give a new temporary folder for a block. After a kill, a later run removes it."""
    folder: AbstractContextManager[Path] = driver("shell").scratch(purpose)
    return folder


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
    workings = driver("shell")
    prepared = workings.Command(runtime, command, network, bridge, cwd, env, readable, writable)
    result: ShellResult = workings.run(prepared, timeout, limit, show)
    return result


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
    from chimera.snapshots import Step

    prepared = driver("shell").Command(runtime, command, network, bridge)
    process = Process(limit, prepared.mask)
    process.pid, step = process._workings.start(prepared)
    if step:
        process.step, process.journal = Step._around(step), step.journal_id()
    return process
