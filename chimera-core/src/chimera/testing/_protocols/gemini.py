"""Gemini's generateContent, as far as a conversation with tools needs it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from chimera.models import Usage
from chimera.testing._protocols.rules import require
from chimera.testing._script import Received, Reply


def check(request: Received, provider: str) -> None:
    contents = request.body["contents"]
    require(contents and contents[-1]["role"] == "user", "The last turn must be the user's.")
    waiting, unsigned = 0, False
    for content in contents:
        parts = content["parts"]
        require(parts, "contents.parts must not be empty.")
        results = [p for p in parts if p.keys() & {"functionResponse", "function_response"}]
        calls = [p for p in parts if p.keys() & {"functionCall", "function_call"}]
        require(len(results) == waiting, "Each function call needs one response, right after it.")
        if content["role"] == "user" and not results:  # Only the current turn is checked.
            unsigned = False
        if calls and not calls[0].get("thoughtSignature"):
            unsigned = True
        waiting = len(calls)
    require(not unsigned, "Function call is missing a thought_signature in functionCall parts.")


def whole(reply: Reply, request: Received) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    if reply.reasoning:
        parts.append({"text": reply.reasoning, "thought": True})
    if reply.text:
        parts.append({"text": reply.text})
    for call in reply.calls:
        parts.append({"functionCall": {"name": call.name, "args": json.loads(call.arguments)}})
        if call is reply.calls[0]:
            parts[-1]["thoughtSignature"] = "c2NyaXB0ZWQ="
    finish = "MAX_TOKENS" if reply.finish == "length" else "STOP"
    usage = reply.usage or Usage()
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": usage.input_tokens,
            "candidatesTokenCount": usage.output_tokens,
            "totalTokenCount": usage.input_tokens + usage.output_tokens,
        },
    }


def events(reply: Reply, request: Received, provider: str) -> Iterator[Mapping[str, Any] | str]:
    yield from [whole(reply, request)] if reply.chunks is None else reply.chunks
