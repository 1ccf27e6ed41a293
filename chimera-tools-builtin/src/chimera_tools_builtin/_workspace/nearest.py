"""Showing the model what it probably meant when an edit misses."""

from __future__ import annotations

import difflib
import heapq
import re
from collections import defaultdict

_MAX_LINES = 40
_COMPARED = 1500
_WORD = re.compile(r"\w+|[^\w\s]")


def describe(content: str, old: str) -> str:
    """Quote the lines of `content` that are most like `old`."""
    have, want = content.split("\n"), old.strip("\n").split("\n")[:_MAX_LINES]

    def window(start: int) -> str:
        return "\n".join(have[start : start + len(want)])

    def likeness(start: int) -> float:
        a, b = (" ".join(text.split())[:_COMPARED] for text in (window(start), "\n".join(want)))
        return difflib.SequenceMatcher(None, a, b, autojunk=len(a) > 400).ratio()

    best = max(_candidates(have, want), key=likeness, default=None)
    if best is None or likeness(best) < 0.3:
        return "Nothing in the file is like it. Read the file again."
    spacing = "".join(old.split()) in "".join(window(best).split())
    remark = ", and differs only in white space" if spacing else ""
    return f"The nearest match is at line {best + 1}{remark}:\n{window(best)[:4000]}"


def _candidates(have: list[str], want: list[str]) -> list[int]:
    """Pick a few starting lines by the words that they share, rare words counting most."""
    offsets: dict[str, list[int]] = {}
    for offset, line in enumerate(want):
        for word in set(_WORD.findall(line[:500])):
            offsets.setdefault(word, []).append(offset)
    places: dict[str, list[int]] = {}
    for number, line in enumerate(have):
        for word in offsets.keys() & _WORD.findall(line[:500]):
            places.setdefault(word, []).append(number)
    votes: dict[int, float] = defaultdict(float)
    for word, numbers in places.items():
        for number in numbers[:500]:
            for offset in offsets[word][:5]:
                votes[max(0, number - offset)] += 1 / len(numbers)
    return heapq.nlargest(12, votes, key=votes.__getitem__) or list(range(min(len(have), 100)))
