"""Taking away what a model puts around a document: reasoning, chatter and a code fence."""

from __future__ import annotations

import html
import re
from enum import StrEnum

from chimera.thoughts import Sorter


class Format(StrEnum):
    md = "md"
    html = "html"
    txt = "txt"


_OPENER = re.compile(
    r"\A(?:(?:sure|certainly|of course|absolutely|okay|ok)[!,.][^\n]{0,200}"
    r"|(?:here(?:['’]s| is| are)|below is)\b[^\n]{0,200}"
    r"\b(?:document|report|requested|asked for|draft)\b[^\n]{0,200}"
    r"|here(?:['’]s| is| are| you go)\b[^\n]{0,200}:(?=\s+(?:#|```|<|---)))"
    r"(?:\s*\n\s*|\Z)(?:-{3,}\s*\n\s*)?",
    re.IGNORECASE,
)
_CLOSER = re.compile(
    r"(?:\n+-{3,})?\n+(?:let me know if you(?:['’]d| would)? (?:like|want|need)|would you like me"
    r"|(?:i )?hope (?:this|that) helps|want me to)[^\n]{0,300}\Z",
    re.IGNORECASE,
)
_WRAPPER = re.compile(
    r"\A(`{3,}|~{3,})[ \t]*(markdown|md|html|text|txt|plaintext|)[ \t]*\n", re.IGNORECASE
)


def clean(text: str, kind: Format) -> str:
    """Return the document alone, ending in a newline."""
    sorter = Sorter(only_leading=True)
    sorter.feed(text)
    sorter.close()
    text = sorter.answer.strip()
    if kind is Format.html and (page := _page_in(text)):
        return page + "\n"
    for chatter in (_OPENER, _OPENER, _CLOSER):  # "Sure!" and "Here it is:" may be two lines.
        text = chatter.sub("", text)
    text = _unwrap(text).strip("\n")
    if kind is Format.html and text:
        return _make_page(text)
    return text + "\n"


def _page_in(text: str) -> str:
    """Return the HTML page that is in the text, or "" if none is."""
    start = re.search(r"<!doctype html|<html\b", text, re.IGNORECASE)
    if not start:
        return ""
    page = text[start.start() :]
    ends = list(re.finditer(r"</html\s*>", page, re.IGNORECASE))
    if not ends:
        return page.removesuffix("```").rstrip()
    return page[: ends[-1].end()]


def _unwrap(text: str) -> str:
    """Take away a code fence that is around the whole text."""
    opening = _WRAPPER.match(text)
    if not opening:
        return text
    fence, language = opening.groups()
    body = text[opening.end() :]
    marks = list(re.finditer(rf"^{fence}(\w*)[ \t]*$", body, re.MULTILINE))
    if len(marks) % 2 == 0:
        return body  # The fence was never closed.
    text_follows = bool(body[marks[-1].end() :].strip())
    closes_early = len(marks) > 1 and not marks[0][1]
    if not language and (text_follows or closes_early):
        return text  # That was the document's own first code block.
    return body[: marks[-1].start()]


def _make_page(text: str) -> str:
    """Make a whole page of a fragment, or of the Markdown that a model wrote instead."""
    if not text.startswith("<"):
        from markdown_it import MarkdownIt

        text = MarkdownIt("js-default").render(text)
    title = "Document"
    if heading := re.search(r"<h[12][^>]*>(.*?)</h[12]>", text, re.DOTALL):
        title = html.unescape(re.sub(r"<[^>]*>", "", heading[1]))
    head = f'<head>\n<meta charset="utf-8">\n<title>{html.escape(title)}</title>\n</head>'
    return f"<!DOCTYPE html>\n<html>\n{head}\n<body>\n{text.strip()}\n</body>\n</html>\n"
