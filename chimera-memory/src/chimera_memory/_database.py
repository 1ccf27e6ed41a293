"""How memory's SQLite files are opened."""

from __future__ import annotations

from datetime import UTC, datetime

from chimera.database import Schema

# With secure_delete, what is forgotten is overwritten on disk.
_PRAGMAS = "PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; PRAGMA foreign_keys=ON"


def schema(file: str, *scripts: str) -> Schema:
    return Schema(file, scripts, pragmas=_PRAGMAS)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
