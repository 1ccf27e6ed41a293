"""`chimera version`."""

from __future__ import annotations

import json

import importlib_metadata

from chimera import _catalogue
from chimera.cli import Json


def installed() -> str:
    """Return the core's version without the epoch, which only serves the installer."""
    return importlib_metadata.version(_catalogue.CORE).rpartition("!")[2]


def command(as_json: Json = False) -> None:
    """Show the version."""
    print(json.dumps({"version": installed()}) if as_json else f"chimera {installed()}")
