"""Names for imported tools, within what every provider accepts, and for their variables."""

from __future__ import annotations

import hashlib
import re

_MAX_LENGTH = 64
_MAX_OWNER = 16


def plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)


def variable(text: str) -> str:
    """Spell `text` as the name of an environment variable."""
    return re.sub(r"[^A-Z0-9]+", "_", text.upper())


def tool_name(kind: str, owner: str, tool: str) -> str:
    """Return `kind_owner__tool`, or if that is unfit, a shortened form with a digest.

    It depends on nothing else, so a name keeps its meaning as other tools come and go.
    """
    name = f"{kind}_{owner}__{tool}"
    if len(name) <= _MAX_LENGTH and name == plain(name) and "__" not in f"{owner}_":
        return name
    digest = hashlib.sha256(repr((owner, tool)).encode()).hexdigest()[:8]
    stem = f"{kind}_{plain(owner)[:_MAX_OWNER]}__{plain(tool)}"
    return f"{stem[: _MAX_LENGTH - len(digest) - 1]}_{digest}"
