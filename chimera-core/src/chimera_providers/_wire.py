"""Requests in the chat-completions format."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from chimera.models import Message, Request, ToolSpec

_encode = json.JSONEncoder(separators=(",", ":")).encode


def options(request: Request) -> dict[str, Any]:
    """Return the fields that both providers send, apart from the model, messages and tools."""
    fields = {
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "logprobs": bool(request.top_logprobs) or None,
        "top_logprobs": request.top_logprobs or None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def body(request: Request, fields: Mapping[str, Any]) -> bytes:
    """Return the JSON of `fields` with the messages and tools, each encoded only once."""
    model = request.model

    def encoded(message: Message, *, marked: bool = False) -> bytes:
        sent = _message(message, model)
        return b"," + _encode(_marked(sent) if marked else sent).encode()

    def extend(so_far: bytes, more: Sequence[Message]) -> bytes:
        return b"".join([so_far, *map(encoded, more)])

    whole = request.fold(("wire", model), b"", extend)
    if request.tools and "claude" in model:
        # Anthropic's models cache a prefix only up to a marker.
        first, last = request.messages[0], request.messages[-1]
        whole = whole[: -len(encoded(last))] + encoded(last, marked=True)
        if len(request.messages) > 1:
            whole = encoded(first, marked=True) + whole[len(encoded(first)) :]
    head = "".join(f"{_encode(name)}:{_encode(value)}," for name, value in fields.items())
    if request.tools:
        head += f'"tools":{_encode([_tool(tool) for tool in request.tools])},'
    return b"".join([b"{", head.encode(), b'"messages":[', memoryview(whole)[1:], b"]}"])


def _tool(tool: ToolSpec) -> dict[str, Any]:
    shape = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": shape}


def _marked(message: dict[str, Any]) -> dict[str, Any]:
    if isinstance(text := message["content"], str) and text:
        message["content"] = [
            {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
        ]
    return message


def _message(message: Message, model: str) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.images:
        images = [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
        sent["content"] = [{"type": "text", "text": message.content}, *images]
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    # One model's reasoning fields are an error to another's endpoint.
    own = message.extra.get("model") == model
    if message.tool_calls:
        sent["content"] = message.content or None
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.sendable_arguments},
                **(call.extra if own else {}),
            }
            for call in message.tool_calls
        ]
    return {**sent, **message.extra.get("fields", {})} if own else sent
