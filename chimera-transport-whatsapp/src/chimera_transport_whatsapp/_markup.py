"""WhatsApp's markup, which has no escapes."""

from __future__ import annotations

import re

from chimera.markup import GAP, Dialect, Span, fence_safe


class Markup(Dialect):
    marks = {"bold": ("*", "*"), "italic": ("_", "_"), "strike": ("~", "~")}
    # A word with a backtick, or with a mark that is neither between letters nor between spaces.
    as_code = re.compile(
        r"(?<!\S)(?!(?<= )[*_~] )\S*?(?:`|(?<![^\W_])[*_~]|[*_~](?![^\W_]))\S*",
    )
    collisions = re.compile(r"[*_~`][\w*~`]|[^\s(\[\"'“‘][*_~`]")

    def code(self, span: Span) -> str:
        if span.block or "`" in span.text or span.text != span.text.strip():
            return "```" + re.sub(r"\A(?=`)|(?<=`)\Z", GAP, fence_safe(span.text)) + "```"
        return f"`{span.text}`"
