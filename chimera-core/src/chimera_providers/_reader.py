"""What the readers of all three protocols share."""

from __future__ import annotations

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from chimera.events import ReasoningDelta, TextDelta
from chimera.models import Completion, Part, Reasoning, Text, ToolCall
from chimera.providers import ProviderError

Delta = TextDelta | ReasoningDelta

MAX_CALLS = 200
_MAX_CHARACTERS = 20_000_000
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError, OverflowError, RecursionError)


class Reader(ABC):
    """Builds one reply from a stream's events. Whatever is wrong with them is a `ProviderError`."""

    ends_with_done = False
    """A last line of `[DONE]` is proof enough that the reply is whole."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.ended = False
        self.saw_done = False
        self.began = False
        """The model was at work, even if nothing that it wrote has arrived."""
        self.announced_calls = False
        self.size = 0
        """Roughly the characters that the model has written. A keep-alive adds none."""

    def add(self, event: Any) -> list[Delta]:
        """Take an event, and return what it has to show."""
        if event == "[DONE]":
            self.saw_done = True
            self.ended |= self.ends_with_done
            return []
        try:
            return self._add(event)
        except _MALFORMED as error:
            raise _malformed(error) from None

    def completion(self) -> Completion:
        if not self.ended:
            raise ProviderError("the stream ended before the reply did", "transient")
        try:
            return self._completion()
        except _MALFORMED as error:
            raise _malformed(error) from None

    @abstractmethod
    def _add(self, event: Mapping[str, Any]) -> list[Delta]: ...

    @abstractmethod
    def _completion(self) -> Completion: ...

    def _count(self, characters: int) -> None:
        self.size += characters
        if self.size > _MAX_CHARACTERS:
            raise ProviderError(f"the reply is longer than {_MAX_CHARACTERS:,} characters")


def _malformed(error: Exception) -> ProviderError:
    return ProviderError(f"a chunk of the reply is malformed ({error})", "transient")


def new_call_id(prefix: str = "call_") -> str:
    return prefix + os.urandom(6).hex()


def storable(parts: Iterable[Part]) -> list[Part]:
    """Make all text well formed, and give each call a name and an id of its own."""
    result: list[Part] = []
    ids: set[str] = set()
    for part in parts:
        if isinstance(part, ToolCall):
            id = well_formed(part.id)
            if not id or id in ids:
                id = new_call_id()
            ids.add(id)
            name, arguments = well_formed(part.name or "unnamed"), well_formed(part.arguments)
            part = ToolCall(id, name, arguments, extra=part.extra)
        elif isinstance(part, Text | Reasoning):
            part = replace(part, text=well_formed(part.text))
        result.append(part)
    if len(ids) > MAX_CALLS:
        raise ProviderError(f"the reply has more than {MAX_CALLS} tool calls")
    return result


def well_formed(text: str) -> str:
    """Join a surrogate pair that two chunks split, and replace a lone half."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def tokens(*counts: Any) -> int:
    """Return the first count that a provider gave."""
    return max(0, int(next(filter(None, counts), 0)))


def cost(usage: Mapping[str, Any]) -> float | None:
    """Return what a router says that the call cost, with what the user's own key was charged."""
    amounts = [usage.get("cost")]
    if usage.get("is_byok"):
        amounts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    total = 0.0
    for amount in amounts:
        if not (isinstance(amount, int | float) and 0 <= amount < math.inf):
            return None
        total += amount
    return total


def candidates(token: Mapping[str, Any]) -> dict[str, float]:
    """Return the log probabilities of what could have stood in one token's place."""
    listed = token.get("top_logprobs") or [token]
    return {candidate["token"]: float(candidate["logprob"]) for candidate in reversed(listed)}
