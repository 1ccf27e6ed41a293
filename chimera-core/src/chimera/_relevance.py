"""Ranking short descriptions against a query, with SQLite's BM25 and English stemmer."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter, defaultdict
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
    names = list(described)
    texts = (described[name][:_MAX_QUERY].partition(". ") for name in names)
    openings, _, rests = zip(*texts, strict=True)
    scores = Counter[int]()
    in_name, in_all = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
    # A table for each part, because BM25 would hold a long description against a fitting name.
    for part, weight in ((names, 1.0), (openings, 1.0), (rests, 0.1)):
        with closing(sqlite3.connect(":memory:")) as index:
            index.execute("CREATE VIRTUAL TABLE t USING fts5(text, tokenize=porter)")
            rows = enumerate(" ".join(dict.fromkeys(words(text))) for text in part)
            index.executemany("INSERT INTO t (rowid, text) VALUES (?, ?)", rows)
            for term in terms:
                for row, cost in index.execute("SELECT rowid, rank FROM t(?)", [term]):
                    scores[row] -= round(cost * weight * 1e9)
                    in_all[row].add(term)
                    in_name[row] |= {term} if part is names else set()
    best = sorted(scores, key=lambda row: (-scores[row], row))
    return [Match(names[row], len(in_name[row]), len(in_all[row])) for row in best]
