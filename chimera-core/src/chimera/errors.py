"""Errors whose message is meant for the user: the cause and the remedy, in a line or two."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path


class ChimeraError(Exception):
    """The work ran and failed."""

    exit_code = 1


class UsageError(ChimeraError):
    """Bad usage, input or settings."""

    exit_code = 2


class UnreadableError(UsageError):
    """One of several files cannot be used. The others may be good."""

    def __init__(self, message: str, path: Path) -> None:
        super().__init__(message)
        self.path = path


class MissingError(ChimeraError):
    """A plugin, key or model is missing."""

    exit_code = 3


class BudgetError(ChimeraError):
    """A call was not sent, because it cannot fit under a spending ceiling."""


class ContextError(ChimeraError):
    """A request is larger than the model's context window."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence naming the known word nearest to `word`, with a leading space, or ""."""
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
