"""What goes to a model and what comes back, in a form that no provider owns."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, TypeVar

from chimera._transcript import fold

Role = Literal["system", "user", "assistant", "tool"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_T = TypeVar("_T")

_PIECE = re.compile(r"[A-Z]?[a-z]{1,5}|\S|\n| {2,8}")
_TOKENS = attrgetter("tokens")
_TOKENS_PER_IMAGE = 1600
_SEALED_PER_TOKEN = 4
"""Characters of Base64, which hold three bytes."""
_CUT_BY = {
    "length": "the model's length limit",
    "budget": "the spending ceiling",
    "filtered": "the provider's content filter",
}


def estimate_tokens(text: str) -> int:
    """Count tokens without a tokenizer, erring high: limits and ceilings rest on it."""
    return _PIECE.subn("", text)[1]


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool. `arguments` is its JSON text, which may be malformed."""

    id: str
    name: str
    arguments: str
    _: KW_ONLY
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields that the provider wants back unchanged."""

    @cached_property
    def sendable_arguments(self) -> str:
        """The arguments as a JSON object, or "{}": servers reject a history with malformed ones."""
        try:
            parsed = json.loads(self.arguments, strict=False)
            text = json.dumps(parsed, ensure_ascii=False, allow_nan=False)
        except (ValueError, RecursionError):
            return "{}"
        return text if isinstance(parsed, dict) else "{}"


@dataclass(frozen=True)
class Text:
    """A part of a message that is words."""

    text: str
    _: KW_ONLY
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reasoning:
    """What a model thought. It is never part of an answer, and `text` may be withheld."""

    text: str
    _: KW_ONLY
    extra: Mapping[str, Any] = field(default_factory=dict)
    """What proves it to the provider, such as a signature."""


@dataclass(frozen=True)
class Image:
    """A part of a message that is a picture."""

    url: str
    """An `https:` or `data:` URL."""


@dataclass(frozen=True)
class Result:
    """What a tool call gave. The images that follow it in the message belong to it."""

    call_id: str
    text: str


Part = Text | Image | Reasoning | ToolCall | Result

_PARTS: dict[str, type[Part]] = {
    "text": Text,
    "image": Image,
    "reasoning": Reasoning,
    "call": ToolCall,
    "result": Result,
}
_KINDS = {part: kind for kind, part in _PARTS.items()}


@dataclass(frozen=True)
class Message:
    """Ordered `parts`, with a field that sums up each kind of them.

    Build one from the fields, or from parts with `Message.of`. Every `extra`, the message's and
    its parts', is only for the model that `author` names.
    """

    role: Role
    content: str = ""
    _: KW_ONLY
    images: tuple[str, ...] = ()
    """`https:` or `data:` URLs. A user's message and a tool's result can have them."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    reasoning: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields that the provider wants back unchanged."""
    written: tuple[Part, ...] = field(default=(), repr=False)
    """The parts, where they say more than the fields do. Changing a field discards them."""

    def __post_init__(self) -> None:
        if not self.written:
            return
        fields = _summed_up(self.written)
        edited = any(getattr(self, name) != value for name, value in fields.items())
        if edited or self.written == self._in_usual_order():
            object.__setattr__(self, "written", ())

    @classmethod
    def of(cls, role: Role, parts: Iterable[Part], *, author: str = "") -> Message:
        """Build a message from its parts. Give the `author` if any of them has an `extra`."""
        written = tuple(parts)
        extra = {"model": author} if author else {}
        return cls(role, **_summed_up(written), extra=extra, written=written)

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.written or self._in_usual_order()

    @property
    def author(self) -> str:
        """The slug of the model that understands this message's `extra`, or ""."""
        return str(self.extra.get("model", ""))

    @cached_property
    def tokens(self) -> int:
        """A high estimate of this message's size."""
        calls = "".join(call.name + call.arguments for call in self.tool_calls)
        text = estimate_tokens(self.content + self.reasoning + calls)
        framing = 4 + 8 * len(self.tool_calls)
        return text + framing + self._sealed_tokens() + _TOKENS_PER_IMAGE * len(self.images)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, without empty fields."""
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        stored["tool_calls"] = tuple(map(asdict, self.tool_calls))
        stored["written"] = [{"kind": _KINDS[type(p)], **asdict(p)} for p in self.written]
        return {name: value for name, value in stored.items() if value}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Message:
        fields = dict(data)
        fields["images"] = tuple(data.get("images", ()))
        fields["tool_calls"] = tuple(ToolCall(**call) for call in data.get("tool_calls", ()))
        fields["written"] = tuple(map(_stored_part, data.get("written", ())))
        return cls(**fields)

    def _sealed_tokens(self) -> int:
        """Estimate the reasoning that goes back encrypted, and is billed, beyond what is shown."""
        unseen = 0
        for part in self.written:
            if isinstance(part, Reasoning):
                sealed = sum(len(str(value)) for value in part.extra.values())
                unseen += max(0, sealed // _SEALED_PER_TOKEN - estimate_tokens(part.text))
        return unseen

    def _in_usual_order(self) -> tuple[Part, ...]:
        parts: list[Part] = []
        if self.reasoning:
            parts.append(Reasoning(self.reasoning))
        if self.tool_call_id is not None:
            parts.append(Result(self.tool_call_id, self.content))
        elif self.content:
            parts.append(Text(self.content))
        return (*parts, *map(Image, self.images), *self.tool_calls)


def _summed_up(parts: Sequence[Part]) -> dict[str, Any]:
    """Return the fields of a message that has these parts."""
    return {
        "content": "".join(p.text for p in parts if isinstance(p, Text | Result)),
        "images": tuple(p.url for p in parts if isinstance(p, Image)),
        "tool_calls": tuple(p for p in parts if isinstance(p, ToolCall)),
        "tool_call_id": next((p.call_id for p in parts if isinstance(p, Result)), None),
        "reasoning": "".join(p.text for p in parts if isinstance(p, Reasoning)),
    }


def _stored_part(data: Mapping[str, Any]) -> Part:
    fields = dict(data)
    return _PARTS[fields.pop("kind")](**fields)


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model sees it. `read_only` is for routers, and is not sent."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    _: KW_ONLY
    read_only: bool = False

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.name + self.description + json.dumps(self.parameters))


@dataclass(frozen=True)
class Request:
    """One call to a model, in terms that no provider owns."""

    messages: Sequence[Message]
    _: KW_ONLY
    model: str = ""
    """A slug. Empty means the default model."""
    tools: Sequence[ToolSpec] = ()
    max_tokens: int | None = None
    temperature: float | None = None
    thinking: bool | None = None
    """False asks the model not to reason first. None leaves it to the model."""
    effort: Effort | None = None
    """How hard to reason, unless `thinking` is False. None means `CHIMERA_EFFORT`."""
    schema: Mapping[str, Any] | None = None
    """The JSON Schema of an object that the answer should be. Check what comes back."""
    top_logprobs: int = 0
    """How many candidates to report for each token of the reply."""
    stage: str = ""
    """What the call is for ("plan", "judge", a tier). It goes on the receipt."""
    fallback: bool = True
    """Whether `CHIMERA_FALLBACK_MODELS` may answer in this model's place."""
    cache: bool = True
    """False for independent samples of one prompt, which `CHIMERA_CACHE` would make equal."""

    @classmethod
    def of(cls, prompt: str, *, system: str = "", **fields: Any) -> Request:
        """Build the request for one question."""
        head = [Message("system", system)] if system else []
        return cls([*head, Message("user", prompt)], **fields)

    @property
    def tokens(self) -> int:
        """A high estimate of the prompt's size."""
        messages = self.fold("tokens", 0, lambda n, more: n + sum(map(_TOKENS, more)))
        return messages + sum(map(_TOKENS, self.tools))

    def fold(self, key: Hashable, start: _T, add: Callable[[_T, Sequence[Message]], _T]) -> _T:
        """Return `add(start, messages)`, without redoing the history at each step of a turn.

        Within a turn, `add` gets its last result under `key` and only the messages that are new.
        It must not change that result in place.
        """
        return fold(self.messages, key, start, add)


@dataclass(frozen=True, kw_only=True)
class Usage:
    """Token counts. `input_tokens` includes those read from and written to a prompt cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    usd: float | None = None
    """The cost, where the provider itself reports one."""


@dataclass(frozen=True, kw_only=True)
class Price:
    """US dollars per million tokens. A cache rate of None means the input rate."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None

    def of(self, usage: Usage) -> float:
        read = self.input if self.cached is None else self.cached
        write = self.input if self.cache_write is None else self.cache_write
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        cache = usage.cached_tokens * read + usage.cache_write_tokens * write
        return round((fresh * self.input + cache + usage.output_tokens * self.output) / 1e6, 12)


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """What is known about a model. None means unknown."""

    context_window: int | None = None
    max_output_tokens: int | None = None
    price: Price | None = None
    small: bool = False
    """The model needs short prompts, with the relevant files given to it."""


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """One line of `usage.jsonl`. `usd` is None when the price is unknown, never a guessed 0."""

    time: str = field(
        default_factory=lambda: datetime.now().astimezone().isoformat("T", "milliseconds")
    )
    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    usd: float | None = None
    priced_by: str | None = None
    """"provider", "settings", "table" or "cache"."""
    estimated: bool = False
    """The provider reported no usage, so the token counts are Chimera's estimate."""
    outcome: str = "ok"
    """One of "ok", "cached", "interrupted" and "failed", or "note" for a line that is no call."""
    seconds: float = 0.0
    command: str = ""
    stage: str = ""
    thread: str | None = None
    detail: Mapping[str, Any] = field(default_factory=dict)
    """What a note says, such as which model verified an answer."""
    run_id: str | None = None


@dataclass(frozen=True)
class Completion:
    """A model's whole reply."""

    message: Message
    _: KW_ONLY
    finish: Literal["stop", "length", "budget", "filtered"] = "stop"
    """Why the reply ended. "budget" is "length" where a ceiling set the length."""
    usage: Usage | None = None
    logprobs: Sequence[Mapping[str, float]] = ()
    """For each token of the reply, the likeliest candidates and their log probabilities."""
    model: str = ""
    """The slug that answered. The gateway sets it."""

    @property
    def text(self) -> str:
        return self.message.content

    @property
    def shortfall(self) -> str:
        """The sentence that says why this is not a whole answer, or "" if it is one."""
        if self.finish != "stop":
            return f"The answer was cut short by {_CUT_BY[self.finish]}."
        answered = self.text.strip() or self.message.tool_calls
        return "" if answered else "The model ended without an answer."
