"""Memory files, as single facts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from chimera_memory import _statements
from chimera_memory._migration.source import Memory, Source

_NAME = r"(?i)(?:(?:the )?user's |my )?name(?: is |: ?)(.{1,60}?)\.?"
_PREFERENCE = r"(?i)\b(prefer\w*|likes?|dislikes?|wants?|always|never|favou?rite)\b"
_PLACEHOLDER = r"(?s)([^:\n]{1,60}:\s*)?([_*]\(.*\)[_*])?|_[^_]+_"


def about_user(text: str, heading: str = "") -> Memory:
    if name := re.fullmatch(_NAME, text):
        return Memory(name[1], "name")
    return Memory(text, "preference" if re.search(_PREFERENCE, text) else "context", heading)


def read_markdown(source: Source, path: Path, kind: str) -> None:
    """Take each bullet and paragraph. `kind` is a kind of fact, or "user" for the profile."""
    for text, heading, superseded in _entries(source.text("memory", path)):
        if superseded:
            source.skip("memory", text, f"{path.name} marks it as superseded")
        elif not re.fullmatch(_PLACEHOLDER, text):
            whole = _statements.triples(text) and not re.match(r"[^:]{1,40}: ", text)
            about = "" if whole else heading
            memory = about_user(text, about) if kind == "user" else Memory(text, kind, about)
            source.memories.append(memory)


def _entries(markdown: str) -> Iterator[tuple[str, str, bool]]:
    from markdown_it import MarkdownIt

    body = re.sub(r"(?s)\A---\n[\w-]+:.*?\n---\n", "", markdown)
    tokens = MarkdownIt().parse(body.replace("\N{NO-BREAK SPACE}", " "))
    heading, label, label_level, superseded = "", "", 0, False
    for before, token in zip([None, *tokens], tokens, strict=False):
        comments = " ".join(re.findall(r"(?s)<!--.*?-->", token.content))
        superseded |= bool(re.search(r"status:\s*superseded", comments))
        text = re.sub(r"(?s)<!--.*?-->", "", token.content).strip()
        if token.type == "inline":
            text = " ".join(re.sub(r"(?<![\w/])\*\*(\S.*?)\*\*", r"\1", text).split())
        if before and before.type == "heading_open":
            heading, label = "" if before.tag == "h1" else text, ""
        elif text:
            if token.level <= label_level and token.type == "inline":
                label = ""
            if text.endswith(":"):  # It introduces the list or the code below it.
                label, label_level = text.rstrip(":"), token.level
            else:
                yield text, ", ".join(filter(None, (heading, label))), superseded
            superseded = False
