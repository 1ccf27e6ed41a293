"""The driver behind `chimera.markup`: cutting a reply into what each message holds."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from chimera.markup import Dialect, Span
from chimera_conversation._markup import reader

_JOINS_BACKWARDS = re.compile("[\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_FLAG_LETTERS = re.compile("[\U0001f1e6-\U0001f1ff]*")


def split(markdown: str, dialect: Dialect) -> Iterator[list[Span]]:
    """Yield the spans of each message."""
    spans = reader.read(markdown, lambda link: dialect.labels_links and dialect.fits([link]))
    return _Splitter(spans, dialect.fits, dialect.limit).parts()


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
