"""Work in the words of OpenTelemetry's GenAI conventions. Only `content` holds anyone's text."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from chimera.events import ToolFinished, TurnFinished
from chimera.models import Completion, Message, Request
from chimera.prices import account_of
from chimera.text import head_and_tail

if TYPE_CHECKING:
    from chimera.contracts import Work
    from chimera.runtime import Runtime

_LONGEST_TEXT = 16_000
_MOST_MESSAGES = 50
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}
_FINISHES = {"budget": "length", "filtered": "content_filter"}


def _operation(work: Work) -> str:
    if work.kind == "model":
        return "chat" if isinstance(work.input, Request) else "generate_content"
    return {"run": "invoke_workflow", "turn": "invoke_agent", "tool": "execute_tool"}[work.kind]


def span_name(work: Work) -> str:
    return f"{_operation(work)} {work.name[:200] or 'chimera'}"


def at_start(runtime: Runtime, work: Work) -> dict[str, Any]:
    found: dict[str, Any] = {
        "gen_ai.operation.name": _operation(work),
        "gen_ai.conversation.id": runtime.thread,
        "chimera.run.id": runtime.run_id,
    }
    if work.kind == "run":
        found["gen_ai.workflow.name"] = work.name or "chimera"
    elif work.kind == "turn":
        found |= {"gen_ai.agent.name": work.name or "chimera", "gen_ai.provider.name": "chimera"}
    elif work.kind == "tool":
        found |= {"gen_ai.tool.name": work.name[:200], "gen_ai.tool.type": "function"}
    else:
        account = account_of(work.name)
        found["gen_ai.provider.name"] = _PROVIDERS.get(account, account)
        found["gen_ai.request.model"] = work.name.removeprefix(f"{account}/")
    if isinstance(work.input, Request):
        found["gen_ai.request.max_tokens"] = work.input.max_tokens
        found["gen_ai.request.temperature"] = work.input.temperature
        found["chimera.stage"] = work.input.stage or None
    return _given(found)


def at_end(work: Work) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if receipt := work.receipt:
        found["gen_ai.usage.input_tokens"] = receipt.input_tokens
        found["gen_ai.usage.output_tokens"] = receipt.output_tokens
        found["gen_ai.usage.cache_read.input_tokens"] = receipt.cached_tokens
        found["chimera.cost.usd"] = receipt.usd
        found["chimera.cost.estimated"] = receipt.estimated
    match work.result:
        case Completion() as reply:
            found["gen_ai.response.finish_reasons"] = [_finish(reply)]
        case ToolFinished() as call:
            found["gen_ai.tool.call.id"] = call.call_id
            found["chimera.tool.status"] = call.status
            found["chimera.tool.approved"] = call.approved
        case TurnFinished() as turn:
            found["chimera.turn.stop"] = turn.stop
            found["chimera.turn.steps"] = turn.steps
            found["chimera.turn.tainted"] = turn.tainted
    return _given(found)


def failure(work: Work) -> str:
    """Name the kind of error, if any. Its message could quote content, so it is never sent."""
    if work.error:
        return type(work.error).__name__
    if isinstance(work.result, ToolFinished) and not work.result.ok:
        return work.result.status
    return ""


def content(runtime: Runtime, work: Work) -> dict[str, str]:
    """Return messages, arguments and results as JSON: masked, and only then cut to size."""
    found: dict[str, Any] = {}
    if isinstance(work.input, Request):
        found["gen_ai.input.messages"] = list(map(_message, work.input.messages[-_MOST_MESSAGES:]))
    elif work.kind == "turn":
        found["gen_ai.input.messages"] = [_message(Message("user", work.input))]
    match work.result:
        case Completion() as reply:
            answer = {**_message(reply.message), "finish_reason": _finish(reply)}
            found["gen_ai.output.messages"] = [answer]
        case TurnFinished() as turn:
            finish = "stop" if turn.stop == "done" else turn.stop
            answer = {**_message(Message("assistant", turn.text)), "finish_reason": finish}
            found["gen_ai.output.messages"] = [answer]
        case ToolFinished() as call:
            found["gen_ai.tool.call.arguments"] = call.arguments
            found["gen_ai.tool.call.result"] = call.output
    masked = runtime.settings.redact_all(found)
    return {name: json.dumps(_cut(value), default=str) for name, value in masked.items()}


def _message(message: Message) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    if message.role == "tool":
        answer = {"id": message.tool_call_id, "response": message.content}
        parts.append({"type": "tool_call_response", **answer})
    elif message.content:
        parts.append({"type": "text", "content": message.content})
    for call in message.tool_calls:
        arguments = json.loads(call.sendable_arguments)
        parts.append(
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}
        )
    return {"role": message.role, "parts": parts}


def _finish(reply: Completion) -> str:
    if reply.message.tool_calls:
        return "tool_call"
    return _FINISHES.get(reply.finish, reply.finish)


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item) for item in value]
    return head_and_tail(value, _LONGEST_TEXT) if isinstance(value, str) else value


def _given(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}
