"""Telegram's HTML."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence

from chimera.markup import Dialect, Span, utf16_length

_MOST_ENTITIES = 100  # Telegram drops the styles that come after these.
_MOST_BYTES = 32_000  # Of the text with its tags.


class Html(Dialect):
    marks = {"bold": ("<b>", "</b>"), "italic": ("<i>", "</i>"), "strike": ("<s>", "</s>")}
    labels_links = True
    # Mentions cannot be switched off, but Telegram finds none in code.
    as_code = re.compile(r"(?<![A-Za-z0-9])@(?:[A-Za-z0-9_]+|\Z)")

    def fits(self, spans: Sequence[Span]) -> bool:
        entities = sum(len(s.styles) + bool(s.code or s.url) for s in self.guarded(spans))
        return (
            entities <= _MOST_ENTITIES
            and utf16_length("".join(span.text for span in spans)) <= self.limit
            and len(self.render(spans).encode()) <= _MOST_BYTES
        )

    def escape(self, text: str) -> str:
        return html.escape(text, quote=False)

    def code(self, span: Span) -> str:
        language = f' class="language-{span.language}"' if span.language else ""
        code = f"<code{language}>{self.escape(span.text)}</code>"
        return f"<pre>{code}</pre>" if span.block else code

    def link(self, text: str, url: str) -> str:
        return f'<a href="{html.escape(url)}">{self.escape(text)}</a>'


def without_styles(part: str) -> str:
    """Return a part that Telegram refused, with only the tags that keep it from pinging."""
    text = html.unescape(re.sub("<[^>]*>", "", part))
    return Html(len(text)).render([Span(text)])
