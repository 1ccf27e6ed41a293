"""Jobs and cards proposed from the tasks that recur in the owner's history."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from chimera import capabilities
from chimera_automation import _cron, _database, _schedule
from chimera_automation._cron import CronJob

if TYPE_CHECKING:
    from chimera.runtime import Runtime


async def recurring(runtime: Runtime, least: int) -> list[capabilities.RecurringTask]:
    found = await capabilities.RECURRING_TASKS.invoke(runtime, {"min": least})
    return list(found.data["tasks"])


def is_among(task: str, others: Iterable[str]) -> bool:
    return _words(task) in map(_words, others)


async def proposed_jobs(runtime: Runtime, least: int) -> list[tuple[CronJob, int]]:
    """Return a job for each recurring task that has none, with how often the task came."""
    jobs, zone = _cron.jobs(_database.of(runtime)), _schedule.zone_name("")
    names, proposals = {job.name for job in jobs}, []
    for found in await recurring(runtime, least):
        task = found["task"]
        # A request that happens to begin with the program's name must not become a command.
        if is_among(task, (job.action for job in jobs)) or task.split()[:1] == ["chimera"]:
            continue
        stem = "-".join(_words(task)[:4])[:60] or "task"
        name, number = stem, 1
        while name in names:
            number += 1
            name = f"{stem}-{number}"
        names.add(name)
        times = [datetime.fromisoformat(t).astimezone(ZoneInfo(zone)) for t in found["times"]]
        verify = found.get("verify") or ""
        job = CronJob(name=name, schedule=rhythm(times), action=task, verify=verify, timezone=zone)
        proposals.append((job, found["count"]))
    return proposals


def rhythm(times: Sequence[datetime]) -> str:
    """Return a monthly, weekly, weekday or daily schedule, at the usual hour of `times`."""
    hour = statistics.mode(time.hour for time in times)
    days = sorted({time.date() for time in times})
    gap = statistics.median([(b - a).days for a, b in pairwise(days)] or [1])
    if gap >= 25:
        return f"0 {hour} {min(28, statistics.mode(day.day for day in days))} * *"
    if gap >= 5:
        return f"0 {hour} * * {statistics.mode(day.isoweekday() % 7 for day in days)}"
    spans_a_weekend = days[0].isocalendar()[:2] != days[-1].isocalendar()[:2]
    weekdays = spans_a_weekend and all(day.weekday() < 5 for day in days)
    return f"0 {hour} * * {'1-5' if weekdays else '*'}"


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
