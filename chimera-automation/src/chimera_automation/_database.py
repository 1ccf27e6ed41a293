"""Chimera's own records, in SQLite or PostgreSQL. Reading or adding one never launches DBOS."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from chimera.database import Database, Schema
from chimera_automation import _options, _tables

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_P = ParamSpec("_P")
_T = TypeVar("_T")

# A lost connection repeats a statement or transaction, even one that had just committed.
SCHEMA = Schema("automation.db", _tables.SCRIPTS, format_table="chimera_format", repeatable=True)


def of(runtime: Runtime) -> Database:
    """Return the database that all views of a runtime share."""
    url = runtime.settings[_options.DATABASE_URL]
    if not url:
        return SCHEMA.open(runtime)
    from chimera.postgres import Postgres

    return runtime.shared(
        "automation.database", lambda: Postgres(SCHEMA, url), lambda db: asyncio.to_thread(db.close)
    )


def exists(runtime: Runtime) -> bool:
    """Say whether there can be any records, without creating the home."""
    return bool(runtime.settings[_options.DATABASE_URL]) or SCHEMA.exists(runtime)


def transaction(
    function: Callable[Concatenate[Database, _P], _T],
) -> Callable[Concatenate[Database, _P], _T]:
    """Make a function whose first argument is the database run as one transaction."""

    @functools.wraps(function)
    def run(db: Database, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return db.atomically(lambda: function(db, *args, **kwargs))

    return run
