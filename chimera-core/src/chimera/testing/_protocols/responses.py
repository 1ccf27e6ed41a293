"""OpenAI's Responses API, which here stores nothing between requests."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from chimera import prices
from chimera.testing._protocols.rules import (
    check_tool,
    conform,
    is_reasoning_gpt,
    require,
    sdk_type,
)
from chimera.testing._script import Received, Reply, pieces

Item = dict[str, Any]


def check(request: Received, provider: str) -> None:
    body = request.body
    conform(body, sdk_type("openai.types.responses.response_create_params", "ResponseCreateParams"))
    model = body["model"]
    for tool in body.get("tools", ()):
        check_tool(tool["name"], tool["parameters"])
    require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': below 16.")
    if is_reasoning_gpt(model):
        require("temperature" not in body, "Unsupported parameter: 'temperature'.")
    effort = (body.get("reasoning") or {}).get("effort")
    require(
        prices.entry(model).get(f"supports_{effort}_reasoning_effort", True),
        f"Unsupported value: '{effort}' is not supported with the '{model}' model. "
        "Supported values are: 'low', 'medium', and 'high'. (reasoning.effort)",
    )
    require(body.get("input"), "Missing required parameter: 'input'.")
    if isinstance(body["input"], list):
        _check_items(body["input"], model)


def _check_items(items: list[Item], model: str) -> None:
    waiting = set()
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        if item.get("type") == "reasoning":
            sealed = item.get("encrypted_content")
            require(sealed, f"Item with id '{item['id']}' not found. Items are not persisted.")
            require(sealed == _sealed(model), "The encrypted content could not be verified.")
            require(
                following.get("role") != "user",
                "An item of type 'reasoning' was provided without its required following item.",
            )
        elif item.get("type") == "function_call":
            require(len(item["call_id"]) <= 64, "Invalid 'call_id': string too long.")
            waiting.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            require(item["call_id"] in waiting, "No tool call found for function call output.")
            waiting.remove(item["call_id"])
    require(not waiting, f"No tool output found for function call {waiting}.")


def _sealed(model: str) -> str:
    return f"sealed for {model}"


def whole(reply: Reply, request: Received) -> Item:
    response: Item = {
        "id": "resp_scripted",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "model": request.body["model"],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": _output(reply, request),
        "usage": _usage(reply),
    }
    if reply.finish == "length":
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return response


def events(reply: Reply, request: Received, provider: str) -> Iterator[Mapping[str, Any] | str]:
    if reply.chunks is not None:
        yield from reply.chunks
        return
    for number, (kind, fields) in enumerate(_steps(whole(reply, request))):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _steps(response: Item) -> Iterator[tuple[str, Item]]:
    begun: Item = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": response | begun}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty: Item = {"summary": [], "content": [], "arguments": "", "encrypted_content": None}
        opened = {name: empty.get(name, value) for name, value in item.items()}
        yield "output_item.added", {"output_index": index, "item": opened}
        if item["type"] == "reasoning":
            for piece in pieces(item["summary"][0]["text"]):
                yield "reasoning_summary_text.delta", {**at, "summary_index": 0, "delta": piece}
        elif item["type"] == "message":
            at["content_index"] = 0
            yield "content_part.added", {**at, "part": item["content"][0] | {"text": ""}}
            for piece in pieces(item["content"][0]["text"]):
                yield "output_text.delta", {**at, "delta": piece, "logprobs": []}
        else:
            for piece in pieces(item["arguments"]):
                yield "function_call_arguments.delta", {**at, "delta": piece}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _output(reply: Reply, request: Received) -> list[Item]:
    items: list[Item] = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        sealed = _sealed(request.body["model"])
        items.append({"type": "reasoning", "summary": summary, "encrypted_content": sealed})
    if reply.text:
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        content = [{**text, "logprobs": list(map(_token, reply.logprobs))}]
        phase = "commentary" if reply.calls else "final_answer"
        items.append({"type": "message", "role": "assistant", "content": content, "phase": phase})
    for call in reply.calls:
        fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        items.append({"type": "function_call", **fields})
    return [
        {**item, "id": f"item_{request.size}_{index}", "status": "completed"}
        for index, item in enumerate(items)
    ]


def _token(candidates: Mapping[str, float]) -> Item:
    top = [{"token": token, "logprob": p, "bytes": []} for token, p in candidates.items()]
    return {**top[0], "top_logprobs": top}


def _usage(reply: Reply) -> Item | None:
    if not (usage := reply.usage):
        return None
    cache = {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens}
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": cache,
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input_tokens + usage.output_tokens,
        **({} if usage.usd is None else {"cost": usage.usd}),
    }
