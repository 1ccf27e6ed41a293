"""The contract for tools. Only the executor calls `Tool.run`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from chimera.hookspecs import Contribution

_show_progress: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)


class Effect(StrEnum):
    READS_OUTSIDE = "reads_outside"
    """Returns data that someone other than the user may have written."""
    WRITES = "writes"
    SENDS = "sends"
    """Passes data to someone else."""
    DESTROYS = "destroys"
    RUNS = "runs"
    """Runs a shell command, through `chimera.shell`."""


@dataclass(frozen=True)
class ToolResult:
    """What a call gives back, for a tool that has more to say than text."""

    text: str = ""
    """For the model. Without any, it is shown `data` as JSON."""
    _: KW_ONLY
    images: Sequence[str] = ()
    """Pictures for the model, as `data:` URLs."""
    data: Any = None
    """For programs and screens. It holds only what JSON can."""
    error: bool = False
    """The call failed, and `text` says why."""


def progress(text: str) -> None:
    """From inside `Tool.run`, show output while the call goes on. The model does not see it.

    Give whole lines, since secrets are masked one piece at a time.
    """
    if show := _show_progress.get():
        show(text)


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
    searches_web: bool = False
    """Its output is a search engine's results, so a few of its links may be opened unasked."""
    path_arguments: Sequence[str] = ()
    """The arguments that name every workspace file it writes. Without them, a tool that may
    write has the whole workspace watched."""
    command_argument: str | None = None
    """The argument that holds a shell command."""
    network_argument: str | None = None
    """The boolean argument by which that command asks for the network."""
    hosts_argument: str | None = None
    """The list argument by which it asks for some hosts only."""
    concurrent: bool | None = None
    """Whether its calls in one reply may run at once. None means only if it just reads."""

    @abstractmethod
    def run(self, *args: Any, **kwargs: Any) -> str | ToolResult | Awaitable[str | ToolResult]:
        """Do the work, with the validated arguments as keywords.

        A plain method runs on a worker thread, and `chimera.blocking` tells it of an
        interruption. A tool that waits on other work is `async`: it holds no thread, and is
        cancelled. Text that begins with "error:" reports trouble.
        """

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        """Return the effects of one call, for a tool whose arguments decide them."""
        return self.effects
