"""A model's Markdown as HTML that can run nothing and load nothing."""

from __future__ import annotations

import functools
import html
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MAX_CHARACTERS = 200_000
_MAX_HIGHLIGHTED = 20_000
# A lexer is a set of regular expressions run on a model's text, so only well-worn ones are used.
_LANGUAGES = (
    *("bash", "c", "c++", "console", "cpp", "csharp", "css", "diff", "dockerfile", "go", "html"),
    *("ini", "java", "javascript", "js", "json", "jsx", "kotlin", "make", "php", "py", "python"),
    *("ruby", "rust", "sh", "shell", "sql", "swift", "toml", "ts", "typescript", "xml", "yaml"),
)
_SCHEMES = ("http://", "https://", "mailto:")


def to_html(text: str) -> str:
    if len(text) > _MAX_CHARACTERS:
        return f"<pre>{html.escape(text)}</pre>"
    rendered: str = _parser().render(text)
    return rendered


@functools.cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "highlight": _highlight})
    rules = {"link_open": _link_open, "image": _image, "th_open": _cell, "td_open": _cell}
    for name, rule in rules.items():
        parser.add_render_rule(name, rule)
    return parser


def _anchor(address: object) -> str:
    """Open a link that shows where it leads. Any but a web or mail address leads nowhere."""
    shown = html.escape(str(address))
    if not shown.lower().startswith(_SCHEMES):
        return f'<a title="{shown}">'
    return f'<a href="{shown}" title="{shown}" target="_blank" rel="noopener noreferrer">'


def _link_open(_: object, tokens: Sequence[Token], place: int, *__: Any) -> str:
    return _anchor(tokens[place].attrs["href"])


def _image(_: object, tokens: Sequence[Token], place: int, *__: Any) -> str:
    """Name a picture without fetching it: its address could carry data out."""
    label = html.escape(tokens[place].content or "untitled")
    return f'<span class="picture">Picture not loaded: {label}</span>'


def _cell(_: object, tokens: Sequence[Token], place: int, *__: Any) -> str:
    """Align by class, as the content security policy allows no inline style."""
    side = str(tokens[place].attrs.get("style", "")).partition(":")[2]
    return f'<{tokens[place].tag} class="{side}">' if side else f"<{tokens[place].tag}>"


@functools.lru_cache(maxsize=64)
def _highlight(code: str, language: str, _: str) -> str:
    """Return escaped code in spans, or "" to leave it plain."""
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    if language.lower() not in _LANGUAGES or len(code) > _MAX_HIGHLIGHTED:
        return ""
    return highlight(code, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
