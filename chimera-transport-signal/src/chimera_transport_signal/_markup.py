"""The bridge's "styled" text mode."""

from __future__ import annotations

import re
from collections.abc import Sequence

from chimera.markup import GAP, Dialect, Span


class Styled(Dialect):
    marks = {"strike": ("~", "~"), "bold": ("**", "**"), "italic": ("*", "*")}
    # The bridge reads a row of stars as one mark, and a backslash has no escape of its own.
    collisions = re.compile(r"\*\*|\\[*~`]")

    def fits(self, spans: Sequence[Span]) -> bool:
        return len(self.render(spans).encode()) <= self.limit

    def escape(self, text: str) -> str:
        return re.sub(r"[*~`|]", r"\\\g<0>", text)

    def code(self, span: Span) -> str:
        return self.enclose("`", self.escape(span.text), "`")  # It reads marks inside code too.

    def enclose(self, opening: str, written: str, closing: str) -> str:
        gap = GAP if self.collisions.match(written[-1:] + closing[:1]) else ""
        return opening + written + gap + closing
