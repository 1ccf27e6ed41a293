"""The contract of a sandbox, and loading one by name."""

from __future__ import annotations

import functools
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from chimera._entry_points import scan

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from chimera.runtime import Runtime

_GROUP = "chimera.sandboxes"
_OURS = "chimera_tools_builtin."


@dataclass(frozen=True, kw_only=True)
class Confinement:
    """What one command may touch. It may read whatever is not hidden.

    Paths are resolved, and may not exist. Of the rules above a path, the deepest decides.
    """

    cwd: Path
    temp: Path
    """A private folder, also in `writable`, that lasts from one command to the next."""
    writable: Sequence[Path]
    read_only: Sequence[Path]
    hidden: Sequence[Path]
    network: bool
    """Without it, a command reaches only the servers that it starts itself."""
    ports: Sequence[int] = ()
    """The loopback ports of background processes, which it may reach all the same."""

    def access(self, path: Path) -> Literal["write", "read", "none"]:
        """Say what the command may do at a resolved path."""
        for place in (path, *path.parents):
            if place in self.writable:
                return "write"
            if place in self.read_only:
                return "read"
            if place in self.hidden:
                return "none"
        return "read"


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


@functools.cache
def load(name: str) -> type[Sandbox] | str:
    """Return the driver, or why there is none."""
    claims = [entry for entry in scan() if (entry.group, entry.name) == (_GROUP, name)]
    if len(claims) == 1 and claims[0].module.startswith(_OURS):
        # Every turn asks for one of these, and stevedore would be a tenth of a short one's time.
        with suppress(Exception):  # stevedore will say why.
            ours: type[Sandbox] = claims[0].load()
            return ours
    return _drive(name)


def _drive(name: str) -> type[Sandbox] | str:
    import importlib.metadata

    from stevedore.driver import DriverManager
    from stevedore.exception import NoMatches

    class Uncached(DriverManager[Any]):
        def list_entry_points(self) -> list[importlib.metadata.EntryPoint]:
            return list(importlib.metadata.entry_points(group=_GROUP))

    logging.getLogger("stevedore").setLevel(logging.CRITICAL)  # We say what is missing.
    # stevedore's cache can miss a plugin that was installed seconds ago.
    for manager in (DriverManager, Uncached):
        try:
            found: Any = manager(_GROUP, name).driver
        except NoMatches:
            reason = (
                "no installed plugin has it "
                "(chimera-tools-builtin has bubblewrap, landlock and seatbelt)"
            )
        except Exception as error:
            reason = f"it failed to load ({error})"
        else:
            driver: type[Sandbox] = found
            return driver
    return reason
