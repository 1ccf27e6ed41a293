"""Markdown for chat platforms: each one's own markup, in messages within its limit.

Text is split before it is marked up, so no message can hold half of a span's markup.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from chimera import _markdown
from chimera._markdown import Span

__all__ = ["GAP", "Dialect", "Span", "fence_safe", "utf16_length"]

GAP = "\u200b"
"""A space of no width, which keeps apart characters that a platform would read as one mark."""

_JOINS_BACKWARDS = re.compile("[\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_FLAG_LETTERS = re.compile("[\U0001f1e6-\U0001f1ff]*")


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
        spans = _markdown.read(markdown, lambda link: self.labels_links and self.fits([link]))
        return [self.render(part) for part in _Splitter(spans, self.fits, self.limit).parts()]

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


class _Splitter:
    """Works on positions in the spans' joined text."""

    def __init__(
        self, spans: Sequence[Span], fits: Callable[[Sequence[Span]], bool], limit: int
    ) -> None:
        self._spans, self._fits, self._limit = spans, fits, limit
        self._text = "".join(span.text for span in spans)
        self._starts = [0, *accumulate(len(span.text) for span in spans)]

    def parts(self) -> Iterator[list[Span]]:
        start, last = 0, len(self._text.rstrip())
        while start < last:
            if self._text[start].isspace() and not self._span_at(start).block:
                start += 1
                continue
            end = self._end(start, last)
            if self._text[start:end].strip():
                yield self._between(start, end)
            start = end

    def _end(self, start: int, last: int) -> int:
        def holds(end: int) -> bool:
            return self._fits(self._between(start, end))

        most = min(last, start + self._limit)
        if not holds(most):
            most = start + bisect_left(range(start + 1, most), True, key=lambda e: not holds(e))
        if most == start:
            raise ValueError(f"A limit of {self._limit} leaves no room beside the markup.")
        if most == last:
            return last
        return next((end for end in self._breaks(start, most) if holds(end)), most)

    def _breaks(self, start: int, most: int) -> Iterator[int]:
        """Yield the places where a message could end, best first."""
        for separator in ("\n\n", "\n", " "):
            found = self._text.rfind(separator, (start + most) // 2, most + 1)
            if found >= 0:
                end = self._outside_span(start, min(most, found + len(separator)))
                if end > (start + most) // 2:
                    yield end
        end = most
        while end > start and self._inside_character(start, end):
            end -= 1
        yield self._outside_span(start, end if end > start else most)

    def _outside_span(self, start: int, position: int) -> int:
        """Move back to where a span begins, if the next message could hold all of it."""
        index = bisect_right(self._starts, position) - 1
        span, begins = self._spans[index], self._starts[index]
        whole = (span.styles or span.code or span.url) and len(span.text) <= self._limit
        return begins if whole and begins > start and self._fits([span]) else position

    def _inside_character(self, start: int, position: int) -> bool:
        """Say whether a cut would part an accent from its letter, or an emoji from itself."""
        before, after = self._text[position - 1], self._text[position]
        if _FLAG_LETTERS.fullmatch(after):
            letters = _FLAG_LETTERS.match(self._text[start:position][::-1])
            return bool(letters and len(letters[0]) % 2)
        is_mark = unicodedata.category(after).startswith("M")
        return is_mark or before == "\u200d" or bool(_JOINS_BACKWARDS.match(after))

    def _span_at(self, position: int) -> Span:
        return self._spans[bisect_right(self._starts, position) - 1]

    def _between(self, start: int, end: int) -> list[Span]:
        if self._span_at(end - 1).block:
            end -= self._text[end - 1] == "\n"
        else:
            end = start + len(self._text[start:end].rstrip())
        found = []
        for index in range(bisect_right(self._starts, start) - 1, bisect_left(self._starts, end)):
            span, begins = self._spans[index], self._starts[index]
            text = self._text[max(start, begins) : min(end, begins + len(span.text))]
            if text == span.text:
                found.append(span)
            elif text.strip() or not span.code:  # A piece of an address leads nowhere.
                found.append(
                    replace(span, text=text, url="" if span.url == span.text else span.url)
                )
        return found
