"""The one reducer. It folds events into the items that a screen shows, live or on replay.

    display = Display(draw)
    conversation = await Conversation.open(runtime.derive(sink=display))
    display.replay(conversation.turns)

A surface only draws items. It adds `Typed` before it handles a line, and `Handled` after.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from chimera._entry_points import driver
from chimera.errors import ChimeraError
from chimera.events import Event, Progress, ToolStarted

if TYPE_CHECKING:
    from chimera.conversation import Turn
    from chimera.settings import Settings

__all__ = ["Display", "Handled", "Item", "Typed", "describe"]


@dataclass(frozen=True)
class Typed(Event):
    """The person sent a message or a command."""

    text: str


@dataclass(frozen=True)
class Handled(Event):
    """What was typed is over: done, `stopped` by the person, or failed with `error`."""

    stopped: bool = False
    error: str = ""

    @classmethod
    def failing(cls, error: Exception, settings: Settings) -> Handled:
        """Word an error, with no secret in it. One that we did not foresee is named by type."""
        text = str(error)
        if not isinstance(error, ChimeraError):
            text = f"{type(error).__name__}: {text}"
        return cls(error=settings.redact(text))


@dataclass(frozen=True)
class Item:
    """One thing on a screen. A surface that does not know its `type` shows `text`, if any.

    docs/reference/api.md lists the types, with the `data` of each.
    """

    id: int
    """Counts up from 0. A changed item keeps its id, and so its place."""
    turn: int
    type: str
    text: str = ""
    level: str = "info"
    status: str = "done"
    """Or "running", "stopped", or the status that a tool's call finished with."""
    data: Mapping[str, Any] = field(default_factory=dict)


class Display:
    """A sink, for one thread at a time. It keeps only the items that may still change.

    `draw` gets each new item with None, and each changed one with what it was before.
    """

    def __init__(self, draw: Callable[[Item, Item | None], None]) -> None:
        self._reducer = driver("display").Reducer(draw)

    def __call__(self, event: Event) -> None:
        self._reducer.fold(event)

    @property
    def progress(self) -> Progress | None:
        """The long work under way, until there is something else to show."""
        progress: Progress | None = self._reducer.progress
        return progress

    def replay(self, turns: Sequence[Turn], start: int = 0) -> None:
        """Draw a thread from turn number `start` on, as it was drawn when it happened."""
        for number, turn in enumerate(turns[start:], start):
            for event in driver("conversation").as_it_happened(turn, number):
                self(event)


def describe(call: ToolStarted) -> str:
    """Sum a call up in one line."""
    line: str = driver("display").describe(call)
    return line
