"""Reading and writing `SKILL.md`: YAML front matter, then Markdown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from chimera import formats, search
from chimera.errors import UsageError

FILE = "SKILL.md"


def parse(text: str, source: object) -> tuple[dict[str, Any], str]:
    """Return the front matter, which may be empty, and the body."""
    found = re.match(r"(?s)\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", text)
    if not found:
        return {}, text.strip()
    head = formats.parse_yaml(found[1], source) or {}
    if not isinstance(head, dict):
        raise UsageError(f"{source}: the front matter must be keys with values.")
    return head, found[2].strip()


def render(head: Mapping[str, Any], body: str) -> str:
    import yaml

    front = yaml.safe_dump(dict(head), allow_unicode=True, sort_keys=False, width=2000)
    return f"---\n{front}---\n\n{body}\n"


def name_for(text: str) -> str:
    """Return a name that Agent Skills allows, or "" if `text` has no letters for one."""
    return re.sub(r"[^a-z0-9]+", "-", search.fold(text))[:64].strip("-")
