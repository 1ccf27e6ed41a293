"""Chimera's entry points in the installed distributions."""

from __future__ import annotations

import os
import re
import sys
from functools import cache
from typing import Any

import importlib_metadata

from chimera.errors import MissingError


@cache
def scan() -> tuple[importlib_metadata.EntryPoint, ...]:
    """Return those of every group. They are read once a process."""
    found: dict[str, importlib_metadata.Distribution] = {}
    # `entry_points()` would parse every distribution's, and open each absent folder as a zip.
    folders = [folder for folder in sys.path if os.path.exists(folder or ".")]
    for distribution in importlib_metadata.distributions(path=folders):
        if "[chimera." in (distribution.read_text("entry_points.txt") or ""):
            found.setdefault(normalised(name_of(distribution)), distribution)
    entries = (entry for distribution in found.values() for entry in distribution.entry_points)
    return tuple(entry for entry in entries if entry.group.startswith("chimera."))


@cache
def name_of(distribution: importlib_metadata.Distribution) -> str:
    # Its `name` would import the email package, to parse the whole file.
    named = re.search(r"(?m)^Name: *(\S+)", distribution.read_text("METADATA") or "")
    return named[1] if named else distribution.name


def normalised(name: str) -> str:
    """Spell a name as package indexes do, so that `my_pack` matches `My-Pack`."""
    return re.sub(r"[-_.]+", "-", name).lower()


@cache
def driver(name: str) -> Any:
    """Load the workings behind one of the core's contracts, from the group `chimera.drivers`.

    A driver is no plugin: no list switches it off, and nothing goes on without it.
    """
    claims = [entry for entry in scan() if (entry.group, entry.name) == ("chimera.drivers", name)]
    if not claims:
        raise MissingError(f"The {name} driver is missing. Install chimera-core again.")
    if len(claims) > 1:
        rivals = " and ".join(sorted(name_of(entry.dist) for entry in claims if entry.dist))
        raise MissingError(f"{rivals} both claim to be the {name} driver. Keep only chimera-core.")
    try:
        return claims[0].load()
    except Exception as error:
        raise MissingError(
            f"The {name} driver failed to load ({type(error).__name__}: {error}). "
            "Install chimera-core again."
        ) from error
