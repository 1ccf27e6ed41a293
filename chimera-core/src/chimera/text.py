"""Shortening text, and making it safe to print. Unlike `chimera.cli`, it is light to import."""

from __future__ import annotations

import os
import re

__all__ = ["head_and_tail", "one_line", "printable", "with_folder_moved"]

# Controls other than tab and newline, and the overrides that reorder what a reader sees.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return text that cannot move the cursor or recolour a terminal: controls are spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def head_and_tail(text: str, limit: int, advice: str = "") -> str:
    """Cut the middle out of long text. The `advice` stands in the gap."""
    if len(text) <= limit:
        return text
    half = max(0, limit // 2)
    gap = f"{len(text) - 2 * half:,} characters left out"
    if advice:
        gap += f"; {advice}"
    return f"{text[:half]}\n[… {gap} …]\n{text[len(text) - half :]}"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def with_folder_moved(text: str, old: os.PathLike[str], new: os.PathLike[str]) -> str:
    """Respell a folder's path, such as /app, but no longer name such as /app-old or /srv/app."""
    whole = rf"(?<![\w./-]){re.escape(os.fspath(old))}(?!\.?[\w-])"
    return re.sub(whole, lambda _: os.fspath(new), text)
