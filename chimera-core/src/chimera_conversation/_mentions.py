"""Completing an `@path` while it is typed."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

_MOST_MENTIONS = 30
_MOST_SEARCHED = 20_000
_NOT_SEARCHED = (".", "__pycache__", "node_modules", "venv")


def mentions(workspace: Path, word: str) -> list[str]:
    """Complete `@word`: with the names in its folder, or else with files of that name anywhere."""
    folder, slash, start = word.removeprefix("@").rpartition("/")
    found = []
    with suppress(OSError, ValueError):
        for path in sorted((workspace / os.path.expanduser(folder + slash)).iterdir()):
            if path.name.startswith(start) and (start or not path.name.startswith(".")):
                found.append(f"{folder}{slash}{path.name}{'/' if path.is_dir() else ''}")
    if start and not slash and not found:
        found = _files_named(workspace, start.lower())
    usable = [name for name in found if name.isprintable()][:_MOST_MENTIONS]
    return [f'@"{name}"' if " " in name else f"@{name}" for name in usable]


def _files_named(workspace: Path, part: str) -> list[str]:
    found, seen = [], 0
    for parent, folders, names in os.walk(workspace):
        folders[:] = sorted(f for f in folders if not f.startswith(_NOT_SEARCHED))
        for name in sorted(names):
            if part in name.lower():
                found.append(os.path.relpath(os.path.join(parent, name), workspace))
        seen += len(names) + len(folders)
        if seen > _MOST_SEARCHED or len(found) >= _MOST_MENTIONS:
            break
    return found
