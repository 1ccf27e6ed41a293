"""Requests and errors in the chat-completions format."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Any

from chimera import _text
from chimera.models import Message, Request
from chimera.providers import Failure, ProviderError

_OVERFLOW = re.compile(
    r"context.{0,12}(length|window|size)|prompt is too long|too many tokens|maximum.{0,20}tokens",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance)|credit balance", re.IGNORECASE)
_BY_STATUS: dict[int, Failure] = {
    401: "key",
    402: "key",
    403: "key",
    404: "model",
    408: "transient",
    409: "transient",
    413: "context",
    429: "rate_limit",
}


def body(request: Request) -> dict[str, Any]:
    """Return the fields that both providers send, apart from the model's name."""
    messages = [_message(message, request.model) for message in request.messages]
    if request.tools and "claude" in request.model:
        # Anthropic's models cache a prefix only up to a marker.
        for message in (messages[0], messages[-1]):
            if isinstance(text := message["content"], str) and text:
                marked = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
                message["content"] = [marked]
    tools = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in request.tools
    ]
    fields = {
        "messages": messages,
        "tools": tools or None,
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "logprobs": bool(request.top_logprobs) or None,
        "top_logprobs": request.top_logprobs or None,
    }
    return {name: value for name, value in fields.items() if value is not None}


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


def failure(status: object, detail: object, headers: Mapping[str, str]) -> ProviderError:
    """Classify an HTTP status, or the code of an error inside a stream."""
    code = int(str(status)) if str(status).isdecimal() else 0
    text = _describe(detail)
    kind = _BY_STATUS.get(code, "request" if 300 <= code < 500 else "transient")
    if _NO_CREDIT.search(str(detail)):
        kind = "key"
    elif (kind == "request" or not code) and _OVERFLOW.search(str(detail)):
        kind = "context"
    prefix = f"HTTP {code}: " if code else ""
    return ProviderError(prefix + _text.one_line(text, 400), kind, retry_after=_wait(headers))


def _describe(detail: object) -> str:
    if isinstance(detail, list) and detail:
        return _describe(detail[0])
    if isinstance(detail, dict):
        inner = detail.get("error") or detail.get("message") or detail.get("detail")
        return _describe(inner) if inner else str(detail)
    return str(detail) or "no explanation"


def _wait(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
