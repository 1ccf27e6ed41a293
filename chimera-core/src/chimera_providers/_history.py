"""Making any thread acceptable to any model. Only the request changes, never the thread."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

from chimera.models import Message, Request, ToolCall
from chimera_providers._dialect import Dialect

Item = dict[str, Any]
Render = Callable[[Sequence[Message], Dialect], Iterable[Item]]

UNREAD = "unread_"
"""How the id begins of a call that came as text, and that was not run."""

_NO_RESULT = "error: interrupted; this call may have run in part or not at all."
_NO_IMAGES = "[An image is left out here, because this model cannot see images.]"
_REPAIR = (
    "error: nothing was run, because you wrote this call as text. Make it again as a real tool "
    "call, with JSON arguments. If it was only an example, answer again and end in prose."
)
_USUAL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_encode = json.JSONEncoder(separators=(",", ":")).encode


def encode(value: Any) -> bytes:
    return _encode(value).encode()


def body(fields: Mapping[str, Any], dialect: Dialect, **lists: Sequence[bytes]) -> bytes:
    """Return the JSON of the fields that are set, and of lists whose items are JSON already."""
    sent = {k: v for k, v in fields.items() if v is not None and k not in dialect.left_out}
    pieces = [encode(sent)[:-1]]
    for name, items in lists.items():
        if items:
            pieces += [b',"', name.encode(), b'":[', items[0]]
            for item in items[1:]:
                pieces += [b",", item]
            pieces.append(b"]")
    return b"".join([*pieces, b"}"])


class _Written(NamedTuple):
    items: tuple[bytes, ...] = ()
    call_ids: Set[str] = frozenset()
    last_role: str = "system"


def encoded(request: Request, dialect: Dialect, render: Render) -> list[bytes]:
    """Return the conversation in a protocol's form. A step encodes only the new messages.

    The first two items and the last are one message each, for callers to mark. Those between them
    come joined as one, so that a step need not handle them one by one.
    """
    alternates = dialect.roles_alternate or dialect.protocol == "messages"

    def extend(before: _Written, more: Sequence[Message]) -> _Written:
        call_ids = set(before.call_ids)
        messages = [_for_model(message, request.model, dialect) for message in more]
        messages = _paired(messages, call_ids, dialect)
        if dialect.calls_need_tools and not request.tools:
            messages = list(map(_calls_in_words, messages))
        if not dialect.images:
            messages = list(map(_without_images, messages))
        messages = [message for message in messages if not _is_empty(message)]
        if not dialect.system_role:
            messages = [replace(m, role="user") if m.role == "system" else m for m in messages]
        if alternates:
            messages = _alternating(messages, before.last_role, dialect)
        items = before.items + tuple(map(encode, render(messages, dialect)))
        if between := items[2:-1]:
            items = (*items[:2], b",".join(between), items[-1])
        last_role = messages[-1].role if messages else before.last_role
        return _Written(items, call_ids, last_role)

    key = (request.model, dialect, bool(request.tools))
    written = request.fold(key, _Written(), extend)
    items = list(written.items)
    if alternates and written.last_role in ("system", "assistant"):
        items += map(encode, render([Message("user", "Go on.")], dialect))
    return items


def _for_model(message: Message, model: str, dialect: Dialect) -> Message:
    """Take out the reasoning and the private fields, unless this model wrote and wants them."""
    if message.role != "assistant" or (message.author == model and dialect.replays_reasoning):
        return message
    calls = tuple(replace(call, extra={}) for call in message.tool_calls)
    return Message("assistant", message.content, tool_calls=calls)


def _paired(messages: list[Message], used: set[str], dialect: Dialect) -> list[Message]:
    """Give each call an id that the model takes, and exactly one result, right after it."""
    paired = []
    answers: set[int] = set()
    for place, message in enumerate(messages):
        if message.role == "tool":
            if place not in answers:
                said = f"The result of an earlier tool call:\n{message.content}"
                paired.append(Message("user", said, images=message.images))
            continue
        calls, results = [], []
        for call in message.tool_calls:
            sent_id = _sendable_id(call.id, used, dialect, own=bool(message.author))
            used.add(sent_id)
            # A model can make up a name that no provider takes, even in a history.
            name = _NOT_IN_A_NAME.sub("_", call.name)[:64] or "unnamed"
            fits = (sent_id, name) == (call.id, call.name)
            calls.append(call if fits else replace(call, id=sent_id, name=name))
            results.append(_result(call, sent_id, messages, place, answers))
        paired += [_with_calls(message, calls), *results]
    return paired


def _with_calls(message: Message, calls: list[ToolCall]) -> Message:
    """Exchange a message's calls, and keep the signed reasoning that lies between them."""
    if tuple(calls) == message.tool_calls:
        return message
    new = iter(calls)
    parts = [next(new) if isinstance(part, ToolCall) else part for part in message.parts]
    return replace(message, tool_calls=tuple(calls), written=tuple(parts))


def _result(
    call: ToolCall, sent_id: str, messages: list[Message], after: int, answers: set[int]
) -> Message:
    """Find a call's result before the model's next message, and note its place in `answers`."""
    for place in range(after + 1, len(messages)):
        found = messages[place]
        if found.role == "assistant":
            break
        if found.tool_call_id == call.id and place not in answers:
            answers.add(place)
            text = _REPAIR if call.id.startswith(UNREAD) else found.content
            return Message("tool", text, images=found.images, tool_call_id=sent_id)
    return Message("tool", _NO_RESULT, tool_call_id=sent_id)


def _sendable_id(given: str, used: set[str], dialect: Dialect, own: bool) -> str:
    if dialect.short_call_ids:
        fits = bool(_SHORT_ID.fullmatch(given))
    else:
        fits = bool(given and (own or _USUAL_ID.fullmatch(given)))
    if fits and given not in used:
        return given
    # The same at every step, or the prompt cache would miss.
    return hashlib.sha256(encode([given, len(used)])).hexdigest()[:9]


def _calls_in_words(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"The tool's result:\n{message.content}", images=message.images)
    if not message.tool_calls:
        return message
    told = [
        f"(I called {call.name} with {call.sendable_arguments}.)" for call in message.tool_calls
    ]
    return Message("assistant", _joined(message.content, *told))


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    return replace(message, content=_joined(message.content, _NO_IMAGES), images=())


def _is_empty(message: Message) -> bool:
    return message.role == "assistant" and not (message.content.strip() or message.tool_calls)


def _alternating(messages: list[Message], last_role: str, dialect: Dialect) -> list[Message]:
    """Begin with the user, let each side speak in turn, and keep system text to the start."""
    turns: list[Message] = []
    for message in messages:
        if message.role == "system" and last_role != "system":
            message = Message("user", message.content)
        if message.role == "assistant" and last_role == "system":
            turns.append(Message("user", "(The conversation goes on.)"))
        if message.role == "user" and last_role == "tool" and dialect.protocol == "chat":
            turns.append(Message("assistant", "(I have the results.)"))
        if turns and message.role == turns[-1].role != "tool":
            earlier = turns.pop()
            content = _joined(earlier.content, message.content)
            message = replace(message, content=content, images=earlier.images + message.images)
        turns.append(message)
        last_role = message.role
    return turns


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
