"""Anthropic's Messages protocol."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from chimera.events import ReasoningDelta, TextDelta
from chimera.models import (
    Completion,
    Image,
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
from chimera_providers._dialect import Dialect
from chimera_providers._history import Item
from chimera_providers._reader import Delta, tokens

_LONGEST_REPLY = 32_000
_REPLY_OF_AN_UNKNOWN_MODEL = 8192
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384}
_HIGHEST_BUDGET = 24_576
_CACHED = {"cache_control": {"type": "ephemeral"}}
_FINISHES: dict[str, Literal["length", "filtered"]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filtered",
}


def url(base: str) -> str:
    return base.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"


def headers(key: str | None, dialect: Dialect) -> dict[str, str]:
    fields = {"anthropic-version": "2023-06-01"}
    if key:
        fields["x-api-key"] = key
    if _binds(dialect):
        fields["anthropic-beta"] = "thinking-binding-controls-2026-08-01"
    return fields


def body(request: Request, name: str, dialect: Dialect) -> bytes:
    """Return the request's JSON. `name` is the model's name at the server."""
    usual = min(dialect.longest_reply or _REPLY_OF_AN_UNKNOWN_MODEL, _LONGEST_REPLY)
    limit = dialect.max_tokens(request) or usual
    thinking = _thinking(request, dialect, limit)
    mode = thinking["type"] if thinking else None
    fields: dict[str, Any] = {"model": name, "stream": True, "max_tokens": limit}
    output: dict[str, Any] = {}
    if mode == "adaptive" and (effort := dialect.effort(request)):
        output["effort"] = effort
    if request.schema:
        output["format"] = {"type": "json_schema", "schema": _schemas.closed(request.schema)}
    if request.temperature is not None and dialect.temperature and mode in (None, "disabled"):
        fields["temperature"] = min(request.temperature, 1.0)
    if mode == "disabled":
        dialect = dialect._replace(replays_reasoning=False)
    messages, system = _history.encoded(request, dialect, _turns), _system(request.messages)
    if request.tools and dialect.cache_markers:
        messages[-1] = _marked_for_caching(messages[-1])
        if system:
            system[-1] |= _CACHED
    fields |= {"thinking": thinking, "output_config": output or None, "system": system or None}
    tools = _schemas.encoded(request.tools, dialect, _tool)
    return _history.body(fields, dialect, tools=tools, messages=messages)


def _thinking(request: Request, dialect: Dialect, limit: int) -> Item | None:
    effort = dialect.effort(request)
    if effort == "none":
        return {"type": "disabled"}
    asked = bool(effort or (request.thinking and dialect.efforts))
    if dialect.effort_form == "budget":
        budget = min(_BUDGETS.get(effort or "medium", _HIGHEST_BUDGET), limit * 3 // 4)
        if asked and budget >= _BUDGETS["minimal"] and _may_start_thinking(request):
            return {"type": "enabled", "budget_tokens": budget}
        return None
    if not (asked or (dialect.reasons_unasked and dialect.efforts)):
        return None
    thinking: Item = {"type": "adaptive"}
    if dialect.summaries:  # Otherwise a long thought is a silence, and would time out.
        thinking["display"] = "summarized"
    if _binds(dialect):
        thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return thinking


def _binds(dialect: Dialect) -> bool:
    """Say whether a signature holds only while the prompt before it stays the same."""
    return dialect.block_binding and dialect.effort_form == "adaptive"


def _may_start_thinking(request: Request) -> bool:
    """With a budget, a turn that is under way can think only if it began by thinking."""
    first = None
    for message in reversed(request.messages):
        if message.role == "user":
            break
        if message.role == "assistant":
            first = message
    return first is None or (first.author == request.model and bool(first.written))


def _system(messages: Sequence[Message]) -> list[Item]:
    blocks = []
    for message in messages:
        if message.role != "system":
            break
        if message.content.strip():
            blocks.append({"type": "text", "text": message.content})
    return blocks


def _tool(tool: ToolSpec, schema: _schemas.Schema, dialect: Dialect) -> Item:
    item: Item = {"name": tool.name, "description": tool.description, "input_schema": schema}
    if dialect.eager_arguments:
        item["eager_input_streaming"] = True
    return item


def _marked_for_caching(encoded: bytes) -> bytes:
    message = json.loads(encoded)
    message["content"][-1] |= _CACHED
    return _history.encode(message)


def _turns(messages: Sequence[Message], dialect: Dialect) -> list[Item]:
    """A step's results, and whatever the user adds to them, are one message of the user's."""
    turns: list[Item] = []
    for message in messages:
        if message.role == "system":
            continue
        role = "assistant" if message.role == "assistant" else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message)
    return turns


def _blocks(message: Message) -> list[Item]:
    is_result = message.role == "tool"
    parts = message.parts
    if is_result:
        parts = (Text(message.content), *map(Image, message.images))
    blocks = [block for part in parts if (block := _block(part))]
    blocks = blocks or [{"type": "text", "text": "(empty)"}]  # It refuses blank text.
    if is_result:
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}]
    return blocks


def _block(part: Part) -> Item | None:
    match part:
        case Text() if part.text.strip():
            return {"type": "text", "text": part.text}
        case Image() if part.url.startswith("data:"):
            header, _, data = part.url.removeprefix("data:").partition(",")
            source = {"type": "base64", "media_type": header.partition(";")[0], "data": data}
            return {"type": "image", "source": source}
        case Image():
            return {"type": "image", "source": {"type": "url", "url": part.url}}
        case Reasoning() if "signature" in part.extra:
            return {"type": "thinking", "thinking": part.text, "signature": part.extra["signature"]}
        case Reasoning() if "data" in part.extra:
            return {"type": "redacted_thinking", "data": part.extra["data"]}
        case ToolCall():
            arguments = json.loads(part.sendable_arguments)
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
    return None


@dataclass
class _Block:
    start: Mapping[str, Any]
    pieces: list[str] = field(default_factory=list)
    signature: str = ""

    def part(self) -> Part | None:
        start, text = self.start, "".join(self.pieces)
        match start["type"]:
            case "text":
                return Text(text)
            case "thinking":
                signature = self.signature or start.get("signature")
                return Reasoning(text, extra={"signature": signature} if signature else {})
            case "redacted_thinking":
                return Reasoning("", extra={"data": start["data"]})
            case "tool_use":
                arguments = text or json.dumps(start.get("input") or {})
                return ToolCall(start.get("id") or "", start["name"], arguments)
        return None


class Reader(_reader.Reader):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._blocks: dict[int, _Block] = {}
        self._usage: dict[str, Any] = {}
        self._stop_reason = ""

    def _add(self, event: Mapping[str, Any]) -> list[Delta]:
        match event.get("type"):
            case "content_block_delta":
                return self._extend(self._blocks[event["index"]], event["delta"])
            case "content_block_start":
                return self._start(event["index"], event["content_block"])
            case "message_start":
                self._usage = dict(event["message"].get("usage") or {})
            case "message_delta":
                self._end(event["delta"].get("stop_reason"), event.get("usage") or {})
            case "message":  # The server did not stream.
                self._end(event.get("stop_reason"), event.get("usage") or {})
                blocks = enumerate(event["content"])
                return [delta for index, block in blocks for delta in self._start(index, block)]
            case "error":
                raise _errors.failure_in_stream(event.get("error"))
        return []

    def _start(self, index: int, start: Mapping[str, Any]) -> list[Delta]:
        self._count(len(str(start)))
        self._blocks[index] = _Block(start)
        return self._extend(self._blocks[index], {k: start.get(k) for k in ("text", "thinking")})

    def _extend(self, block: _Block, delta: Mapping[str, Any]) -> list[Delta]:
        piece = delta.get("text") or delta.get("thinking") or delta.get("partial_json") or ""
        signature = delta.get("signature") or ""
        self._count(len(piece + signature))
        block.pieces.append(piece)
        block.signature += signature
        if delta.get("text"):
            return [TextDelta(piece)]
        return [ReasoningDelta(piece)] if delta.get("thinking") else []

    def _end(self, stop_reason: str | None, usage: Mapping[str, Any]) -> None:
        if not usage and not self.ended:  # The count at the stream's start is not the reply's.
            self._usage.pop("output_tokens", None)
        self._usage |= {name: count for name, count in usage.items() if count}
        self._stop_reason = stop_reason or self._stop_reason
        self.ended = bool(self._stop_reason)

    def _completion(self) -> Completion:
        parts = [part for block in self._blocks.values() if (part := block.part())]
        message = Message.of("assistant", _reader.storable(parts), author=self.model)
        read = tokens(self._usage.get("cache_read_input_tokens"))
        written = tokens(self._usage.get("cache_creation_input_tokens"))
        usage = Usage(
            input_tokens=tokens(self._usage.get("input_tokens")) + read + written,
            output_tokens=tokens(self._usage.get("output_tokens")),
            cached_tokens=read,
            cache_write_tokens=written,
            usd=_reader.cost(self._usage),
        )
        finish = _FINISHES.get(self._stop_reason) or "stop"
        return Completion(message, finish=finish, usage=usage)
