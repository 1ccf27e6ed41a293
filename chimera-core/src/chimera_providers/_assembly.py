"""Building one reply from the chunks of a chat-completions stream."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from chimera.events import ReasoningDelta, TextDelta
from chimera.models import Completion, Message, Reasoning, Text, ToolCall, Usage
from chimera.providers import ProviderError
from chimera_providers import _errors
from chimera_providers._reader import (
    MAX_CALLS,
    Delta,
    Reader,
    candidates,
    cost,
    storable,
    tokens,
    well_formed,
)

_STREAMED = ("text", "summary", "thinking")
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_THOUGHT_PARTS = ("thinking", "reasoning", "reasoning_text")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_FINISHES: dict[str, Literal["length", "filtered"]] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "filtered",
}


@dataclass(eq=False, repr=False)
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    @property
    def whole(self) -> bool:
        last = next((piece for piece in reversed(self.pieces) if piece.strip()), "")
        return last.rstrip().endswith("}") and _is_whole(self.arguments)

    def take(self, piece: str, named: bool) -> None:
        """Add to the arguments, unless the piece sends them again or follows a placeholder."""
        placeholder = len(self.pieces) <= 2 and piece.startswith("{") and self.arguments == "{}"
        if placeholder or (
            named and _is_whole(piece) and self.whole and piece.startswith(self.arguments)
        ):
            self.pieces.clear()
        if piece:
            self.pieces.append(piece)


class Assembly(Reader):
    """Reads a Chat Completions stream."""

    ends_with_done = True

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._returns_reasoning = False
        self._replayed: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._open: dict[object, _Call] = {}
        self._logprobs: list[dict[str, float]] = []
        self._blocks: dict[str, list[dict[str, Any]]] = {}
        self._finish = ""
        self._usage: Usage | None = None

    def _completion(self) -> Completion:
        calls = [ToolCall(c.id, c.name, c.arguments, extra=c.extra) for c in self._calls]
        parts = [Reasoning("".join(self._reasoning))] if self._reasoning else []
        texts = [Text("".join(self._text))] if self._text else []
        message = Message.of("assistant", storable([*parts, *texts, *calls]))
        fields = self._replayed | {name: [*map(_joined, b)] for name, b in self._blocks.items()}
        if self._returns_reasoning and calls:
            fields["reasoning_content"] = ""  # The text is the message's own `reasoning`.
        if fields or calls or message.reasoning:
            message = replace(message, extra={"model": self.model, "fields": fields})
        finish = _FINISHES.get(self._finish) or "stop"
        return Completion(message, finish=finish, usage=self._usage, logprobs=self._logprobs)

    def _add(self, chunk: Mapping[str, Any]) -> list[Delta]:
        choice: Mapping[str, Any] = next(iter(chunk.get("choices") or ()), {})
        usage = _usage(chunk["usage"]) if chunk.get("usage") else None
        self.began |= bool(usage)
        error = chunk.get("error") or choice.get("error")
        if error or choice.get("finish_reason") in _BROKEN_OFF:
            raise _errors.failure_in_stream(error)
        if usage and _is_complete_usage(chunk["usage"]):
            self._usage = usage
        self.began |= bool(choice)
        # LiteLLM and OpenRouter pass on the reason in the provider's own words too.
        own = choice.get("provider_specific_fields") or choice
        self.announced_calls |= own.get("native_finish_reason") == "MALFORMED_FUNCTION_CALL"
        self.announced_calls |= choice.get("finish_reason") == "tool_calls"
        if choice.get("finish_reason"):
            self._finish, self.ended = str(choice["finish_reason"]), True
        for token in (choice.get("logprobs") or {}).get("content") or ():
            self._logprobs.append(candidates(token))
        self.ended |= "message" in choice and "delta" not in choice  # The server did not stream.
        delta = choice.get("delta") or choice.get("message") or {}
        for part in delta.get("tool_calls") or ():
            self._add_call(part)
        if delta.get("function_call"):  # The form from before there were parallel calls.
            self._add_call({"function": delta["function_call"]})
        self._keep_for_replay(delta)
        events: list[Delta] = []
        if thought := _thought_of(delta):
            self._reasoning.append(thought)
            events.append(ReasoningDelta(thought))
        if text := _text_of(delta.get("content") or delta.get("refusal")):
            self._text.append(text)
            events.append(TextDelta(text))
        self._count(len(thought) + len(text))
        return events

    def _keep_for_replay(self, delta: Mapping[str, Any]) -> None:
        self._returns_reasoning |= delta.get("reasoning_content") is not None
        if delta.get("extra_content"):
            self._replayed["extra_content"] = delta["extra_content"]
        for name in ("reasoning_details", "thinking_blocks"):
            for block in delta.get(name) or ():
                self._count(len(str(block)) // 4)  # Most of it is repeated framing.
                _merge_block(self._blocks.setdefault(name, []), dict(block))

    def _add_call(self, part: Mapping[str, Any]) -> None:
        function, given_id = part.get("function") or {}, well_formed(str(part.get("id") or ""))
        name, piece = str(function.get("name") or ""), function.get("arguments") or ""
        piece = piece if isinstance(piece, str) else json.dumps(piece)
        call = self._open.get(part.get("index"))
        # Some servers give every call index 0; then a new id, or a new name, starts the next.
        if call is None or _starts_another(call, given_id, name, piece):
            if len(self._calls) >= MAX_CALLS:
                raise ProviderError(f"the reply has more than {MAX_CALLS} tool calls")
            call = self._open[part.get("index")] = _Call()
            self._calls.append(call)
        call.id, call.name = given_id or call.id, name or call.name
        self._count(len(name) + len(piece))
        call.take(piece, bool(name))
        for key in ("extra_content", "provider_specific_fields"):
            if part.get(key):
                call.extra[key] = part[key]


def _starts_another(call: _Call, given_id: str, name: str, piece: str) -> bool:
    if given_id and call.id:
        return given_id != call.id and bool(name)
    return bool(name and call.name) and call.whole and piece != call.arguments


def _is_whole(arguments: str) -> bool:
    if not arguments.rstrip().endswith("}"):
        return False
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return False
    return True


def _merge_block(blocks: list[dict[str, Any]], block: dict[str, Any]) -> None:
    """Join a streamed piece of reasoning to the block that it continues."""
    last = blocks[-1] if blocks else {}
    same = all(last.get(key) == block.get(key) for key in ("type", "index"))
    if not last or not same or "data" in block or last.get("signature"):
        blocks.append(last := {})
    for key, value in block.items():
        if key in _STREAMED:
            pieces = last.setdefault(key, [])
            # With the signature, some streams repeat the whole text.
            if not (block.get("signature") and value == "".join(pieces)):
                pieces.append(_text_of(value))
        elif value or key not in last:
            last[key] = value


def _joined(block: dict[str, Any]) -> dict[str, Any]:
    return {k: well_formed("".join(v)) if k in _STREAMED else v for k, v in block.items()}


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if not _is_thought(part))
    return content if isinstance(content, str) else ""


def _is_thought(part: Mapping[str, Any]) -> bool:
    return part.get("type") in _THOUGHT_PARTS or bool(part.get("thought"))


def _thought_of(delta: Mapping[str, Any]) -> str:
    thought = _text_of(next(filter(None, map(delta.get, _THOUGHT_FIELDS)), ""))
    if isinstance(delta.get("content"), list):  # Mistral puts it among the parts of the text.
        for part in filter(_is_thought, delta["content"]):
            thought += _text_of(part.get("thinking") or part.get("text"))
    return thought


def _is_complete_usage(usage: Mapping[str, Any]) -> bool:
    """Say whether it tells the cost, or counts both the prompt and the reply."""
    if cost(usage) is not None:
        return True
    counts_the_reply = usage.get("completion_tokens") is not None or usage.get("total_tokens")
    return bool(usage.get("prompt_tokens") and counts_the_reply)


def _usage(usage: Mapping[str, Any]) -> Usage | None:
    details = usage.get("prompt_tokens_details") or {}
    prompt = tokens(usage.get("prompt_tokens"))
    output = tokens(usage.get("completion_tokens"))
    # Some servers count reasoning only apart, or only in the total.
    reasoning = tokens((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
    if reasoning > output and not usage.get("total_tokens"):
        output += reasoning
    output = max(output, tokens(usage.get("total_tokens")) - prompt)
    read = Usage(
        input_tokens=prompt,
        output_tokens=output,
        cached_tokens=tokens(details.get("cached_tokens"), usage.get("prompt_cache_hit_tokens")),
        cache_write_tokens=tokens(
            details.get("cache_write_tokens"), usage.get("cache_creation_input_tokens")
        ),
        usd=cost(usage),
    )
    return read if read.input_tokens or read.output_tokens or read.usd else None
