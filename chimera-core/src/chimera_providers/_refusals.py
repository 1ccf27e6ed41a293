"""What to change when a server refuses part of a request, and the memory of what helped."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from chimera import files
from chimera.models import Request
from chimera.settings import Settings
from chimera_providers._dialect import EFFORTS, Dialect, Protocol, known_dialect
from chimera_providers._errors import HttpError

Change = dict[str, Any]
"""New values for fields of a `Dialect`."""

_VERSION = 1
_KEPT_SECONDS = 30 * 24 * 3600  # Servers get upgraded.

# Words in a refusal, in lower case, and what to try then. The first that alters the request wins.
_REMEDIES: list[tuple[tuple[str, ...], Change]] = [
    (("/responses", "responses api"), {"protocol": "responses"}),
    (("max_completion_tokens",), {"max_completion_tokens": True}),
    (("max_completion_tokens",), {"max_completion_tokens": False}),
    (("temperature",), {"temperature": False}),
    (("logprobs",), {"logprobs": False}),
    (("stream_options", "include_usage"), {"stream_options": False}),
    (
        ("response_format", "text.format", "output_config.format", "structured output"),
        {"structured_output": False},
    ),
    (("cache_control",), {"cache_markers": False}),
    (("eager_input_streaming",), {"eager_arguments": False}),
    (
        ("signature", "encrypted content", "encrypted_content", "of type 'reasoning'"),
        {"replays_reasoning": False},
    ),
    (("block_binding", "anthropic-beta"), {"block_binding": False}),
    (("reasoning.summary", "reasoning summar", ".display"), {"summaries": False}),
    (
        ("must be passed back", "reasoning_content is missing", "missing `reasoning_content"),
        {"reasoning_required": True, "reasoning_field": "reasoning_content"},
    ),
    (("reasoning_content", "assistant.reasoning"), {"reasoning_field": ""}),
    (("reasoning_details", "thinking_blocks"), {"replays_reasoning": False}),
    (("chat_template_kwargs",), {"effort_form": "plain"}),
    (("thinking.type.enabled",), {"effort_form": "adaptive"}),
    (("adaptive",), {"effort_form": "budget"}),
    (("length of 9",), {"short_call_ids": True}),
    (("must alternate", "unexpected role", "must be at the beginning"), {"roles_alternate": True}),
    (
        ("system role", "support 'system'", "system messages are not", "developer instruction"),
        {"system_role": False},
    ),
    (("image", "vision", "multimodal", "content must be a string"), {"images": False}),
]
# A request does without these, at the cost of some speed or of the reasoning between steps.
_OPTIONAL_FIELDS = ("prompt_cache_key", "include", "store", "stream")
_SCHEMA_WORDS = ("schema", "parameters", "function_declarations", "grammar")
_UNSUPPORTED = r"unsupported|unknown|unrecogni[sz]ed|not (supported|permitted|allowed)|be verified"
# A stale signature or a broken picture is the fault of one thread, not a trait of the model.
_OF_ONE_THREAD = ("replays_reasoning", "images")


def remedies(error: HttpError, request: Request, dialect: Dialect) -> Iterator[Change]:
    """Yield the changes that the server's words suggest, the likeliest first."""
    if error.status in (404, 405) and dialect.protocol == "responses":
        yield {"protocol": "chat"}  # A gateway in front of the model may have nothing else.
    if not error.is_refusal:
        return
    said = error.said.lower()
    is_about_schemas = any(word in said for word in _SCHEMA_WORDS)
    # First, because a tool or an argument may be called "image" or "temperature".
    if is_about_schemas and (blamed := _blamed_tools(said, request)):
        yield {"plain_schemas": tuple(sorted({*dialect.plain_schemas, *blamed}))}
        yield {"worded_schemas": tuple(sorted({*dialect.worded_schemas, *blamed}))}
    for words, change in _REMEDIES:
        if any(word in said for word in words):
            yield change
    if error.status == 500:  # Only the exact words above are evidence against a mere outage.
        return
    for name in _OPTIONAL_FIELDS:
        if re.search(rf"\b{name}\b", said) and re.search(_UNSUPPORTED, said):
            # The options of a stream are refused where there is no stream.
            fields = (name, "stream_options") if name == "stream" else (name,)
            yield {"left_out": (*dialect.left_out, *fields)}
    if any(word in said for word in ("effort", "reasoning", "thinking")):
        yield _other_effort(said, dialect.effort(request))
    if any(word in said for word in ("max_tokens", "max_completion_tokens", "max_output_tokens")):
        limits = [int(number) for number in re.findall(r"\b\d{4,7}\b", said)]
        if lower := [limit for limit in limits if limit < (request.max_tokens or 32_000)]:
            yield {"longest_reply": max(lower)}
        elif re.search(_UNSUPPORTED, said):
            yield {"max_completion_tokens": True}
    if is_about_schemas:
        yield {"plain_schemas": tuple(tool.name for tool in request.tools)}


def _other_effort(said: str, refused: str | None) -> Change:
    """Take the levels that the server lists, and without a list stop asking."""
    listed = set(re.findall(r"[a-z]+", said)) - {refused}
    levels = tuple(level for level in EFFORTS if level in listed)
    if levels:
        return {"efforts": levels, "can_stop_reasoning": "none" in listed}
    if refused == "none":
        return {"efforts": EFFORTS, "can_stop_reasoning": False}
    return {"efforts": ()}


def _blamed_tools(said: str, request: Request) -> list[str]:
    names = [tool.name for tool in request.tools]
    if named := [name for name in names if f"'{name.lower()}'" in said]:
        return named
    # Gemini puts every declaration inside its first tool.
    places = re.findall(r"function_declarations[.\[](\d{1,4})", said)
    places = places or re.findall(r"tools[.\[](\d{1,4})", said)
    return [names[int(place)] for place in places if int(place) < len(names)]


class Lessons:
    """Each model's dialect, with the changes that made its server answer.

    They lie in `<home>/cache/dialects`, which is safe to delete.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._dialects: dict[tuple[str, str | None], Dialect] = {}

    def dialect(self, model: str, address: str | None, listed: Change | None = None) -> Dialect:
        """A lesson outranks what the provider's catalogue has `listed`, and that our own data."""
        if (model, address) not in self._dialects:
            known = known_dialect(model, address)._replace(**(listed or {}))
            self._dialects[model, address] = known._replace(**self._stored(model, address))
        return self._dialects[model, address]

    def learn(self, model: str, address: str | None, change: Change) -> None:
        change = {name: value for name, value in change.items() if name not in _OF_ONE_THREAD}
        if not change:
            return
        self._dialects[model, address] = self.dialect(model, address)._replace(**change)
        stored = {"version": _VERSION, "model": model}
        with suppress(OSError):  # Forgetting costs one refused request.
            text = json.dumps({**stored, "changes": self._stored(model, address) | change})
            files.write_atomic(self._path(model, address), text)

    def _stored(self, model: str, address: str | None) -> Change:
        path = self._path(model, address)
        try:
            if time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                return {}
            stored = json.loads(path.read_bytes())
            if stored["version"] != _VERSION or not self._settings.home_trusted:
                return {}
            return {name: _checked(name, value) for name, value in stored["changes"].items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}

    def _path(self, model: str, address: str | None) -> Path:
        name = hashlib.sha256(f"{model} {address}".encode(errors="replace")).hexdigest()[:32]
        return self._settings.home / "cache" / "dialects" / f"{name}.json"


def _checked(name: str, value: Any) -> Any:
    """Return a stored value as its field's type, or raise."""
    if isinstance(value, list):
        value = tuple(map(str, value))
    if type(value) is not type(getattr(Dialect(), name)):
        raise TypeError(name)
    if name == "efforts" and not set(value) <= set(EFFORTS):
        raise ValueError(name)
    if name == "protocol" and value not in get_args(Protocol):
        raise ValueError(name)
    return value
