"""Regular expressions and globs from the model, which must not be able to hang Chimera."""

from __future__ import annotations

import math
from collections.abc import Callable

import regex

from chimera.errors import UsageError

_MAX_LENGTH = 2000
_MAX_REPEATS = 50_000
_SECONDS = 1.0


class Expression:
    def __init__(self, pattern: str) -> None:
        if len(pattern) > _MAX_LENGTH:
            raise UsageError(f"The pattern is longer than {_MAX_LENGTH} characters.")
        # The engine unrolls counted repeats while compiling, where no timeout applies.
        counts = regex.findall(r"([)}]?)\s*\{(\d+)", pattern)
        nested = math.prod(max(1, int(count)) for group, count in counts if group)
        longest = max((int(count) or 1 for group, count in counts if not group), default=1)
        if nested * longest > _MAX_REPEATS:
            raise UsageError(f"The pattern repeats more than {_MAX_REPEATS:,} times.")
        try:
            self._compiled = regex.compile(pattern, regex.MULTILINE)
        except (regex.error, RecursionError, ValueError, KeyError) as error:
            raise UsageError(f"Not a valid regular expression: {error}.") from None

    def find(self, text: str, start: int = 0) -> int | None:
        """Return where the next match begins."""
        try:
            match = self._compiled.search(text, start, timeout=_SECONDS + len(text) / 5e6)
        except (TimeoutError, MemoryError):
            raise _too_slow() from None
        return match.start() if match else None


def glob(pattern: str) -> Callable[[str], bool]:
    """Return a test of relative paths, with `**`, `{a,b}` and hidden files.

    Brackets also stand for themselves, since web frameworks name folders `[slug]`.
    """
    from wcmatch import glob as wcglob

    if len(pattern) > _MAX_LENGTH:
        raise UsageError(f"The pattern is longer than {_MAX_LENGTH} characters.")
    flags = wcglob.GLOBSTAR | wcglob.BRACE | wcglob.DOTGLOB
    readings = [pattern, pattern.replace("[", r"\[").replace("]", r"\]")]
    try:
        choices = [regex.compile(text) for text in wcglob.translate(readings, flags=flags)[0]]
    except Exception as error:  # wcmatch and bracex keep their errors private.
        raise UsageError(f"Not a valid glob: {error}.") from None

    def matches(path: str) -> bool:
        try:
            return any(choice.match(path, timeout=_SECONDS) for choice in choices)
        except TimeoutError:
            raise _too_slow() from None

    return matches


def _too_slow() -> UsageError:
    return UsageError("The pattern backtracks too much. Avoid a repeat inside a repeat, as (a+)+.")
