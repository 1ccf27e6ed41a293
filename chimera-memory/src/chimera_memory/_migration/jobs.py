"""Scheduled jobs, as five-field cron expressions."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from chimera import formats
from chimera.errors import UsageError
from chimera_memory._migration.source import Job, Source, list_of, text_of

_MINUTES_A_DAY = 1440


def read_file(source: Source, path: Path) -> list[Any]:
    with source.reading("cron", path):
        data = formats.parse_json(source.text("cron", path) or "[]", path)
        return list_of(data.get("jobs") if isinstance(data, dict) else data)
    return []


def from_expression(expression: Any, *, seconds_first: bool) -> str:
    fields = text_of(expression).split()
    if len(fields) == 6 and not fields.pop(0 if seconds_first else -1).isdecimal():
        raise UsageError("it runs more often than once a minute")
    if len(fields) != 5 and not (len(fields) == 1 and fields[0].startswith("@")):
        raise UsageError(f"its schedule, {text_of(expression)!r}, is no cron expression")
    return " ".join(fields)


def from_interval(length: Any, per_minute: int) -> str:
    """Return the expression that repeats at this interval, if cron has one."""
    minutes = length / per_minute if isinstance(length, int | float) and 0 < length < 1e15 else 0
    if minutes == 7 * _MINUTES_A_DAY:
        return "0 0 * * 1"
    if minutes == _MINUTES_A_DAY:
        return "0 0 * * *"
    if minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30):
        return f"*/{minutes:.0f} * * * *"
    if minutes / 60 in (1, 2, 3, 4, 6, 8, 12):
        return f"0 */{minutes / 60:.0f} * * *"
    raise UsageError(f"cron cannot repeat every {minutes:g} minutes")


def add(source: Source, job: Job) -> None:
    if not job.action:
        raise UsageError("it has no prompt")
    taken, name, number = {other.name for other in source.jobs}, job.name, 1
    while name in taken:
        number += 1
        name = f"{job.name}-{number}"
    source.jobs.append(job._replace(name=name))
