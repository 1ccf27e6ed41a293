"""The contract for tools. Only the executor calls `Tool.run`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import Any

from chimera.hookspecs import Contribution


class Effect(StrEnum):
    READS_OUTSIDE = "reads_outside"
    """Returns data that someone other than the user may have written."""
    WRITES = "writes"
    SENDS = "sends"
    """Passes data to someone else."""
    DESTROYS = "destroys"
    RUNS = "runs"
    """Runs a shell command, through `chimera.shell`."""


class Tool(Contribution, ABC):
    """Something the model can call.

    `name`, `description`, `parameters` (a JSON Schema) and `run` are all that a tool needs. The
    other attributes tell governance what it does, which it never guesses from a name.
    """

    hook = "tools"
    description: str = ""
    parameters: Mapping[str, Any] = {"type": "object", "properties": {}}

    effects: Collection[Effect] | None = None
    """Empty for a tool that only reads the user's own data. None means undeclared: its output
    is untrusted, and once the turn is tainted it counts as a tool that sends."""
    destinations: Sequence[str] = ()
    """The arguments that say where data goes: a recipient, an account, a URL."""
    trusted_fields: Sequence[str] = ()
    """Keys whose values an outsider cannot word, such as a contact's address. They count only
    when the output is JSON, since free text could forge a field."""
    path_arguments: Sequence[str] = ()
    """The arguments that name every workspace file it writes. Without them, a tool that may
    write has the whole workspace watched."""
    command_argument: str | None = None
    """The argument that holds a shell command."""
    network_argument: str | None = None
    """The boolean argument by which that command asks for the network."""

    @abstractmethod
    def run(self, *args: Any, **kwargs: Any) -> str:
        """Do the work, on a worker thread, with the validated arguments as keywords.

        Report trouble as "error: …". `chimera.blocking` has the way to notice an interruption
        and to wait for a coroutine.
        """

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        """Return the effects of one call, for a tool whose arguments decide them."""
        return self.effects
