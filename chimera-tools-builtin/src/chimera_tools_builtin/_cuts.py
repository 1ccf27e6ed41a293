"""Long results from outside, held so that the model can read on without a second call."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from chimera.errors import UsageError
from chimera_tools_builtin._base import MAX_REPLY

if TYPE_CHECKING:
    from chimera.runtime import Runtime

PREFIX = "rest:"
_MAX_HELD, _MAX_CHARACTERS = 20, 5_000_000


def first_part(runtime: Runtime, text: str, limit: int = MAX_REPLY) -> str:
    """Return `text`, or its start and the name under which `read_file` has the rest."""
    if len(text) <= limit:
        return text
    text = runtime.settings.redact(text)  # First, since half a secret would not be recognised.
    held, name = _held(runtime), f"{PREFIX}{os.urandom(8).hex()}"
    held[name] = text[limit : limit + _MAX_CHARACTERS]
    if len(text) > limit + _MAX_CHARACTERS:
        held[name] += "\n[the rest was too long to hold; ask the tool for less]"
    for old in list(held)[:-_MAX_HELD]:
        held.pop(old, None)
    left = max(len(text) - limit, 0)
    return f"{text[:limit]}\n[… {left:,} more characters; go on with read_file, path={name}]"


def rest(runtime: Runtime, name: str) -> str:
    try:
        return _held(runtime)[name]
    except KeyError:
        raise UsageError(f"{name} is no longer held. Make the call that gave it again.") from None


def _held(runtime: Runtime) -> dict[str, str]:
    return runtime.shared("builtin.cuts", dict)
