"""Chimera's entry points in the installed distributions."""

from __future__ import annotations

from functools import cache
from typing import Any

import importlib_metadata

from chimera.errors import MissingError


@cache
def scan() -> tuple[importlib_metadata.EntryPoint, ...]:
    """Return those of every group. They are read once a process."""
    return tuple(e for e in importlib_metadata.entry_points() if e.group.startswith("chimera."))


@cache
def driver(name: str) -> Any:
    """Load the workings behind one of the core's contracts, from the group `chimera.drivers`.

    A driver is no plugin: no list switches it off, and nothing goes on without it.
    """
    claims = [entry for entry in scan() if (entry.group, entry.name) == ("chimera.drivers", name)]
    if not claims:
        raise MissingError(f"The {name} driver is missing. Install chimera-core again.")
    if len(claims) > 1:
        modules = " and ".join(sorted(entry.module for entry in claims))
        raise MissingError(f"{modules} both claim to be the {name} driver. Uninstall one.")
    try:
        return claims[0].load()
    except Exception as error:
        raise MissingError(
            f"The {name} driver failed to load ({type(error).__name__}: {error}). "
            "Install chimera-core again."
        ) from error
