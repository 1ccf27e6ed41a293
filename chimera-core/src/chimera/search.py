"""Splitting text into words, and ranking texts by the words that they share with a query.

Memory stores `terms`, so a change to them needs a new format version that indexes again.
"""

from __future__ import annotations

import math
import re
import sqlite3
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f"
)
_WORD = (
    rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:\+\+|#(?!\w))?"
    r"|[\u2600-\u27bf\U0001f300-\U0001faff]"
)
_ASCII_WORD = r"[a-z0-9]+(?:\+\+|#(?!\w))?"
"""The same for folded ASCII. Those wide classes take long to compile, so they wait for a use."""
_PARTICLES = "什么|怎么|哪里|[的了是在我你他她吗呢吧和はがをのにで]"
_ACCENTS = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200f\u2060\ufeff]"
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "‘": "'"}
)
_GRAMMAR_TEXT = """a about after again all also am an and any are as at be because been before
being but by can could d did do does doing don for from had has have he her here him his how i if
in into is it its just ll m me more most my no not now of on once only or other our out over please
re s should she so some such t than that the their them then there these they this those to too us
ve very was we were what when where which while who whom why will with would you your
de la el los las un una y en que es por para o os um uma e da em com meu minha mi le les et est du
der die das und ist ein eine ich"""
_GRAMMAR = frozenset(_GRAMMAR_TEXT.split())
# BM25's usual constants: how soon repeats stop counting, and how much length counts against.
_K1, _B = 1.2, 0.75
_lock = threading.Lock()


class Index:
    """Ranks texts, each given as its `terms`, by BM25. A text is known by its position."""

    def __init__(self, texts: Iterable[Sequence[str]]) -> None:
        self._lengths: list[int] = []
        self._places: dict[str, list[int]] = defaultdict(list)
        for position, text in enumerate(texts):
            self._lengths.append(len(text))
            for term in text:
                self._places[term].append(position)
        self._average = sum(self._lengths) / max(1, len(self._lengths))

    def scores(self, term: str, weight: float | None = None) -> dict[int, float]:
        """Score each text that has `term`. Its `weight` defaults to its `rarity` in these texts."""
        counts = Counter(self._places.get(term, ()))
        if weight is None:
            weight = rarity(len(counts), len(self._lengths))
        scores = {}
        for position, count in counts.items():
            damping = _K1 * (1 - _B + _B * self._lengths[position] / self._average)
            scores[position] = weight * count / (count + damping)
        return scores

    def search(self, query: Iterable[str], weights: Mapping[str, float] | None = None) -> list[int]:
        """Return the texts that have any of these terms, best first, and in order when equal."""
        totals: dict[int, float] = defaultdict(float)
        for term in query:
            for position, score in self.scores(term, (weights or {}).get(term)).items():
                totals[position] += score
        return sorted(totals, key=lambda position: (-totals[position], position))


def rarity(having: int, total: int) -> float:
    """Weigh a term that `having` of `total` texts have."""
    return math.log(1 + (total - having + 0.5) / (having + 0.5))


def fold(text: str) -> str:
    """Drop case, accents, width and invisible characters."""
    if text.isascii():
        return text.lower()
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def words(text: str) -> list[str]:
    """Return the folded words, in order. A run of unspaced script is one word."""
    return [word[:100] for word in _split(text)]


def terms(text: str) -> list[str]:
    """Return what is indexed: stems, and for unspaced scripts each character and pair."""
    found: list[str] = []
    for word in _split(text):
        found += [*word, *_pairs(word)] if _is_unspaced(word) else [stem(word[:100])]
    return found


def keywords(text: str) -> list[str]:
    """Return the distinct terms worth looking for: all but those of grammar."""
    found: list[str] = []
    for word in _split(text):
        if _is_unspaced(word):
            for part in re.split(_PARTICLES, word):
                found += _pairs(part) if len(part) > 1 else part
        elif word not in _GRAMMAR:
            found.append(stem(word[:100]))
    return list(dict.fromkeys(found))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Return the Porter stem, from SQLite, whose version of it never changes."""
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return word
    with _lock:
        stemmer = _stemmer()
        stemmer.execute("INSERT INTO word VALUES (?)", [word])
        found: str = stemmer.execute("SELECT term FROM stem").fetchone()[0]
        stemmer.rollback()
    return found


def _split(text: str) -> list[str]:
    return re.findall(_ASCII_WORD if text.isascii() else _WORD, fold(text))


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and re.match(f"[{_UNSPACED}]", word) is not None


def _pairs(run: str) -> Iterator[str]:
    return (run[start : start + 2] for start in range(len(run) - 1))


@cache
def _stemmer() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.executescript(
        "CREATE VIRTUAL TABLE word USING fts5(text, tokenize='porter ascii', content='');"
        "CREATE VIRTUAL TABLE stem USING fts5vocab(word, row)"
    )
    return database
