"""The cron jobs that people ask for in a conversation. Each sees and cancels only their own."""

from __future__ import annotations

import asyncio
import os
import time
from typing import TYPE_CHECKING

from chimera.capabilities import CHAT_STANDING
from chimera.contracts import Capability
from chimera.errors import UsageError
from chimera.text import one_line
from chimera_automation import _cron, _database, _moments, _presence, _runs, _schedule
from chimera_automation._cron import Asked, CronJob

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MOST_JOBS = 100
_MAX_TEXT = 10_000
_NO_WORKER = (
    "No worker is running, so nothing starts by itself. Tell the user that it needs "
    "`chimera service install`, `chimera serve` or `chimera worker`, in the same folder."
)


async def add(
    runtime: Runtime,
    *,
    model: str,
    when: str = "",
    message: str = "",
    task: str = "",
    timezone: str = "",
) -> str:
    if not when or bool(message) == bool(task):
        raise UsageError("Give `when`, and either `message` or `task`.")
    if len(message or task) > _MAX_TEXT:
        raise UsageError(f"A message or task holds up to {_MAX_TEXT:,} characters.")
    _presence.require_trust(runtime)
    zone = _schedule.zone_name(timezone or runtime.time_zone)
    now = time.time()
    if not _is_cron_line(when):
        when = _moments.schedule_at(when, zone, now)
    wanted = CronJob(
        name=f"{'reminder' if message else 'task'}-{os.urandom(3).hex()}",
        schedule=when,
        action=runtime.settings.redact(message or task),
        timezone=zone,
        model=model,
        max_usd=runtime.budget.left,
        deliver=runtime.chat or await _owners_chat(runtime),
        asked=Asked(
            kind="message" if message else "task",
            scope=runtime.scope,
            thread=None if runtime.chat else runtime.thread,
            memory=runtime.memory,
            sources=list(runtime.ledger.sources),
            write_region=list(runtime.write_region),
        ),
    )
    job = await asyncio.to_thread(_store, runtime, wanted)
    lines = [f"Added {_described(job)}", f"It is now {_schedule.show(int(now), zone)}."]
    if not job.deliver:
        lines.append("No chat can be reached, so it will only be added to this thread. Say so.")
    elif not runtime.chat:
        lines.append(f"It will be sent to {job.deliver}.")
    if not await asyncio.to_thread(_presence.workers, runtime):
        lines.append(_NO_WORKER)
    return "\n".join(lines)


async def listing(runtime: Runtime) -> str:
    lines = []
    for job in await asyncio.to_thread(_pending, runtime):
        text = one_line(job.action, 300)
        if not runtime.settings.home_trusted or (job.asked and job.asked["sources"]):
            text = runtime.ledger.admit(text, "a scheduled job")
        lines.append(f"{_described(job)} {text}")
    return "\n".join(lines) or "Nothing is scheduled."


async def cancel(runtime: Runtime, id: str) -> str:
    for job in await asyncio.to_thread(_pending, runtime):
        if id.strip() in (job.id, job.name):
            await asyncio.to_thread(_cron.remove, _database.of(runtime), job)
            return f"Cancelled {job.id}."
    raise UsageError(f'Nothing is scheduled with the id "{one_line(id, 40)}". List the ids first.')


def _is_cron_line(when: str) -> bool:
    """A delay or a time can have as many words, but its second is never a cron field."""
    fields = when.split()
    if when.startswith("@") or "*" in when:
        return True
    return len(fields) == 5 and fields[0][0].isdigit() and not any(map(str.isalpha, fields[1]))


def _described(job: CronJob) -> str:
    kind = job.asked["kind"] if job.asked else "job"
    due = _schedule.show(job.due, job.timezone) if job.enabled and job.due else "never"
    if _schedule.once(job.schedule):
        return f"{kind} with id {job.id}: once, at {due} ({job.timezone})."
    return f"{kind} with id {job.id}: on {job.schedule}, next at {due} ({job.timezone})."


def _pending(runtime: Runtime) -> list[CronJob]:
    """Return the jobs of this scope that are still to come, the soonest first."""
    found = []
    for job in _cron.jobs(_database.of(runtime), "due IS NOT NULL"):
        if job.asked:  # The owner's chat had a scope of its own until it was named as theirs.
            own = job.asked["scope"] in (runtime.scope, runtime.chat or runtime.scope)
        else:  # The owner made it with `cron add`.
            own = runtime.scope is None and job.deliver == runtime.chat
        if own:
            found.append(job)
    return sorted(found, key=lambda job: job.due or 0)


def _store(runtime: Runtime, wanted: CronJob) -> CronJob:
    if len(_pending(runtime)) >= _MOST_JOBS:
        raise UsageError(f"{_MOST_JOBS} jobs are scheduled already. Cancel one first.")
    db = _database.of(runtime)
    for old in _cron.jobs(db, "due IS NULL AND asked <> ''"):
        if not _runs.unfinished(db, "cron", old.id):
            _cron.remove(db, old)
    return _cron.add(runtime, wanted)[0]


async def _owners_chat(runtime: Runtime) -> str:
    if runtime.scope is not None or CHAT_STANDING.name not in runtime.all(Capability):
        return ""
    return (await CHAT_STANDING.invoke(runtime, {})).data["chat"]
