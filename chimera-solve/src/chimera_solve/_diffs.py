"""Showing a reviewer every changed file in limited room, source first."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from chimera_solve import _files
from chimera_solve._prompts import fenced

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal

_GENERATED = ("*.lock", "*.lockb", "*-lock.*", "*.sum", "*.min.*", "*.map", "*.snap", "*.svg")
_SOURCE, _TESTS, _OTHER, _MACHINE_MADE = range(4)
_MOST_CHARACTERS, _SMALL_MODEL_CHARACTERS = 120_000, 6_000
_GLIMPSE = 400
_MOST_DIFFS = 500


async def room_for(runtime: Runtime, model: str) -> int:
    """How many characters of diff to show a model: about half of its window at most."""
    info = await runtime.model_info(model)
    if info.small:
        return _SMALL_MODEL_CHARACTERS
    return min(_MOST_CHARACTERS, 2 * (info.context_window or _MOST_CHARACTERS))


def of_journal(journal: Journal) -> dict[str, str]:
    """Each changed file's diff. Past a limit on their number, the least telling have none."""
    paths = sorted((c.path for c in journal.changes if not c.incidental), key=_rank)
    diffs = dict.fromkeys(paths, "")
    for path in paths[:_MOST_DIFFS]:
        diffs[path] = journal.diff([path], limit=_MOST_CHARACTERS)
    return diffs


def arranged(diffs: Mapping[str, str], room: int) -> str:
    """Name every file, then give their diffs in about `room` characters."""
    paths = sorted(diffs, key=_rank)
    shares = _shares(diffs, room)
    names, shown = [], []
    for path in paths:
        diff, share = diffs[path], shares[path]
        if diff and len(diff) <= share:
            names.append(path)
            shown.append(diff)
        elif diff and share:
            names.append(f"{path} (shown in part)")
            shown.append(f"{diff[:share]}\n[the rest of {path} is left out]\n")
        else:
            names.append(f"{path} (not shown)")
    listing = "\n".join(names).encode(errors="replace").decode()
    return f"Changed files:\n{listing}\n\n{fenced(''.join(shown), 'diff')}"


def _shares(diffs: Mapping[str, str], room: int) -> dict[str, int]:
    """Give each file a glimpse, then the rest by rank. Within a rank, short diffs come whole."""
    glimpse = min(_GLIMPSE, room // 4 // max(len(diffs), 1))
    shares = {path: min(len(diff), glimpse) for path, diff in diffs.items()}
    room -= sum(shares.values())
    for rank in (_SOURCE, _TESTS, _OTHER):
        waiting = sorted((p for p in diffs if _rank(p) == rank), key=lambda p: len(diffs[p]))
        for done, path in enumerate(waiting):
            more = min(len(diffs[path]) - shares[path], room // (len(waiting) - done))
            shares[path] += more
            room -= more
    return shares


def _rank(path: str) -> int:
    if any(fnmatch(PurePosixPath(path).name, pattern) for pattern in _GENERATED):
        return _MACHINE_MADE
    if _files.looks_like_test(path):
        return _TESTS
    if path.endswith(_files.SOURCE):
        return _SOURCE
    return _OTHER
