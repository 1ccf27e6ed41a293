"""LiteLLM's table of prices, limits and abilities, read without importing LiteLLM."""

from __future__ import annotations

import re
from functools import lru_cache

from chimera._model_table import account_of, entry
from chimera.models import Price

__all__ = ["account_of", "entry", "price"]

_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


def price(model: str, input_tokens: int = 0) -> Price | None:
    """Return the rates for a prompt of this size; some models cost more past a threshold."""
    return _rates(model, next((name for size, name in _tiers(model) if input_tokens > size), ""))


@lru_cache(maxsize=256)
def _tiers(model: str) -> list[tuple[int, str]]:
    """Return each threshold with the suffix of its rates, highest first."""
    found = filter(None, map(_TIER.fullmatch, entry(model)))
    return sorted(((int(match[2]) * 1000, match[1]) for match in found), reverse=True)


@lru_cache(maxsize=256)
def _rates(model: str, suffix: str) -> Price | None:
    row = entry(model)

    def rate(key: str) -> float | None:
        value = row.get(key + suffix, row.get(key))
        return round(value * 1e6, 9) if isinstance(value, int | float) else None

    first, second = rate("input_cost_per_token"), rate("output_cost_per_token")
    if first is None or second is None:
        return None
    if not (first or second or model.endswith(":free")):
        return None  # The table also writes 0 where it does not know.
    return Price(
        input=first,
        output=second,
        cached=rate("cache_read_input_token_cost"),
        cache_write=rate("cache_creation_input_token_cost"),
    )
