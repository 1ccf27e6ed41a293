"""The settings of unattended work."""

from __future__ import annotations

import re

from chimera.settings import Setting, items, number

JOBS = 4
"""Runs at a time on a worker, unless `chimera worker --jobs` has said otherwise."""


def _database_url(text: str) -> str:
    found = re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?(://.*)", text)
    if not found:
        raise ValueError("use an address such as postgresql://user:password@host/database")
    return f"postgresql{found[1]}"


def _folder_pairs(text: str) -> tuple[tuple[str, str], ...]:
    pairs = [tuple(part.strip() for part in item.split("=")) for item in items(text)]
    if any(len(pair) != 2 or not all(p.startswith("/") for p in pair) for pair in pairs):
        raise ValueError("use /path/there=/path/here, separated by commas")
    return tuple((pair[0], pair[1]) for pair in pairs)


def _a_second_or_more(text: str) -> float:
    if (seconds := number(text)) < 1:
        raise ValueError("use at least 1")
    return seconds


DATABASE_URL: Setting[str | None] = Setting(
    "CHIMERA_DATABASE_URL",
    _database_url,
    None,
    "A PostgreSQL database through which machines share jobs, spending and threads.",
    needs_restart=True,
)
WORKSPACE_MAP: Setting[tuple[tuple[str, str], ...]] = Setting(
    "CHIMERA_WORKSPACE_MAP",
    _folder_pairs,
    (),
    "`/there=/here` pairs: where this machine keeps the folders that jobs name.",
)
LEASE = Setting(
    "CHIMERA_WORKER_LEASE",
    _a_second_or_more,
    30.0,
    "Seconds without a heartbeat before others take a worker's jobs over.",
    needs_restart=True,
)
DRAIN = Setting(
    "CHIMERA_WORKER_DRAIN",
    number,
    30.0,
    "Seconds that a stopping worker lets its steps finish.",
    needs_restart=True,
)
STEP_TIMEOUT = Setting(
    "CHIMERA_STEP_TIMEOUT", _a_second_or_more, 7200.0, "Seconds before a step of a job fails."
)

SETTINGS: tuple[Setting[object], ...] = (DATABASE_URL, WORKSPACE_MAP, LEASE, DRAIN, STEP_TIMEOUT)
