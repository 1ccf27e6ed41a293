"""Keeping a growing conversation inside the model's context window."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING

from chimera._transcript import Transcript
from chimera.errors import ContextError
from chimera.events import Notice
from chimera.governance import fence
from chimera.models import Message, ModelInfo, Request
from chimera.text import head_and_tail

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_DROPPED = "[This earlier result was removed to save room. Call the tool again if you need it.]"
_SHORTEST = 400
_UNKNOWN_WINDOW = 128_000
_MOST_FOR_REPLY = 8192


class Window:
    """The room that one turn's requests have."""

    def __init__(self, info: ModelInfo) -> None:
        size = info.context_window or _UNKNOWN_WINDOW
        self.room = size - min(size // 8, _MOST_FOR_REPLY)
        self.room_for_messages = self.room
        """What the latest request's tools left of it."""
        self._sent = Transcript()
        self._known: list[Message] = []  # The same, as a list: two lists compare without a copy.

    def fit(self, runtime: Runtime, request: Request, messages: list[Message]) -> Request:
        """Return `request` with `messages`, which are first shrunk in place if they must be."""
        self.room_for_messages = self.room - request.tokens
        self._known += messages[len(self._known) :]
        if self._known != messages:  # What the transcript remembers was about other messages.
            self._known, self._sent = list(messages), Transcript()
        self._sent = self._sent.grown_to(messages)
        whole = replace(request, messages=self._sent)
        if whole.tokens <= self.room:
            return whole
        fit(messages, self.room_for_messages)
        runtime.emit(Notice("Tool results were shortened to fit the context window."))
        return replace(request, messages=tuple(messages))

    def narrow(self, refused: Request) -> None:
        """Assume a window well below the size of a request that did not fit."""
        self.room = min(self.room, refused.tokens * 2 // 3)


def fit(messages: list[Message], room: int) -> None:
    """Shrink tool traffic in place until the messages take at most `room` tokens.

    Older results go first, and well below the limit, so that the prefix then stays stable for a
    while. Calls and results stay paired.
    """
    size = Request(messages).tokens
    newest = max((i for i, m in enumerate(messages) if m.role != "tool"), default=0)
    for index, message in enumerate(messages[:newest]):
        if size <= room * 0.7:
            break
        messages[index] = _stub(message)
        size += messages[index].tokens - message.tokens
    latest = messages[newest + 1 :]
    limit = max((len(message.content) for message in latest), default=0)
    while size > room and limit > _SHORTEST:
        limit = max(_SHORTEST, limit * 3 // 4)
        messages[newest + 1 :] = [_cut(message, limit) for message in latest]
        size = Request(messages).tokens
    if size > room:
        raise ContextError(f"about {size:,} tokens are needed, and there is room for {room:,}")


def _stub(message: Message) -> Message:
    if message.role == "tool" and len(message.content) > _SHORTEST:
        return replace(message, content=_DROPPED)
    if any(len(call.arguments) > 5 * _SHORTEST for call in message.tool_calls):
        calls = (
            replace(call, arguments=_brief(call.sendable_arguments)) for call in message.tool_calls
        )
        return replace(message, tool_calls=tuple(calls))
    return message


def _brief(arguments: str) -> str:
    values = json.loads(arguments).items()
    return json.dumps(
        {k: head_and_tail(v, _SHORTEST) if isinstance(v, str) else v for k, v in values}
    )


def _cut(message: Message, limit: int) -> Message:
    text = head_and_tail(message.content, limit, "ask for a smaller part")
    opening, closing = fence("").split("\n\n")
    if opening in text and closing not in text:
        text += f"\n{closing}"
    return replace(message, content=text)
