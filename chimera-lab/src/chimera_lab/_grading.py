"""Whether a reply ends in an accepted answer. No model takes part."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction

INSTRUCTION = "End your reply with a line of the form `ANSWER: <the answer alone>`."

_MARKED = re.compile(r"\banswer\b[*_ ]*:[*_\s]*(.+)", re.I)
_STATED = re.compile(r"\banswer is\b:?[*_\s]*(.+)", re.I)
_ASIDE = re.compile(r" *\([^()]*\)$| *≈.*")
_WORD = re.compile(r"\w+[+#]*")
_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,100}|(?=\.\d))(?:\.\d{1,100}|/[1-9]\d{0,99})?"
)
_SPELT = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DOUBT = {"not", "or", "isn", "neither", "nor"}


def final(reply: str) -> str:
    """Return what the reply gives as its answer: what it marks so last, or its last line."""
    text = unicodedata.normalize("NFKC", reply[-4000:]).replace("−", "-").replace("⁄", "/")
    text = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    text = re.sub(r"\\(?:boxed|text)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\\[\[\]()]|[$`]|\*\*", "", text)
    marked = _MARKED.findall(text) or _STATED.findall(text) or text.strip().splitlines() or [""]
    return str(marked[-1]).strip().removesuffix(".").strip("<>\"' ")


def value(reply: str) -> str:
    """Return the answer as a later prompt would use it: the number alone, if it is one."""
    answer = final(reply)
    numbers = _NUMBER.findall(answer.rpartition("=")[2])
    return str(numbers[-1]).replace(",", "") if numbers else answer[:200]


def is_right(reply: str, accepted: Sequence[str]) -> bool:
    given = final(reply)
    if given.casefold() in _SPELT and not any(a.casefold() in _SPELT for a in accepted):
        given = str(_SPELT.index(given.casefold()))
    return any(_matches(given, final(answer)) for answer in accepted)


def commonest(replies: Sequence[str]) -> str:
    """Return the reply whose answer most of the replies give. The earliest wins a tie."""

    def votes(reply: str) -> int:
        return sum(is_right(other, [reply]) or is_right(reply, [other]) for other in replies)

    return max(replies, key=votes)


def _matches(given: str, answer: str) -> bool:
    if given.casefold() == answer.casefold():
        return True
    words, wanted = (_WORD.findall(text.casefold()) for text in (given, answer))
    if _DOUBT & (set(words) - set(wanted)):
        return False
    if not _ASIDE.search(answer):
        given = _ASIDE.sub("", given) or given
        words = _WORD.findall(given.casefold())
    if _NUMBER.fullmatch(answer):
        # "9 sheep" and "17 - 8 = 9" give one number. A list of candidates gives none.
        found = _NUMBER.findall(given.rpartition("=")[2])
        return set(map(_number, found)) == {_number(answer)}
    if not wanted or words[-len(wanted) :] != wanted:
        return False
    # "It is Virginia" names the answer. "West Virginia" and "Ohio, Virginia" do not.
    lead = _WORD.findall(given)[: -len(wanted)]
    return not lead or lead[-1].islower() or lead[-1].casefold() in ("the", "a", "an")


def _number(text: str) -> Fraction:
    return Fraction(text.replace(",", ""))
