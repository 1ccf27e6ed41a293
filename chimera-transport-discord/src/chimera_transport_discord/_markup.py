"""Discord's Markdown."""

from __future__ import annotations

import re

from chimera.markup import GAP, Dialect, Span, fence_safe


class Markdown(Dialect):
    marks = {"strike": ("~~", "~~"), "bold": ("**", "**"), "italic": ("*", "*")}
    labels_links = True
    collisions = re.compile(r"\*\*|~~|``")

    def escape(self, text: str) -> str:
        return re.sub(r"(?m)[\\*_~`|\[\]<]|^[#-]|^>(?=>>)", r"\\\g<0>", text)

    def code(self, span: Span) -> str:
        if span.block:
            return f"```{span.language}\n{fence_safe(span.text)}\n```"
        if "`" not in span.text:
            return f"`{span.text}`"
        return "``" + re.sub(r"\A(?=`)|(?<=`)(?=`|\Z)", GAP, span.text) + "``"

    def link(self, text: str, url: str) -> str:
        return f"<{url}>" if text == url else f"[{self.escape(text)}](<{url}>)"
