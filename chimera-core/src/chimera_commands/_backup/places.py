"""The folders that Chimera stores things in, and which of their files are worth moving."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from chimera.snapshots import Snapshots

if TYPE_CHECKING:
    from chimera.runtime import Runtime

VERSION = 1
MANIFEST = "manifest.json"
SETTINGS = "config/.env"
TRUST = "config/trusted.json"
SET_ASIDE = "before-restore"

# What is worked out again, belongs to a running process, or is listed by `Snapshots`.
_PASSING = ("cache", "processes", "snapshots", "spending.json", "installs.json", SET_ASIDE)
_PASSING_NAMES = ("*-wal", "*-shm", "*.db-journal", ".chimera-*.tmp", "__pycache__")


def folders(runtime: Runtime) -> dict[str, Path]:
    """Return each folder under the name that it has in a backup."""
    settings = runtime.settings
    return {
        "home": settings.home,
        "config": settings.config_dir.resolve(),
        "data": platformdirs.user_data_path("chimera").resolve(),
        "snapshots": Snapshots.of(runtime).folder,
    }


def stored(runtime: Runtime) -> dict[str, Path]:
    """Return every file and link but the snapshots, under its name in a backup."""
    places = folders(runtime)
    found: dict[Path, str] = {}
    for part in ("home", "config", "data"):
        for path in _walk(places[part], places[part]):
            # On macOS, the config folder is the data folder.
            found.setdefault(path, f"{part}/{path.relative_to(places[part]).as_posix()}")
    return {name: path for path, name in found.items()}


def _walk(top: Path, folder: Path) -> Iterator[Path]:
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():
        path = folder / name
        if folder == top and (name in _PASSING or name.endswith(".lock")):
            continue
        if any(fnmatchcase(name, pattern) for pattern in _PASSING_NAMES):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        else:
            yield from _walk(top, path)
