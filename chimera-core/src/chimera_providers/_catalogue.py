"""What a provider's own list of models says of their windows, prices and abilities."""

from __future__ import annotations

import asyncio
import hashlib
import json
import math
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from chimera import files, http, prices
from chimera.models import ModelInfo, Price
from chimera.providers import Endpoint
from chimera.settings import Settings
from chimera_providers._dialect import EFFORTS
from chimera_providers._local_servers import bare

Entry = dict[str, Any]
"""One model, in the provider's own words."""

_VERSION = 1
_FRESH_SECONDS = 24 * 3600
_RETRY_SECONDS = 600
"""How soon to ask again after a failure, or for a model that was not listed."""
_PATIENCE_SECONDS = 10.0

_ADDRESSES = {
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "moonshot": "https://api.moonshot.ai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
# Such a server can be restarted with another window, so its list is never stored.
_OWN_SERVERS = ("openai", "hosted_vllm")
_WINDOWS = (
    "context_length",  # OpenRouter, Moonshot
    "top_provider.context_length",
    "max_input_tokens",  # Anthropic
    "inputTokenLimit",  # Gemini
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_model_len",  # vLLM
    "meta.n_ctx",  # llama.cpp
)
_LONGEST_REPLIES = (
    "top_provider.max_completion_tokens",  # OpenRouter
    "max_tokens",  # Anthropic
    "outputTokenLimit",  # Gemini
    "max_completion_tokens",  # Groq
)
# Where an entry says yes or no to a field of `Dialect`.
_ABILITIES = {
    "capabilities.image_input.supported": "images",  # Anthropic
    "capabilities.structured_outputs.supported": "structured_output",
    "capabilities.vision": "images",  # Mistral
}


class Catalogue:
    """Hosted providers' lists lie in `<home>/cache/catalogues`, which is safe to delete."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lists: dict[str, dict[str, Any]] = {}
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def entry(self, model: str, endpoint: Endpoint) -> Entry:
        """Return the model's entry, or an empty one. A list that cannot be had is no error."""
        account, name = prices.account_of(model), bare(model)
        url = _url(account, endpoint.api_base)
        if url is None:
            return {}
        is_stored = account not in _OWN_SERVERS and self._settings.home_trusted
        async with self._asking[url]:
            listed = self._lists.get(url) or {"asked": 0, "models": {}}
            if is_stored and _is_stale(listed, name):
                listed = self._load(url) or listed
            if _is_stale(listed, name):
                models = await _fetch(url, _headers(account, endpoint.api_key))
                kept = models or listed["models"]  # An old list is better than none.
                listed = {"asked": time.time(), "failed": not models, "models": kept}
                if is_stored:
                    self._save(url, listed)
            self._lists[url] = listed
        if account in _OWN_SERVERS and len(listed["models"]) == 1:
            name = next(iter(listed["models"]))  # llama.cpp answers to any name.
        return _find(listed["models"], name)

    def _load(self, url: str) -> dict[str, Any] | None:
        try:
            stored: dict[str, Any] = json.loads(self._path(url).read_bytes())
            is_sound = all(isinstance(entry, dict) for entry in stored["models"].values())
            if is_sound and stored["version"] == _VERSION and stored["asked"] <= time.time():
                return stored
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            pass
        return None

    def _save(self, url: str, listed: dict[str, Any]) -> None:
        if self._settings.home.is_dir():  # Asking about a model is no reason to make a home.
            with suppress(OSError):
                files.write_atomic(self._path(url), json.dumps({"version": _VERSION, **listed}))

    def _path(self, url: str) -> Path:
        name = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:32]
        return self._settings.home / "cache" / "catalogues" / f"{name}.json"


def info(model: str, entry: Entry) -> ModelInfo:
    """Return the entry's limits and price."""
    return ModelInfo(
        context_window=_least(entry, _WINDOWS),
        max_output_tokens=_least(entry, _LONGEST_REPLIES),
        price=_price(model, entry),
    )


def abilities(entry: Entry) -> dict[str, Any]:
    """Return the fields of a `Dialect` that the entry settles."""
    fields: dict[str, Any] = {}
    for path, name in _ABILITIES.items():
        if isinstance(_at(entry, path), bool):
            fields[name] = _at(entry, path)
    if longest := _least(entry, _LONGEST_REPLIES):
        fields["longest_reply"] = longest
    if isinstance(inputs := _at(entry, "architecture.input_modalities"), list):
        fields["images"] = "image" in inputs
    if (parameters := entry.get("supported_parameters")) and isinstance(parameters, list):
        fields["temperature"] = "temperature" in parameters
        fields["structured_output"] = "structured_outputs" in parameters
        if "reasoning" not in parameters:
            fields["efforts"] = ()
    if _at(entry, "capabilities.thinking.types.adaptive.supported"):
        levels = [name for name in EFFORTS if _at(entry, f"capabilities.effort.{name}.supported")]
        fields |= {"effort_form": "adaptive", "efforts": tuple(levels)}
        can_stop = _at(entry, "capabilities.thinking.types.disabled.supported")
        fields["can_stop_reasoning"] = bool(can_stop)
    return fields


def _url(account: str, own_address: str | None) -> str | None:
    if account not in _ADDRESSES:
        return f"{own_address}/models" if own_address and account in _OWN_SERVERS else None
    base = own_address or _ADDRESSES[account]
    if account == "anthropic":
        return base.removesuffix("/messages").removesuffix("/v1") + "/v1/models?limit=1000"
    if account == "gemini":
        return f"{base}/models?pageSize=1000"
    return f"{base}/models"


def _headers(account: str, key: str | None) -> dict[str, str]:
    if not (key and key.isascii() and key.isprintable()):
        return {}
    if account == "anthropic":
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}
    if account == "gemini":
        return {"x-goog-api-key": key}
    return {"Authorization": f"Bearer {key}"}


async def _fetch(url: str, headers: dict[str, str]) -> dict[str, Entry]:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            page = await http.look_up(url, _PATIENCE_SECONDS, headers=headers)
    except TimeoutError:
        return {}
    entries = page.get("data") or page.get("models")
    if not isinstance(entries, list):
        return {}
    models = {}
    for entry in entries:
        if isinstance(entry, dict):
            entry.pop("description", None)  # It is most of the bytes.
            models[str(entry.get("id") or entry.get("name")).removeprefix("models/")] = entry
    return models


def _is_stale(listed: dict[str, Any], name: str) -> bool:
    age: float = time.time() - listed["asked"]
    if listed.get("failed") or not _find(listed["models"], name):
        return age > _RETRY_SECONDS
    return age > _FRESH_SECONDS


def _find(models: dict[str, Entry], name: str) -> Entry:
    if name in models:
        return models[name]
    # A variant such as OpenRouter's ":nitro" has its model's limits, but prices of its own.
    plain = models.get(name.rpartition(":")[0], {})
    return {field: value for field, value in plain.items() if field != "pricing"}


def _price(model: str, entry: Entry) -> Price | None:
    if prices.account_of(model) != "openrouter":
        return None  # The others give no price, or not in dollars per token.
    if prices.price(model) != prices.price(model, 10**9):
        return None  # The table also knows the higher rates of a long prompt.
    prompt, completion = _rate(entry, "prompt"), _rate(entry, "completion")
    if prompt is None or completion is None:
        return None
    return Price(
        input=prompt,
        output=max(completion, _rate(entry, "internal_reasoning") or 0),
        cached=_rate(entry, "input_cache_read"),
        cache_write=_rate(entry, "input_cache_write"),
    )


def _rate(entry: Entry, name: str) -> float | None:
    """Return dollars per million tokens. A router, whose price varies, gives -1."""
    try:
        rate = float(entry["pricing"][name])
    except (LookupError, OverflowError, TypeError, ValueError):
        return None
    return round(rate * 1e6, 9) if 0 <= rate < math.inf else None


def _least(entry: Entry, paths: tuple[str, ...]) -> int | None:
    values = [_at(entry, path) for path in paths]
    return min((value for value in values if type(value) is int and value > 0), default=None)


def _at(entry: Any, path: str) -> Any:
    """Return what a dotted path leads to, or None."""
    for name in path.split("."):
        if not isinstance(entry, dict):
            return None
        entry = entry.get(name)
    return entry
