"""Every known difference between models and between their servers, as data."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, get_args

from chimera import prices
from chimera.models import Effort, Request

Protocol = Literal["chat", "responses", "messages"]

EFFORTS: tuple[str, ...] = get_args(Effort)[1:]
"""From the least reasoning to the most."""


class Dialect(NamedTuple):
    """What one model takes at one address. The defaults are those of a lenient server."""

    protocol: Protocol = "chat"

    max_completion_tokens: bool = False
    """That is its name for `max_tokens`."""
    longest_reply: int = 0
    """The highest `max_tokens`, or 0 if it is unknown."""
    temperature: bool = True
    logprobs: bool = True
    stream_options: bool = True
    left_out: tuple[str, ...] = ()
    """Other fields of a request that it refused."""
    structured_output: bool = True
    images: bool = True
    cache_markers: bool = False
    """It caches a prompt only up to a marker."""

    efforts: tuple[str, ...] = EFFORTS
    can_stop_reasoning: bool = True
    effort_form: Literal["plain", "openrouter", "template", "adaptive", "budget"] = "plain"
    reasons_unasked: bool = False
    summaries: bool = True
    """It can be asked for a readable summary of its hidden reasoning."""
    block_binding: bool = True
    """It can be asked to drop thinking whose signature no longer fits the conversation."""
    replays_reasoning: bool = True
    reasoning_field: str = "reasoning_content"
    """Where a chat message carries its reasoning back. "" is nowhere."""
    reasoning_required: bool = False
    """Every assistant message needs that field."""
    starts_in_thought: bool = False
    """The prompt's template opens the thought, so that only its end is marked in the reply."""

    short_call_ids: bool = False
    """A call's id is exactly nine letters and digits."""
    roles_alternate: bool = False
    system_role: bool = True
    calls_need_tools: bool = False
    """A request that offers no tools may not hold earlier calls."""
    eager_arguments: bool = True
    """It can be asked to stream a long argument, and not to fall silent until that is whole."""
    any_argument_names: bool = True
    """If not, a schema may name an argument only with letters, digits and `_.-`."""
    plain_schemas: tuple[str, ...] = ()
    """The tools whose schemas it refused."""
    worded_schemas: tuple[str, ...] = ()
    """The tools whose plain schemas it refused too. Their descriptions give their arguments."""
    silence: float = 0.0
    """Seconds that it may be silent for, unless the user has set a timeout."""

    def effort(self, request: Request) -> str | None:
        """Return the level to ask for: the nearest one that the model takes, if there is any."""
        wanted = "none" if request.thinking is False else request.effort
        if wanted is None or not self.efforts:
            return None
        if wanted == "none":
            if self.can_stop_reasoning:
                return wanted
            # The least is the next best, but only where the levels are really known.
            return None if self.efforts == EFFORTS else self.efforts[0]
        enough = [level for level in self.efforts if EFFORTS.index(level) >= EFFORTS.index(wanted)]
        return enough[0] if enough else self.efforts[-1]

    def max_tokens(self, request: Request) -> int | None:
        if request.max_tokens and self.longest_reply:
            return min(request.max_tokens, self.longest_reply)
        return request.max_tokens


_BY_PROVIDER: dict[str, dict[str, Any]] = {
    "openrouter": {"effort_form": "openrouter"},
    "deepseek": {"reasoning_required": True},
    "moonshot": {"reasoning_required": True},
    "cerebras": {"reasoning_field": "reasoning"},
    "groq": {"reasoning_field": ""},
    "xai": {"can_stop_reasoning": False},
    "mistral": {"short_call_ids": True, "roles_alternate": True},
    "bedrock": {"calls_need_tools": True},
    "hosted_vllm": {"effort_form": "template"},
    "lm_studio": {"effort_form": "template", "silence": 900.0},
    "ollama": {"silence": 900.0},
}
# These hold wherever the model is served. The key is part of its name, in lower case.
_BY_FAMILY: dict[str, dict[str, Any]] = {
    "claude": {"cache_markers": True, "calls_need_tools": True, "any_argument_names": False},
    "gpt-oss": {"efforts": ("low", "medium", "high"), "can_stop_reasoning": False},
    "grok-4.20": {"efforts": ()},
    "stral": {"short_call_ids": True, "roles_alternate": True},  # Mistral, Devstral, Codestral
    "gemma": {"roles_alternate": True},
    "deepseek-r1": {"starts_in_thought": True},
    "qwq": {"starts_in_thought": True},
    "-thinking": {"starts_in_thought": True},
}
# A router or a local server does not serve quite what the price table describes.
_NOT_FROM_THE_TABLE = ("openrouter", "ollama", "lm_studio", "hosted_vllm")
_FIRST_GPT_THAT_NEEDS_RESPONSES = (5, 6)


def known_dialect(model: str, address: str | None) -> Dialect:
    """Return what is known of a model before any call. `address` is one that the user set."""
    account = prices.account_of(model)
    row = {} if account in _NOT_FROM_THE_TABLE else prices.entry(model)
    fields = _from_table(row) if row else {}
    if account == "openai":
        fields |= _openai(model, row, official=not address or "//api.openai.com/" in address)
    if account == "anthropic":
        fields |= _anthropic(row, official=not address)
    for family, differences in _BY_FAMILY.items():
        if family in model.lower():
            fields |= differences
    return Dialect(**fields | _BY_PROVIDER.get(account, {}))


def _from_table(row: dict[str, Any]) -> dict[str, Any]:
    levels = row.get("reasoning_effort_levels")
    if not levels:
        levels = [level for level in EFFORTS if row.get(f"supports_{level}_reasoning_effort")]
        levels += ["none", "low", "medium", "high"]
    if not row.get("supports_reasoning"):
        levels = []
    return {
        "efforts": tuple(level for level in EFFORTS if level in levels),
        "can_stop_reasoning": "none" in levels and not row.get("thinking_always_on"),
        "temperature": row.get("supports_sampling_params", True),
        "images": row.get("supports_vision", False),
        "longest_reply": row.get("max_output_tokens", 0),
    }


def _openai(model: str, row: dict[str, Any], official: bool) -> dict[str, Any]:
    needs_responses = row.get("mode") == "responses"
    needs_responses |= _gpt_version(model) >= _FIRST_GPT_THAT_NEEDS_RESPONSES
    has_responses = official and "/v1/responses" in row.get("supported_endpoints", ())
    reasons = needs_responses or bool(row.get("supports_reasoning"))
    return {
        "protocol": "responses" if needs_responses or has_responses else "chat",
        "max_completion_tokens": official or reasons,
        "temperature": not reasons,
        "reasons_unasked": reasons,
        "can_stop_reasoning": row.get("supports_none_reasoning_effort", False),
    }


def _gpt_version(model: str) -> tuple[int, ...]:
    """Return (5, 6) for "openai/gpt-5.6-luna", and () for what is no GPT."""
    family, _, rest = model.rpartition("/")[2].partition("-")
    numbers = rest.partition("-")[0].split(".")
    # Azure spells GPT-3.5 as "gpt-35".
    if family != "gpt" or not all(n.isdecimal() for n in numbers) or numbers == ["35"]:
        return ()
    return tuple(map(int, numbers))


def _anthropic(row: dict[str, Any], official: bool) -> dict[str, Any]:
    # What Anthropic serves and the table lacks is newer than the table.
    newest = official and not row
    adaptive = newest or row.get("supports_adaptive_thinking")
    fields: dict[str, Any] = {
        "protocol": "messages",
        "effort_form": "adaptive" if adaptive else "budget",
        "reasons_unasked": bool(row.get("thinking_on_by_default") or row.get("thinking_always_on")),
    }
    if newest:
        fields |= {"temperature": False, "reasons_unasked": True, "efforts": EFFORTS[1:]}
    return fields
