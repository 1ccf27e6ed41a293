"""Slack's rich text. Unlike mrkdwn it shows any character as it is, and finds no mentions."""

from __future__ import annotations

import html
import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from chimera.markup import Dialect, Span, utf16_length

_MOST_SPANS = 100


class RichText(Dialect):
    """A part is the JSON of a message's `text`, for notifications, and of its `blocks`."""

    labels_links = True

    def fits(self, spans: Sequence[Span]) -> bool:
        size = sum(utf16_length(self.escape(s.text)) + len(s.url) for s in spans)
        return size <= self.limit and len(spans) <= _MOST_SPANS

    def escape(self, text: str) -> str:
        return html.escape(text, quote=False)

    def render(self, spans: Sequence[Span]) -> str:
        sections = []
        for block, run in groupby(spans, lambda span: span.block):
            elements = [_element(span) for span in run]
            if not block:  # A section already begins and ends a line.
                elements[0]["text"] = elements[0]["text"].removeprefix("\n")
                elements[-1]["text"] = elements[-1]["text"].removesuffix("\n")
            if elements := [element for element in elements if element["text"]]:
                kind = "rich_text_preformatted" if block else "rich_text_section"
                sections.append({"type": kind, "elements": elements})
        text = self.escape("".join(span.text for span in spans))
        return json.dumps({"text": text, "blocks": [{"type": "rich_text", "elements": sections}]})


def _element(span: Span) -> dict[str, Any]:
    element: dict[str, Any] = {"type": "text", "text": span.text}
    if span.url:
        element |= {"type": "link", "url": span.url}
    if styles := ["code"] if span.code and not span.block else sorted(span.styles):
        element["style"] = dict.fromkeys(styles, True)
    return element
