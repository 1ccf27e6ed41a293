"""Turning text into the terms that are indexed and compared.

Terms are stored, so a change to `terms` needs a new format version that indexes again.
"""

from __future__ import annotations

import math
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterator, Set
from functools import cache, lru_cache

# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f"
)
_WORD = re.compile(
    rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:\+\+|#(?!\w))?"
    r"|[\u2600-\u27bf\U0001f300-\U0001faff]"
)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_PARTICLES = re.compile("什么|怎么|哪里|[的了是在我你他她吗呢吧和はがをのにで]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200f\u2060\ufeff]")
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "‘": "'"}
)
_GRAMMAR = """a about after again all also am an and any are as at be because been before being but
by can could d did do does doing don for from had has have he her here him his how i if in into is
it its just ll m me more most my no not now of on once only or other our out over please re s
should she so some such t than that the their them then there these they this those to too us ve
very was we were what when where which while who whom why will with would you your
de la el los las un una y en que es por para o os um uma e da em com meu minha mi le les et est du
der die das und ist ein eine ich"""
_COMMON = """add answer broken bug change code create fail file find fix function get give go good
help implement know let like look make need new one pass py run say see show tell test thank thing
think try update use user want way work write"""
_lock = threading.Lock()


def fold(text: str) -> str:
    """Drop case, accents, width and invisible characters."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def words(text: str) -> list[str]:
    """Return the folded words, in order. A run of unspaced script is one word."""
    return [word[:100] for word in _WORD.findall(fold(text))]


def terms(text: str) -> list[str]:
    """Return what is indexed: stems, and for unspaced scripts each character and pair."""
    found: list[str] = []
    for word in _WORD.findall(fold(text)):
        found += [*word, *_pairs(word)] if _IS_UNSPACED(word) else [stem(word[:100])]
    return found


def keywords(text: str) -> list[str]:
    """Return the distinct terms worth looking for: all but those of grammar."""
    found: list[str] = []
    for word in _WORD.findall(fold(text)):
        if _IS_UNSPACED(word):
            for part in _PARTICLES.split(word):
                found += _pairs(part) if len(part) > 1 else part
        elif not is_grammar(word):
            found.append(stem(word[:100]))
    return list(dict.fromkeys(found))


def topics(text: str) -> set[str]:
    """Return the keywords that say what a text is about, without those that any request has."""
    return set(keywords(text)) - _common()


def is_grammar(word: str) -> bool:
    return word in _grammar()


def likeness(first: Set[str], second: Set[str]) -> float:
    """Return the cosine of two sets of terms, from 0 to 1."""
    return len(first & second) / math.sqrt(len(first) * len(second) or 1)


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


@cache
def _grammar() -> frozenset[str]:
    return frozenset(_GRAMMAR.split())


@cache
def _common() -> frozenset[str]:
    return frozenset(map(stem, _COMMON.split()))
