"""Ranking short descriptions against a query, with SQLite's BM25 and English stemmer."""

from __future__ import annotations

import re
import sqlite3
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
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
_FIND = """
SELECT row, sum(score), max(named) FROM (
    SELECT rowid AS row, -rank AS score, 1 AS named FROM name(:term)
    UNION ALL SELECT rowid, -rank, 0 FROM opening(:term)
    UNION ALL SELECT rowid, -rank / 10, 0 FROM rest(:term)
) GROUP BY row
"""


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
    index, names = _index(tuple(described.items())), list(described)
    scores, in_name, in_all = defaultdict[int, float](float), Counter[int](), Counter[int]()
    for term in terms:
        for row, score, is_in_name in index.find(term):
            scores[row] += score
            in_name[row] += is_in_name
            in_all[row] += 1
    best = sorted(scores, key=lambda row: (-scores[row], row))
    return [Match(names[row], in_name[row], in_all[row]) for row in best]


class _Index:
    """A table for each part, because BM25 would hold a long description against a fitting name."""

    def __init__(self, described: tuple[tuple[str, str], ...]) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._lock = threading.Lock()
        self.find = lru_cache(maxsize=4096)(self._find)
        weakref.finalize(self, self._database.close)
        rows = [(name, *text[:_MAX_QUERY].partition(". ")[::2]) for name, text in described]
        for table, texts in zip(("name", "opening", "rest"), zip(*rows, strict=True), strict=True):
            self._database.execute(f"CREATE VIRTUAL TABLE {table} USING fts5(t, tokenize=porter)")
            values = enumerate(" ".join(dict.fromkeys(words(text))) for text in texts)
            self._database.executemany(f"INSERT INTO {table} (rowid, t) VALUES (?, ?)", values)

    def _find(self, term: str) -> list[tuple[int, float, int]]:
        """Return each row that has the term, with its score and whether its name has it."""
        with self._lock:
            return self._database.execute(_FIND, {"term": term}).fetchall()


_index = lru_cache(maxsize=8)(_Index)
