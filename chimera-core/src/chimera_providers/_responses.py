"""OpenAI's Responses protocol. Nothing is stored at the provider, so reasoning travels along."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from chimera.events import ReasoningDelta, TextDelta
from chimera.models import (
    Completion,
    Message,
    Part,
    Reasoning,
    Request,
    Text,
    ToolCall,
    ToolSpec,
    Usage,
)
from chimera_providers import _errors, _history, _reader, _schemas
from chimera_providers._chat import headers
from chimera_providers._dialect import Dialect
from chimera_providers._history import Item
from chimera_providers._reader import Delta, tokens

__all__ = ["Reader", "body", "headers", "url"]

_SHORTEST_REPLY = 16  # It refuses a lower limit.
_TEXT = ("response.output_text.delta", "response.refusal.delta")
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def url(base: str) -> str:
    return f"{base}/responses"


def body(request: Request, name: str, dialect: Dialect) -> bytes:
    """Return the request's JSON. `name` is the model's name at the server."""
    fields: dict[str, Any] = {"model": name, "stream": True, "store": False}
    include, reasoning = [], {}
    if limit := dialect.max_tokens(request):
        fields["max_output_tokens"] = max(limit, _SHORTEST_REPLY)
    if dialect.temperature:
        fields["temperature"] = request.temperature
    if effort := dialect.effort(request):
        reasoning["effort"] = effort
    if (effort or dialect.reasons_unasked) and effort != "none":
        include.append("reasoning.encrypted_content")
        if dialect.summaries:
            reasoning["summary"] = "auto"
    if request.top_logprobs and dialect.logprobs:
        include.append("message.output_text.logprobs")
        fields["top_logprobs"] = request.top_logprobs
    if request.schema:
        form = {"name": "answer", "schema": _schemas.closed(request.schema), "strict": True}
        fields["text"] = {"format": {"type": "json_schema", **form}}
    items = _history.encoded(request, dialect, _items)
    if request.tools:  # Requests that begin alike then reach the machine that has cached them.
        fields["prompt_cache_key"] = hashlib.sha256(b"".join(items[:2])).hexdigest()[:32]
    fields |= {"include": include or None, "reasoning": reasoning or None}
    tools = _schemas.encoded(request.tools, dialect, _tool)
    return _history.body(fields, dialect, tools=tools, input=items)


def _tool(tool: ToolSpec, schema: _schemas.Schema, dialect: Dialect) -> Item:
    # Strict, the default, would make every optional argument a required one.
    about = {"name": tool.name, "description": tool.description}
    return {"type": "function", **about, "parameters": schema, "strict": False}


def _items(messages: Sequence[Message], dialect: Dialect) -> Iterator[Item]:
    for message in messages:
        if message.role == "assistant":
            yield from _said(message)
        elif message.role == "tool":
            result = {"call_id": message.tool_call_id, "output": _content(message)}
            yield {"type": "function_call_output", **result}
        else:
            yield {"role": message.role, "content": _content(message)}


def _content(message: Message) -> str | list[Item]:
    if not message.images:
        return message.content
    images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in message.images]
    return [{"type": "input_text", "text": message.content}, *images]


def _said(message: Message) -> list[Item]:
    items: list[Item] = []
    for part in message.parts:
        if isinstance(part, Reasoning) and part.extra.get("encrypted_content"):
            summary = [{"type": "summary_text", "text": part.text}] if part.text else []
            items.append({"type": "reasoning", "summary": summary, **part.extra})
        elif isinstance(part, Text) and part.text:
            items.append({"role": "assistant", "content": part.text, **part.extra})
        elif isinstance(part, ToolCall):
            call = {"call_id": part.id, "name": part.name, "arguments": part.sendable_arguments}
            items.append({"type": "function_call", **call})
    while items and items[-1].get("type") == "reasoning":  # It must lead to something.
        items.pop()
    return items


class Reader(_reader.Reader):
    """Shows the deltas, and builds the reply from the whole items that follow them."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._items: list[Mapping[str, Any]] = []
        self._text: list[str] = []
        self._response: Mapping[str, Any] = {}

    def _add(self, event: Mapping[str, Any]) -> list[Delta]:
        kind, response = event.get("type", ""), event.get("response") or {}
        if event.get("object") == "response":  # The server did not stream.
            kind, response = f"response.{event['status']}", event
        self.began |= bool(_usage(response.get("usage") or {}).input_tokens)
        if kind in ("error", "response.failed") or event.get("error"):
            raise _errors.failure_in_stream(response.get("error") or event.get("error") or event)
        if kind in ("response.completed", "response.incomplete"):
            self._response, self.ended = response, True
        elif kind == "response.output_item.added":
            self._count(1)
        elif kind == "response.output_item.done":
            self._count(len(str(event["item"])) // 4)  # Most of it came in deltas.
            self._items.append(event["item"])
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            return [ReasoningDelta("\n\n")]
        elif kind.endswith(".delta"):
            return self._delta(kind, str(event["delta"]))
        return []

    def _delta(self, kind: str, piece: str) -> list[Delta]:
        self._count(len(piece))
        if kind in _TEXT:
            self._text.append(piece)
            return [TextDelta(piece)]
        return [ReasoningDelta(piece)] if kind in _REASONING else []

    def _completion(self) -> Completion:
        items = max(self._items, self._response.get("output") or [], key=len)
        parts = [part for item in items if (part := _part(item))]
        if self._text and not any(isinstance(part, Text) for part in parts):
            parts.append(Text("".join(self._text)))  # A cut message may never become an item.
        message = Message.of("assistant", _reader.storable(parts), author=self.model)
        usage = _usage(self._response.get("usage") or {})
        return Completion(message, finish=self._finish(), usage=usage, logprobs=_logprobs(items))

    def _finish(self) -> Literal["stop", "length", "filtered"]:
        if self._response.get("status") != "incomplete":
            return "stop"
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        return "filtered" if reason == "content_filter" else "length"


def _part(item: Mapping[str, Any]) -> Part | None:
    content = item.get("content") or ()
    if item["type"] == "function_call":
        return ToolCall(item.get("call_id") or "", item["name"], item.get("arguments") or "")
    if item["type"] == "message":
        text = "".join(piece.get("text") or piece.get("refusal") or "" for piece in content)
        return Text(text, extra=_picked(item, "phase"))
    if item["type"] == "reasoning":
        text = "\n\n".join(piece["text"] for piece in item.get("summary") or content)
        return Reasoning(text, extra=_picked(item, "id", "encrypted_content"))
    return None


def _picked(item: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: item[name] for name in names if item.get(name)}


def _logprobs(items: Sequence[Mapping[str, Any]]) -> list[dict[str, float]]:
    found: list[dict[str, float]] = []
    for item in items:
        for piece in item.get("content") or ():
            found += map(_reader.candidates, piece.get("logprobs") or ())
    return found


def _usage(usage: Mapping[str, Any]) -> Usage:
    details = usage.get("input_tokens_details") or {}
    return Usage(
        input_tokens=tokens(usage.get("input_tokens")),
        output_tokens=tokens(usage.get("output_tokens")),
        cached_tokens=tokens(details.get("cached_tokens")),
        cache_write_tokens=tokens(details.get("cache_write_tokens")),
        usd=_reader.cost(usage),
    )
