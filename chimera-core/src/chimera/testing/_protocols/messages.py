"""Anthropic's Messages API, with signatures that bind a thought to all that came before it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from chimera import prices
from chimera.models import Usage
from chimera.testing._protocols.rules import check_tool, conform, require, sdk_type
from chimera.testing._script import Received, Reply, pieces

Block = dict[str, Any]

_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


def check(request: Received, provider: str) -> None:
    body = request.body
    require("anthropic-version" in request.headers, "anthropic-version: header is required")
    kind = sdk_type("anthropic.types.beta.message_create_params", "MessageCreateParams")
    # Older models take a temperature, though the SDK has dropped it.
    conform(body, kind, also=("temperature",))
    for tool in body.get("tools", ()):
        check_tool(tool["name"], tool["input_schema"])
        for name in tool["input_schema"].get("properties", ()):
            fits = re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name)
            require(fits, "input_schema.properties: Property keys should match pattern")
    markers = json.dumps(body).count('"cache_control": {')
    require(markers <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    _check_turns(body["messages"])
    _check_settings(request)
    _check_signatures(body)


def _blocks(content: str | list[Block]) -> list[Block]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _check_turns(messages: list[Block]) -> None:
    require(messages and messages[0]["role"] == "user", "The first message must be the user's.")
    require(messages[-1]["role"] == "user", "The conversation must end with a user message.")
    waiting: list[str] = []
    used: set[str] = set()
    for message in messages:
        blocks = _blocks(message["content"])
        require(blocks, "All messages must have non-empty content.")
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        require(all(map(str.strip, texts)), "Text content blocks must contain non-whitespace text.")
        first = [block.get("tool_use_id", "") for block in blocks[: len(waiting)]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        require(
            sorted(first) == sorted(waiting) and len(results) == len(waiting),
            "Each `tool_use` needs one `tool_result` block, at the start of the next message.",
        )
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for id in waiting:
            require(re.fullmatch(r"[A-Za-z0-9_-]+", id), "tool_use.id: does not match the pattern")
            require(id not in used, "`tool_use` ids must be unique")
            used.add(id)


def _check_settings(request: Received) -> None:
    body = request.body
    model, thinking = prices.entry(body["model"]), body.get("thinking", {})
    mode = thinking.get("type")
    if "block_binding" in thinking:
        is_asked = _BINDING_BETA in request.headers.get("anthropic-beta", "")
        require(is_asked, "thinking.block_binding: Extra inputs are not permitted")
    if "temperature" in body:
        takes_it = model.get("supports_sampling_params", True) and mode in (None, "disabled")
        require(takes_it and body["temperature"] <= 1, "`temperature` is not supported here.")
    if mode == "disabled":
        require(not model.get("thinking_always_on"), '"thinking.type.disabled" is not supported.')
    if mode == "adaptive" and model:
        require(model.get("supports_adaptive_thinking"), "adaptive thinking is not supported.")
    if mode == "enabled":
        is_old = model.get("supports_legacy_thinking") or not model.get(
            "supports_adaptive_thinking"
        )
        require(is_old, '"thinking.type.enabled" is not supported for this model.')
        fits = 1024 <= thinking["budget_tokens"] < body["max_tokens"]
        require(fits, "`thinking.budget_tokens` must be at least 1024, and below `max_tokens`.")


def _check_signatures(body: Mapping[str, Any]) -> None:
    binding = body.get("thinking", {}).get("block_binding") or {}
    if binding.get("prefix_mismatch_behavior") == "drop_block":
        return
    for place, message in enumerate(body["messages"]):
        for block in _blocks(message["content"]):
            if block["type"] == "thinking":
                require(
                    block["signature"] == _signature(body, place, block["thinking"]),
                    f"messages.{place}: Invalid `signature` in `thinking` block. The block is "
                    "bound to a different conversation.",
                )


def _signature(body: Mapping[str, Any], place: int, thought: str) -> str:
    bound = [body["model"], thought]
    if prices.entry(body["model"]).get("supports_adaptive_thinking"):
        bound += [body.get("system"), body.get("tools"), body["messages"][:place]]
    return hashlib.sha256(json.dumps(_essence(bound), sort_keys=True).encode()).hexdigest()


def _essence(value: Any) -> Any:
    """Leave out what a signature does not bind: cache markers and other thoughts."""
    if isinstance(value, dict):
        return {name: _essence(inner) for name, inner in value.items() if name != "cache_control"}
    if isinstance(value, list):
        kept = [v for v in value if not (isinstance(v, dict) and v.get("type") == "thinking")]
        return list(map(_essence, kept))
    return value


def whole(reply: Reply, request: Received) -> Block:
    body, content = request.body, []
    if reply.reasoning:
        signature = _signature(body, len(body["messages"]), reply.reasoning)
        content.append({"type": "thinking", "thinking": reply.reasoning, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in reply.calls:
        arguments = json.loads(call.sendable_arguments)
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    stop = "tool_use" if reply.calls else "end_turn"
    usage = reply.usage or Usage()
    return {
        "id": "msg_scripted",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": "max_tokens" if reply.finish == "length" else stop,
        "usage": {
            "input_tokens": usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "output_tokens": usage.output_tokens,
        },
    }


def events(reply: Reply, request: Received, provider: str) -> Iterator[Mapping[str, Any] | str]:
    if reply.chunks is not None:
        yield from reply.chunks
        return
    message = whole(reply, request)
    begun = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | begun}
    texts = [*filter(None, (reply.reasoning, reply.text)), *(c.arguments for c in reply.calls)]
    for index, (block, text) in enumerate(zip(message["content"], texts, strict=True)):
        empty = {"text": "", "thinking": "", "signature": "", "input": {}}
        opened = {name: empty.get(name, value) for name, value in block.items()}
        yield {"type": "content_block_start", "index": index, "content_block": opened}
        kind, field = _DELTAS[block["type"]]
        deltas = [{"type": kind, field: piece} for piece in pieces(text)]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": usage,
    }
    yield {"type": "message_stop"}
