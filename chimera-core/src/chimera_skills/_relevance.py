"""Ranking skills or tools against a query, by their names and descriptions."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from chimera import search

_MAX_TEXT = 4000
_MAX_WORDS = 100
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]{2})(?<!\bGit)")
# Words that any description may have, such as "Use when the user asks".
_FILLER = "ask need one skill up use user want"
_WEIGHT_OF_REST = 0.1


class Match(NamedTuple):
    name: str
    in_name: int
    """How many words of the query are in the name."""
    in_all: int
    """How many are in the name or the description."""


def words(text: str) -> list[str]:
    """Return the distinct keywords, with `camelCase` split and filler dropped."""
    filler = _filler()
    found = search.keywords(_HUMP.sub(" ", text[:_MAX_TEXT]))
    return [word for word in found if word not in filler and (len(word) > 1 or not word.isascii())]


@cache
def _filler() -> frozenset[str]:
    return frozenset(search.keywords(_FILLER))


def rank(query: str, described: Mapping[str, str]) -> list[Match]:
    """Return the names that share a word with the query, best first."""
    names = list(described)
    by_name, by_opening, by_rest = _indexes(tuple(described.items()))
    scores, in_name, in_all = defaultdict[int, float](float), Counter[int](), Counter[int]()
    for word in words(query)[:_MAX_WORDS]:
        name, opening, rest = by_name.scores(word), by_opening.scores(word), by_rest.scores(word)
        for row in {*name, *opening, *rest}:
            scores[row] += name.get(row, 0) + opening.get(row, 0)
            scores[row] += _WEIGHT_OF_REST * rest.get(row, 0)
            in_name[row] += row in name
            in_all[row] += 1
    best = sorted(scores, key=lambda row: (-scores[row], row))
    return [Match(names[row], in_name[row], in_all[row]) for row in best]


@lru_cache(maxsize=8)
def _indexes(described: tuple[tuple[str, str], ...]) -> list[search.Index]:
    """Index each part alone, because BM25 would hold a long description against a fitting name."""
    names, openings, rests = [], [], []
    for name, description in described:
        opening, _, rest = description.partition(". ")
        names.append(words(name))
        openings.append(words(opening))
        rests.append(words(rest))
    return [search.Index(names), search.Index(openings), search.Index(rests)]
