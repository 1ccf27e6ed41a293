"""Where memory's SQLite files are, how they are opened, and whose their rows are."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from chimera.database import Schema
from chimera_memory import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime

FACTS_FILE = "memory.db"

# With secure_delete, what is forgotten is overwritten on disk.
_PRAGMAS = "PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; PRAGMA foreign_keys=ON"


def schema(file: str, *scripts: str) -> Schema:
    return Schema(file, scripts, pragmas=_PRAGMAS)


def scope_of(runtime: Runtime) -> str:
    """Return the stored form of the runtime's scope. No chat's name can spell the owner's."""
    return "" if runtime.scope is None else f"scope:{runtime.scope}"


def project_of(runtime: Runtime) -> str:
    return str(runtime.workspace).encode(errors="backslashreplace").decode()


def personal_file(runtime: Runtime) -> Path | None:
    """Return where the person's own facts are kept, or None if all are in the home."""
    wanted = runtime.settings[_options.PERSONAL]
    if wanted is None:
        wanted = not runtime.settings.raw("CHIMERA_HOME")
    if runtime.scope is not None or not wanted:
        return None
    base = runtime.settings.environ.get("XDG_DATA_HOME")
    folder = Path(base, "chimera") if base else platformdirs.user_data_path("chimera")
    return None if folder.resolve() == runtime.settings.home else folder / FACTS_FILE


def has_facts(runtime: Runtime) -> bool:
    """Say whether either file of facts exists."""
    places = (personal_file(runtime), runtime.settings.home / FACTS_FILE)
    return any(os.path.exists(place) for place in places if place)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
