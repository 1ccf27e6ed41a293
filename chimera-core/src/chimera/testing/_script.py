"""What a scripted model says."""

from __future__ import annotations

import itertools
import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, TypeVar

from chimera.models import ToolCall, Usage

_Asked = TypeVar("_Asked")
_ids = itertools.count(1)


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """Return a tool call with a fresh id."""
    return ToolCall(f"call_{next(_ids)}", tool, json.dumps(arguments))


@dataclass(frozen=True)
class Reply:
    """One reply in full. In a script, a string or a `call(…)` is short for one."""

    text: str = ""
    _: KW_ONLY
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    finish: Literal["stop", "length"] = "stop"
    usage: Usage | None = field(default_factory=lambda: Usage(input_tokens=100, output_tokens=10))
    logprobs: Sequence[Mapping[str, float]] = ()
    delay: float = 0.0
    """Seconds before the reply begins."""
    status: int = 200
    """Any other makes the reply an HTTP error, with `text` as its message."""
    headers: Mapping[str, str] = field(default_factory=dict)
    chunks: Sequence[Mapping[str, Any] | str] | None = None
    """Server only: the exact events to stream, with no `[DONE]` added. A string is a raw line."""


@dataclass(frozen=True)
class Received:
    """One request as it arrived. Header names are in lower case."""

    path: str
    headers: Mapping[str, str]
    body: Mapping[str, Any]
    size: int

    @property
    def text(self) -> str:
        """The text of every message."""
        texts = [self.body["system"]] if "system" in self.body else []
        for name in ("messages", "input", "contents"):
            for item in self.body.get(name, ()):
                texts.append(item.get("content") or item.get("output") or item.get("parts") or "")
        return "\n".join(map(str, texts))


Line = Reply | ToolCall | str


class Script(Generic[_Asked]):
    """Replies in order, and after them `otherwise`. A function gets the request and gives one."""

    def __init__(
        self,
        *replies: Line | Callable[[_Asked], Line],
        otherwise: Line | Callable[[_Asked], Line] | None = None,
    ) -> None:
        self.replies = deque(replies)
        self.otherwise = otherwise
        self.requests: list[_Asked] = []

    def add(self, *replies: Line | Callable[[_Asked], Line]) -> None:
        self.replies.extend(replies)

    def _next(self, request: _Asked) -> Reply:
        self.requests.append(request)
        try:
            entry = self.replies.popleft()
        except IndexError:
            spent = Reply("the script has no reply left", status=400)
            entry = spent if self.otherwise is None else self.otherwise
        line = entry(request) if callable(entry) else entry
        if isinstance(line, ToolCall):
            return Reply(calls=[line])
        return Reply(line) if isinstance(line, str) else line


def pieces(text: str) -> list[str]:
    """Cut text up as a stream would."""
    size = max(8, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]
