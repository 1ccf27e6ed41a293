"""Keeping a growing conversation inside the model's context window."""

from __future__ import annotations

import json
from dataclasses import replace

from chimera import _text
from chimera.errors import ContextError
from chimera.governance import fence
from chimera.models import Message, Request

_DROPPED = "[This earlier result was removed to save room. Call the tool again if you need it.]"
_SHORTEST = 400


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
        {k: _text.head_and_tail(v, _SHORTEST) if isinstance(v, str) else v for k, v in values}
    )


def _cut(message: Message, limit: int) -> Message:
    text = _text.head_and_tail(message.content, limit)
    opening, closing = fence("").split("\n\n")
    if opening in text and closing not in text:
        text += f"\n{closing}"
    return replace(message, content=text)
