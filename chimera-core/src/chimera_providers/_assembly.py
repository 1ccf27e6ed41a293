"""Building one reply from the chunks of a chat-completions stream."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from chimera import http
from chimera.events import ReasoningDelta, TextDelta
from chimera.models import Completion, Message, ToolCall, Usage
from chimera.providers import ProviderError

_MAX_CALLS = 200
_MAX_CHARACTERS = 20_000_000
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError, OverflowError, RecursionError)
_STREAMED = ("text", "summary", "thinking")
_FINISHES: dict[str, Literal["length", "filtered"]] = {
    "length": "length",
    "max_tokens": "length",
    "content_filter": "filtered",
}


@dataclass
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


class Assembly:
    """Takes chunks as dictionaries. Whatever is wrong with them is a `ProviderError`."""

    def __init__(self, model: str) -> None:
        self.ended = False
        self._model = model
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._returns_reasoning = False
        self._replayed: dict[str, Any] = {}
        self._calls: list[_Call] = []
        self._open: dict[object, _Call] = {}
        self._logprobs: list[dict[str, float]] = []
        self._blocks: dict[str, list[dict[str, Any]]] = {}
        self._size = 0
        self._finish = ""
        self._usage: Usage | None = None

    def add(self, chunk: Any) -> list[TextDelta | ReasoningDelta]:
        try:
            return self._add(chunk)
        except _MALFORMED as error:
            raise ProviderError(
                f"a chunk of the reply is malformed ({error})", "transient"
            ) from None

    def completion(self) -> Completion:
        if not self.ended:
            raise ProviderError("the stream ended before the reply did", "transient")
        calls: dict[str, ToolCall] = {}
        for call in self._calls:
            fresh = call.id if call.id and call.id not in calls else f"call_{os.urandom(6).hex()}"
            name, arguments = _well_formed(call.name or "unnamed"), _well_formed(call.arguments)
            calls[fresh] = ToolCall(fresh, name, arguments, extra=call.extra)
        reasoning = _well_formed("".join(self._reasoning))
        fields = self._replayed | {name: [*map(_joined, b)] for name, b in self._blocks.items()}
        if self._returns_reasoning and calls:
            fields["reasoning_content"] = reasoning
        replays = fields or any(call.extra for call in self._calls)
        message = Message(
            "assistant",
            _well_formed("".join(self._text)),
            tool_calls=tuple(calls.values()),
            reasoning=reasoning,
            extra={"model": self._model, "fields": fields} if replays else {},
        )
        finish = _FINISHES.get(self._finish) or "stop"
        return Completion(message, finish=finish, usage=self._usage, logprobs=self._logprobs)

    def _add(self, chunk: Mapping[str, Any]) -> list[TextDelta | ReasoningDelta]:
        choice: Mapping[str, Any] = next(iter(chunk.get("choices") or ()), {})
        error = chunk.get("error") or choice.get("error")
        if error or choice.get("finish_reason") == "error":
            code = error.get("code") if isinstance(error, dict) else None
            raise http.failure(code, error or "the provider broke off", {})
        if chunk.get("usage"):
            self._usage = _usage(chunk["usage"]) or self._usage
        if choice.get("finish_reason"):
            self._finish, self.ended = str(choice["finish_reason"]), True
        for token in (choice.get("logprobs") or {}).get("content") or ():
            candidates = token.get("top_logprobs") or [token]
            self._logprobs.append({c["token"]: float(c["logprob"]) for c in reversed(candidates)})
        delta = choice.get("delta") or choice.get("message") or {}
        for part in delta.get("tool_calls") or ():
            self._add_call(part)
        self._keep_for_replay(delta)
        events: list[TextDelta | ReasoningDelta] = []
        if thought := _text_of(delta.get("reasoning_content") or delta.get("reasoning")):
            self._reasoning.append(thought)
            events.append(ReasoningDelta(thought))
        if text := _text_of(delta.get("content") or delta.get("refusal")):
            self._text.append(text)
            events.append(TextDelta(text))
        self._count(len(thought) + len(text))
        return events

    def _count(self, characters: int) -> None:
        self._size += characters
        if self._size > _MAX_CHARACTERS:
            raise ProviderError(f"the reply is longer than {_MAX_CHARACTERS:,} characters")

    def _keep_for_replay(self, delta: Mapping[str, Any]) -> None:
        self._returns_reasoning |= delta.get("reasoning_content") is not None
        if delta.get("extra_content"):
            self._replayed["extra_content"] = delta["extra_content"]
        for name in ("reasoning_details", "thinking_blocks"):
            for block in delta.get(name) or ():
                self._count(len(str(block)) // 4)  # Most of it is repeated framing.
                _merge_block(self._blocks.setdefault(name, []), dict(block))

    def _add_call(self, part: Mapping[str, Any]) -> None:
        function, given_id = part.get("function") or {}, _well_formed(str(part.get("id") or ""))
        name, piece = str(function.get("name") or ""), function.get("arguments") or ""
        piece = piece if isinstance(piece, str) else json.dumps(piece)
        call = self._open.get(part.get("index"))
        # Some servers give every call index 0; then a new id, or a new name, starts the next.
        if call is None or _starts_another(call, given_id, name, piece):
            if len(self._calls) >= _MAX_CALLS:
                raise ProviderError(f"the reply has more than {_MAX_CALLS} tool calls")
            call = self._open[part.get("index")] = _Call()
            self._calls.append(call)
        call.id, call.name = given_id or call.id, name or call.name
        self._count(len(piece))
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
    return {k: _well_formed("".join(v)) if k in _STREAMED else v for k, v in block.items()}


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return content if isinstance(content, str) else ""


def _well_formed(text: str) -> str:
    """Join a surrogate pair that two chunks split, and replace a lone half."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _usage(usage: Mapping[str, Any]) -> Usage | None:
    def tokens(*values: Any) -> int:
        return max(0, int(next(filter(None, values), 0)))

    details = usage.get("prompt_tokens_details") or {}
    cost = usage.get("cost")
    read = Usage(
        input_tokens=tokens(usage.get("prompt_tokens")),
        output_tokens=tokens(usage.get("completion_tokens")),
        cached_tokens=tokens(details.get("cached_tokens"), usage.get("prompt_cache_hit_tokens")),
        cache_write_tokens=tokens(
            details.get("cache_write_tokens"), usage.get("cache_creation_input_tokens")
        ),
        usd=float(cost) if isinstance(cost, int | float) and 0 <= cost < math.inf else None,
    )
    return read if read.input_tokens or read.output_tokens or read.usd else None
