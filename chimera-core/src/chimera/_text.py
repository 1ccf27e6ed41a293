"""Keeping text short, and keeping it text."""

from __future__ import annotations

import re

# Controls other than tab and newline, and the overrides that reorder what a reader sees.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return text that cannot move the cursor or recolour a terminal: controls are spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def head_and_tail(text: str, limit: int, advice: str = "") -> str:
    """Cut the middle out of long text. The `advice` stands in the gap."""
    if len(text) <= limit:
        return text
    half = limit // 2
    gap = f"{len(text) - 2 * half:,} characters left out"
    if advice:
        gap += f"; {advice}"
    return f"{text[:half]}\n[… {gap} …]\n{text[-half:]}"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
