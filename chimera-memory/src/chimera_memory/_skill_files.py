"""Writing `SKILL.md`: YAML front matter, then Markdown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from chimera import search

FILE = "SKILL.md"


def render(head: Mapping[str, Any], body: str) -> str:
    import yaml

    front = yaml.safe_dump(dict(head), allow_unicode=True, sort_keys=False, width=2000)
    return f"---\n{front}---\n\n{body}\n"


def name_for(text: str) -> str:
    """Return a name that Agent Skills allows, or "" if `text` has no letters for one."""
    return re.sub(r"[^a-z0-9]+", "-", search.fold(text))[:64].strip("-")
