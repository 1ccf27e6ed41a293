"""Messages that remember what was worked out from them, so a step need not redo its history."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

_M = TypeVar("_M")
_T = TypeVar("_T")


class Transcript(tuple[Any, ...]):
    """A conversation as it stood at one step. Whatever edits it gets a plain tuple."""

    _folds: dict[Hashable, tuple[int, Any]]

    def __new__(cls, messages: Sequence[Any] = ()) -> Transcript:
        transcript = super().__new__(cls, messages)
        transcript._folds = {}
        return transcript

    def grown_to(self, messages: Sequence[Any]) -> Transcript:
        """Return the transcript of `messages`, which must begin with this one's."""
        longer = Transcript(messages)
        longer._folds = dict(self._folds)
        return longer


def fold(
    messages: Sequence[_M],
    key: Hashable,
    start: _T,
    add: Callable[[_T, Sequence[_M]], _T],
) -> _T:
    """Return `add(start, messages)`. A transcript goes on from its last result under `key`."""
    if not isinstance(messages, Transcript):
        return add(start, messages)
    done, value = messages._folds.get(key, (0, start))
    if done < len(messages):
        value = add(value, messages[done:])
        messages._folds[key] = len(messages), value
    result: _T = value
    return result
