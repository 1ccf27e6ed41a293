"""Editors draw Markdown, so text from tools and files is wrapped to stay text."""

from __future__ import annotations

from chimera.text import printable

_ESCAPES = str.maketrans({mark: f"\\{mark}" for mark in "\\`*_[]<>#|~&"})


def code_block(text: str, language: str = "") -> str:
    fence = "```"
    while fence in text:
        fence *= 2
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def quoted(text: str) -> str:
    """Set Chimera's own lines apart from the model's reply."""
    return "  \n".join(f"> {line}" for line in escaped(text).splitlines())
