"""What a text is about, and how alike two texts are."""

from __future__ import annotations

import math
from collections.abc import Set
from functools import cache

from chimera import search

_COMMON = """add answer broken bug change code create fail file find fix function get give go good
help implement know let like look make need new one pass py run say see show tell test thank thing
think try update use user want way work write"""


def topics(text: str) -> set[str]:
    """Return the keywords that say what a text is about, without those that any request has."""
    return set(search.keywords(text)) - _common()


def likeness(first: Set[str], second: Set[str]) -> float:
    """Return the cosine of two sets of terms, from 0 to 1."""
    return len(first & second) / math.sqrt(len(first) * len(second) or 1)


@cache
def _common() -> frozenset[str]:
    return frozenset(map(search.stem, _COMMON.split()))
