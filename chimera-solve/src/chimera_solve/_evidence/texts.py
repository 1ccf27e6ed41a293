"""Files as text, and lists of names as a phrase."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from chimera import formats

_MAX_BYTES = 2_000_000


def read_text(file: Path) -> str:
    """A file's text, or "" if it is absent, binary or huge."""
    try:
        if file.is_file() and file.stat().st_size < _MAX_BYTES:
            return decode(file.read_bytes())
    except OSError:
        pass
    return ""


def decode(content: bytes | None) -> str:
    if not content or len(content) > _MAX_BYTES or b"\0" in content:
        return ""
    return formats.decode(content)


def mentions(text: str, name: str) -> bool:
    """Whether `name` stands in `text` as a whole, and not as a part of a longer word."""
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def few(names: Iterable[str], limit: int = 3) -> str:
    names = [name.encode(errors="replace").decode()[:120] for name in names]
    if len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"
