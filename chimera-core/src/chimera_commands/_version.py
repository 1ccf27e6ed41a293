"""`chimera version`."""

from __future__ import annotations

import json

import importlib_metadata

from chimera.cli import Json


def installed() -> str:
    """Return the core's version without the epoch, which only serves the installer."""
    return importlib_metadata.version("chimera-core").rpartition("!")[2]


def command(as_json: Json = False) -> None:
    """Show the version."""
    if as_json:
        print(json.dumps({"version": installed()}))
    else:
        print(f"chimera {installed()}")
