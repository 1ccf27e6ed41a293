"""Markdown for chat platforms: each one's own markup, in messages within its limit.

Text is split before it is marked up, so no message can hold half of a span's markup.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from chimera._entry_points import driver

__all__ = ["GAP", "Dialect", "Span", "fence_safe", "utf16_length"]

GAP = "\u200b"
"""A space of no width, which keeps apart characters that a platform would read as one mark."""


@dataclass(frozen=True)
class Span:
    """Text in one style. Code has no other style, and only a block or plain text has newlines."""

    text: str
    styles: frozenset[str] = frozenset()
    """Any of "bold", "italic" and "strike"."""
    code: bool = False
    block: bool = False
    """It is code, on lines of its own."""
    language: str = ""
    url: str = ""
    """Where it leads, by HTTP or mail. It equals `text` in a bare address."""


def utf16_length(text: str) -> int:
    """Count as JavaScript does. It is never less than the count of characters."""
    return len(text.encode("utf-16-le")) // 2


def fence_safe(code: str) -> str:
    """Return code that cannot end a fence of three backticks."""
    return re.sub("(?<=``)(?=`)", GAP, code)


class Dialect:
    """A platform's markup. `parts` serves as `Transport.parts`.

    As it stands it writes plain text. Set `marks` and override `escape`, `code` and `link` for
    markup that surrounds text, or override `render` and `fits` for any other kind.
    """

    marks: Mapping[str, tuple[str, str]] = {}
    """What opens and what closes each of `Span.styles`, outermost first."""
    labels_links = False
    """Otherwise a link is written as its label and then its address."""
    as_code: re.Pattern[str] | None = None
    """Text that the platform would act on and that has no escape. It is shown as code."""
    collisions: re.Pattern[str] | None = None
    """Two characters that need a `GAP` between them where markup meets its neighbour."""

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def parts(self, markdown: str) -> list[str]:
        """Return the messages. A span or code block is cut only if no message could hold it."""
        return [self.render(spans) for spans in driver("markup").split(markdown, self)]

    def fits(self, spans: Sequence[Span]) -> bool:
        """Say whether one message can hold these. None holds more than `limit` characters."""
        return utf16_length(self.render(spans)) <= self.limit

    def render(self, spans: Sequence[Span]) -> str:
        """Return one message."""
        written: list[str] = []
        for piece in filter(None, (p for s in self.guarded(spans) for p in self._pieces(s))):
            if written and self.collisions and self.collisions.match(written[-1][-1] + piece[0]):
                written.append(GAP)
            written.append(piece)
        return "".join(written)

    def guarded(self, spans: Sequence[Span]) -> Iterator[Span]:
        """Yield the spans, with each match of `as_code` as a span of code."""
        for span in spans:
            done = 0
            if self.as_code and not (span.code or span.url):
                for found in self.as_code.finditer(span.text):
                    if found.start() > done:
                        yield replace(span, text=span.text[done : found.start()])
                    yield Span(found[0], code=True)
                    done = found.end()
            if done < len(span.text):
                yield replace(span, text=span.text[done:]) if done else span

    def escape(self, text: str) -> str:
        """Write text so that the platform shows it as it is."""
        return text

    def code(self, span: Span) -> str:
        """Write inline code or a block."""
        return self.escape(span.text)

    def link(self, text: str, url: str) -> str:
        """Write a link. Without `labels_links`, `text` is always the address."""
        return self.escape(text)

    def _pieces(self, span: Span) -> list[str]:
        if span.code:
            return [self.code(span)]
        marks = [pair for style, pair in self.marks.items() if style in span.styles]
        # Most platforms ignore a mark that has a space on its inner side.
        words = span.text.strip() if marks else span.text
        if not words:
            return [span.text]
        before, _, after = span.text.partition(words)
        inner = self.link(words, span.url) if span.url else self.escape(words)
        opening = "".join(mark for mark, _ in marks)
        closing = "".join(mark for _, mark in reversed(marks))
        return [before, self.enclose(opening, inner, closing), after]

    def enclose(self, opening: str, written: str, closing: str) -> str:
        """Put marks around text that is already escaped."""
        return opening + written + closing
