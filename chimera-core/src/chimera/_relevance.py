"""Ranking short descriptions against a query, with SQLite's BM25 and English stemmer."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

_MAX_QUERY = 4000
_MAX_WORDS = 100
_FILLER = re.compile(
    r"an?|about|all|also|and|any|are|as|asks?|at|be|but|by|can|could|do|does|for|from|has|have|how|"
    r"if|in|into|is|its?|me|my|needs?|not?|of|on|one|or|our|please|should|skills?|so|some|that|the|"
    r"their|them|then|there|these|this|to|up|us|use[dr]?|using|wants?|was|we|what|when|which|who|"
    r"will|with|would|your?|[a-z\d]"
)
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}")


class Match(NamedTuple):
    name: str
    in_name: int
    """How many words of the query are in the name."""
    in_all: int
    """How many are in the name or the description."""


def words(text: str) -> list[str]:
    """Split at punctuation and humps, drop filler, and cut unspaced scripts into pairs."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{2})(?<!\bGit)", " ", text).lower()
    text = _UNSPACED.sub(
        lambda run: " ".join(["", *map(str.__add__, run[0], run[0][1:]), ""]), text
    )
    return [word for word in re.findall(r"[^\W_]+", text) if not _FILLER.fullmatch(word)]


def rank(query: str, described: Mapping[str, str]) -> list[Match]:
    """Return the names that share a word with the query, best first."""
    terms = [f'"{word}"' for word in dict.fromkeys(words(query[:_MAX_QUERY]))][:_MAX_WORDS]
    if not (terms and described):
        return []
    rows = [
        (name, " ".join(words(name)), " ".join(words(opening)), " ".join(words(rest)))
        for name, text in described.items()
        for opening, _, rest in [text[:_MAX_QUERY].partition(". ")]
    ]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(
            "CREATE VIRTUAL TABLE t USING fts5(key UNINDEXED, name, opening, rest, tokenize=porter)"
        )
        index.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)

        def find(expression: str) -> tuple[str, ...]:
            select = "SELECT key FROM t WHERE t MATCH ? ORDER BY bm25(t, 0, 4, 4, 1), rowid"
            return tuple(key for (key,) in index.execute(select, [expression]))

        in_name = Counter(key for term in terms for key in find(f"name: {term}"))
        in_all = Counter(key for term in terms for key in find(term))
        return [Match(key, in_name[key], in_all[key]) for key in find(" OR ".join(terms))]
