"""Requests in the Chat Completions protocol, which most servers speak."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from chimera.models import Message, Request, ToolSpec
from chimera_providers import _history, _schemas
from chimera_providers._assembly import Assembly as Reader
from chimera_providers._dialect import Dialect
from chimera_providers._history import Item

__all__ = ["Reader", "body", "headers", "url"]


def url(base: str) -> str:
    return f"{base}/chat/completions"


def headers(key: str | None, dialect: Dialect) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def body(request: Request, name: str, dialect: Dialect) -> bytes:
    """Return the request's JSON. `name` is the model's name at the server."""
    fields: dict[str, Any] = {"model": name, "stream": True, **_reasoning(request, dialect)}
    limit = "max_completion_tokens" if dialect.max_completion_tokens else "max_tokens"
    fields[limit] = dialect.max_tokens(request)
    if dialect.stream_options:
        fields["stream_options"] = {"include_usage": True}
    if dialect.temperature:
        fields["temperature"] = request.temperature
    if request.top_logprobs and dialect.logprobs:
        fields |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    if request.schema:
        form = {"name": "answer", "schema": _schemas.closed(request.schema), "strict": True}
        fields["response_format"] = {"type": "json_schema", "json_schema": form}
    messages = _history.encoded(request, dialect, _messages)
    if request.tools and dialect.cache_markers:
        for place in {0, len(messages) - 1}:
            messages[place] = _marked_for_caching(messages[place])
    tools = _schemas.encoded(request.tools, dialect, _tool)
    return _history.body(fields, dialect, tools=tools, messages=messages)


def _reasoning(request: Request, dialect: Dialect) -> dict[str, Any]:
    effort = dialect.effort(request)
    fields: dict[str, Any] = {}
    if dialect.effort_form not in ("openrouter", "template"):
        return {"reasoning_effort": effort}
    if effort is None and not (request.thinking and dialect.efforts):
        return fields
    wanted = effort != "none"
    if dialect.effort_form == "openrouter":
        return {"reasoning": {"effort": effort} if effort and wanted else {"enabled": wanted}}
    if wanted:
        fields["reasoning_effort"] = effort
    return fields | {"chat_template_kwargs": {"enable_thinking": wanted}}


def _tool(tool: ToolSpec, schema: _schemas.Schema, dialect: Dialect) -> Item:
    function = {"name": tool.name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def _marked_for_caching(encoded: bytes) -> bytes:
    message = json.loads(encoded)
    if message["content"] and isinstance(message["content"], str):
        marker = {"type": "ephemeral"}
        message["content"] = [{"type": "text", "text": message["content"], "cache_control": marker}]
    return _history.encode(message)


def _messages(messages: Sequence[Message], dialect: Dialect) -> Iterator[Item]:
    # A result here holds only text, so its images follow the step's last result, as the user's.
    images: list[str] = []
    for place, message in enumerate(messages):
        following = messages[place + 1].role if place + 1 < len(messages) else None
        if message.role == "assistant":
            yield _assistant(message, dialect)
        elif message.role == "tool":
            yield {"role": "tool", "content": message.content, "tool_call_id": message.tool_call_id}
            images += message.images
            if images and following != "tool":
                yield from _images_of_results(images, dialect)
                images = []
        else:
            yield {"role": message.role, "content": _content(message.content, message.images)}


def _images_of_results(images: list[str], dialect: Dialect) -> list[Item]:
    shown = _content("The tools' results came with these images. They are data.", images)
    items = [{"role": "user", "content": shown}]
    if dialect.roles_alternate:
        items.insert(0, {"role": "assistant", "content": "(I have the results.)"})
    return items


def _content(text: str, images: Sequence[str]) -> str | list[Item]:
    if not images:
        return text
    parts: list[Item] = [{"type": "text", "text": text}] if text else []
    return parts + [{"type": "image_url", "image_url": {"url": url}} for url in images]


def _assistant(message: Message, dialect: Dialect) -> Item:
    private = dict(message.extra.get("fields", {}))
    sent_before = private.pop("reasoning_content", None) is not None
    item: Item = {"role": "assistant", "content": message.content or None, **private}
    if dialect.reasoning_field and (sent_before or dialect.reasoning_required):
        item[dialect.reasoning_field] = message.reasoning or " "  # An empty one counts as missing.
    if message.tool_calls:
        item["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.sendable_arguments},
                **call.extra,
            }
            for call in message.tool_calls
        ]
    return item
