"""Chimera's entry points in the installed distributions."""

from __future__ import annotations

from functools import cache

import importlib_metadata


@cache
def scan() -> tuple[importlib_metadata.EntryPoint, ...]:
    """Return those of every group. They are read once a process."""
    return tuple(e for e in importlib_metadata.entry_points() if e.group.startswith("chimera."))
