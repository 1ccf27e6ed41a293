"""Chat Completions, with the published rules of the services that speak it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from chimera.testing._protocols.rules import (
    check_tool,
    conform,
    is_reasoning_gpt,
    require,
    sdk_type,
)
from chimera.testing._script import Received, Reply, pieces

# The fields that each service takes beyond OpenAI's. "" is a lenient server such as vLLM.
_ADDED = {
    "": ("reasoning_content", "reasoning", "reasoning_details", "chat_template_kwargs"),
    "openai": (),
    "openrouter": ("reasoning_content", "reasoning", "reasoning_details", "cache_control", "usage"),
    "deepseek": ("reasoning_content", "thinking"),
    "moonshot": ("reasoning_content", "thinking"),
    "cerebras": ("reasoning",),
    "groq": ("reasoning",),
    "xai": ("reasoning_content",),
    "mistral": (),
    "together_ai": ("reasoning_content", "reasoning"),
    "fireworks_ai": ("reasoning_content",),
}
_SAYS_REASONING = ("openrouter", "cerebras", "groq")


def request_type() -> Any:
    return sdk_type("openai.types.chat.completion_create_params", "CompletionCreateParams")


def check(request: Received, provider: str) -> None:
    body = request.body
    if provider == "mistral":
        body = {**body, "messages": list(map(_without_thinking, body["messages"]))}
    conform(body, request_type(), _ADDED.get(provider, ()))
    require(body["messages"], "Invalid 'messages': empty array.")
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    require(len(body.get("tools", ())) <= 128, "Invalid 'tools': array too long.")
    for tool in body.get("tools", ()):
        check_tool(tool["function"]["name"], tool["function"]["parameters"])
    for message in body["messages"]:
        if message["role"] == "assistant":
            _check_assistant(message, body, provider)
    if is_reasoning_gpt(body["model"]):
        _check_reasoning_gpt(body)
    if "gpt-oss" in body["model"]:
        allowed = body.get("reasoning_effort") in (None, "low", "medium", "high")
        require(allowed, "`reasoning_effort` must be one of `low`, `medium`, or `high`")
    if "grok-4.20" in body["model"]:
        require("reasoning_effort" not in body, "Model does not support parameter reasoningEffort.")
    if provider == "mistral":
        _check_mistral(body["messages"])


def check_pairs(messages: list[dict[str, Any]]) -> None:
    rule = "every tool call needs exactly one result, right after it"
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            require(message.get("tool_call_id") in waiting, rule)
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, rule)
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    require(not waiting, rule)


def _check_assistant(message: Mapping[str, Any], body: Mapping[str, Any], provider: str) -> None:
    calls = message.get("tool_calls") or ()
    require(message.get("content") or calls, "An assistant message needs content or tool calls.")
    if provider == "openai":
        require(all(len(call["id"]) <= 40 for call in calls), "Invalid 'id': string too long.")
    thinks = body.get("thinking") != {"type": "disabled"}
    needed = (provider == "deepseek" and body.get("tools")) or (provider == "moonshot" and calls)
    if thinks and needed:
        words = "The `reasoning_content` in the thinking mode must be passed back to the API."
        require(message.get("reasoning_content"), words)


def _check_reasoning_gpt(body: Mapping[str, Any]) -> None:
    require(
        "max_tokens" not in body,
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    )
    require("temperature" not in body, "Unsupported parameter: 'temperature'.")
    if body.get("tools") and body["model"].startswith(("gpt-5.6", "gpt-6")):
        require(
            body.get("reasoning_effort") == "none",
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )


def _without_thinking(message: dict[str, Any]) -> dict[str, Any]:
    """Mistral takes reasoning back as a part of the content, which OpenAI's types do not know."""
    if message["role"] != "assistant" or not isinstance(message.get("content"), list):
        return message
    return {**message, "content": [p for p in message["content"] if p["type"] != "thinking"]}


def _check_mistral(messages: list[dict[str, Any]]) -> None:
    last = ""
    for message in messages:
        order = (last, message["role"])
        require(order != ("tool", "user"), "Unexpected role 'user' after role 'tool'")
        for call in message.get("tool_calls") or ():
            words = f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
            require(re.fullmatch(r"[A-Za-z0-9]{9}", call["id"]), words)
        last = message["role"]
    require(last in ("user", "tool"), f"Expected last role User or Tool but got {last}")


def whole(reply: Reply, request: Received) -> dict[str, Any]:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
    body = {"choices": [{**_ending(reply), "message": message}], "usage": _usage(reply)}
    return {**_head(request), "object": "chat.completion", **body}


def events(reply: Reply, request: Received, provider: str) -> Iterator[Mapping[str, Any] | str]:
    head = {**_head(request), "object": "chat.completion.chunk"}
    for chunk in _chunks(reply, provider) if reply.chunks is None else reply.chunks:
        yield chunk if isinstance(chunk, str) else {**head, **chunk}


def _head(request: Received) -> dict[str, Any]:
    return {"id": "chatcmpl-scripted", "created": 0, "model": request.body.get("model")}


def _chunks(reply: Reply, provider: str) -> Iterator[Mapping[str, Any] | str]:
    reasoning = "reasoning" if provider in _SAYS_REASONING else "reasoning_content"
    deltas: list[dict[str, Any]] = [{"role": "assistant", "content": ""}]
    deltas += [{reasoning: piece} for piece in pieces(reply.reasoning)]
    deltas += [{"content": piece} for piece in pieces(reply.text)]
    for index, call in enumerate(reply.calls):
        opening = {"id": call.id, "type": "function", "function": {"name": call.name}}
        parts: list[dict[str, Any]] = [opening]
        parts += [{"function": {"arguments": piece}} for piece in pieces(call.arguments)]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {"choices": [{**_ending(reply), "delta": {}}]}
    if reply.usage:
        yield {"choices": [], "usage": _usage(reply)}
    yield "data: [DONE]"


def _ending(reply: Reply) -> dict[str, Any]:
    finish = "tool_calls" if reply.calls and reply.finish == "stop" else reply.finish
    tokens: list[dict[str, Any]] = []
    for candidates in reply.logprobs:
        top = [{"token": t, "logprob": p, "bytes": None} for t, p in candidates.items()]
        tokens.append({**top[0], "top_logprobs": top})
    return {
        "index": 0,
        "finish_reason": finish,
        "logprobs": {"content": tokens} if tokens else None,
    }


def _usage(reply: Reply) -> dict[str, Any] | None:
    if not (usage := reply.usage):
        return None
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        **({} if usage.usd is None else {"cost": usage.usd}),
    }
