"""Requests in the chat-completions format."""

from __future__ import annotations

from typing import Any

from chimera.models import Message, Request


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
