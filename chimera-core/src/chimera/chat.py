"""What the terminal surfaces of a conversation share: their flags, their start and their end."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path

from chimera._entry_points import driver
from chimera.contracts import Outcome
from chimera.conversation import Conversation
from chimera.display import describe
from chimera.runtime import Runtime

__all__ = ["Begin", "command", "describe", "greeting", "last_word", "mentions", "warm_up"]

Begin = Callable[[Runtime], Awaitable[Conversation]]
"""Opens the conversation that the flags ask for, on a view with the surface's sink and approver."""


def command(
    surface: Callable[[Runtime, Begin], Awaitable[Outcome]], help: str, *, assistant: bool = False
) -> Callable[..., None]:
    """Return a command that takes `chat`'s flags and runs `surface`."""
    run: Callable[..., None] = driver("chat").command(surface, help, assistant=assistant)
    return run


def greeting(conversation: Conversation) -> str:
    """Say which thread this is, and how much of it the model is given."""
    text: str = driver("chat").greeting(conversation._workings)
    return text


def last_word(text: str) -> str:
    """Return the word that is being typed at the end of `text`, or "" after a space."""
    return text.replace("\n", " ").rpartition(" ")[2]


def mentions(workspace: Path, word: str) -> list[str]:
    """Complete `@word`: with the names in its folder, or else with files of that name anywhere."""
    completions: list[str] = driver("chat").mentions(workspace, word)
    return completions


async def warm_up(conversation: Conversation, *modules: str) -> None:
    """Import what the first turn will need, and `modules`, while the person types."""
    await driver("chat").warm_up(conversation, "chimera._sockets", *modules)
