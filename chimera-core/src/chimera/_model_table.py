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
    if found := _lookup(model):
        return found
    found = _lookup(bare) if bare else {}
    return found if str(found.get("litellm_provider", "")).startswith(prefix) else {}


def _lookup(key: str) -> dict[str, Any]:
    spec = find_spec("litellm")
    if not spec or not spec.origin:
        return {}
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    # Parsing all 5 MB would double a short command's time, so find the one entry.
    needle = f"{json.dumps(key)}:".encode()
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if (start := data.rfind(needle)) < 0:
                return {}
            text = data[start + len(needle) : start + 65_536].decode(errors="ignore")
            row = json.JSONDecoder().raw_decode(text.lstrip())[0]
    except (OSError, ValueError):
        return {}
    return row if isinstance(row, dict) and "litellm_provider" in row else {}
