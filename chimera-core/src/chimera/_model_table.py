"""Finding a model in LiteLLM's table, without importing LiteLLM."""

from __future__ import annotations

import json
import mmap
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_BARE_NAMES = (
    (("gpt-", "chatgpt", "o1", "o3", "o4"), "openai"),
    (("claude-",), "anthropic"),
    (("gemini-",), "gemini"),
)


def account_of(model: str) -> str:
    """Return the provider that a slug names, or that a bare model name implies."""
    prefix, slash, _ = model.partition("/")
    if slash:
        return prefix.removesuffix("_chat")
    for beginnings, account in _BARE_NAMES:
        if model.startswith(beginnings):
            return account
    return str(entry(model).get("litellm_provider", model)).removesuffix("_chat")


@lru_cache(maxsize=256)
def entry(model: str) -> dict[str, Any]:
    """Return the table's entry for a slug, or an empty one."""
    prefix, _, bare = model.partition("/")
    whole, short = _lookup(model, bare or model)
    if whole or not str(short.get("litellm_provider", "")).startswith(prefix):
        return whole
    return short


def _lookup(slug: str, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the rows under a slug, and under the name that it ends in."""
    spec = find_spec("litellm")
    if not spec or not spec.origin:
        return {}, {}
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    # Parsing all 5 MB would double a short command's time, so find the two entries.
    keys = [f"{json.dumps(key)}:".encode() for key in (slug, name)]
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = data.rfind(keys[1][1:]) + len(keys[1])  # Both end alike, so neither is later.
            return _row(data, keys[0], end), _row(data, keys[1], end)
    except (OSError, ValueError):
        return {}, {}


def _row(data: mmap.mmap, key: bytes, end: int) -> dict[str, Any]:
    if (start := data.rfind(key, 0, end)) < 0:
        return {}
    text = data[start + len(key) : start + 65_536].decode(errors="ignore")
    row = json.JSONDecoder().raw_decode(text.lstrip())[0]
    return row if isinstance(row, dict) and "litellm_provider" in row else {}
