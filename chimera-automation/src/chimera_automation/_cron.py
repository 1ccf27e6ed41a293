"""Cron jobs: keeping them, and making a run of each slot and each delivery to a webhook."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import re
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from chimera import cli
from chimera.contracts import Capability, Verifier
from chimera.database import Database
from chimera.errors import MissingError, UsageError, did_you_mean
from chimera.events import Notice
from chimera.tools.base import Tool
from chimera_automation import _command_line, _database, _runs, _schedule
from chimera_automation._database import transaction
from chimera_automation._runs import Run, State

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_TEXT = 100_000
_MOST_PARKED = 10
_LATE_SECONDS = 60
_UNLISTED = ("secret", "due", "asked")
_RETRY_SECONDS = 60
_MOST_TRIES = 10

_log = logging.getLogger(__name__)


class Asked(TypedDict):
    """Where a job was asked for in a conversation. Its runs get no more than that had."""

    kind: Literal["message", "task"]
    scope: str | None
    thread: str | None
    """Gets each result, if it is not a platform's chat that asked."""
    memory: bool
    sources: list[str]
    write_region: list[str]


@dataclass(frozen=True, kw_only=True)
class CronJob:
    name: str
    schedule: str
    """A cron expression, a moment (see `_schedule.ONCE`) or, with `webhook`, a hook's name."""
    action: str
    webhook: bool = False
    timezone: str = ""
    workspace: str = ""
    verify: str = ""
    model: str = ""
    max_usd: float | None = None
    deliver: str = ""
    secret: str = ""
    enabled: bool = True
    id: str = ""
    due: float | None = None
    """The first slot that has no run yet."""
    asked: Asked | None = None


def jobs(db: Database, where: str = "1 = 1", *values: object) -> list[CronJob]:
    rows = db.query(f"SELECT * FROM chimera_cron WHERE {where} ORDER BY name", *values)
    for row in rows:
        row.update(webhook=bool(row["webhook"]), enabled=bool(row["enabled"]))
        row["asked"] = json.loads(row["asked"] or "null")
    return [CronJob(**row) for row in rows]


def find(db: Database, name_or_id: str) -> CronJob:
    found = jobs(db, "name = ?", name_or_id) or jobs(db, "id = ?", name_or_id)
    if not found:
        hint = did_you_mean(name_or_id, [job.name for job in jobs(db)])
        raise UsageError(f"There is no job {name_or_id}.{hint or ' See `chimera cron list`.'}")
    return found[0]


def add(runtime: Runtime, job: CronJob, *, dry_run: bool = False) -> tuple[CronJob, bool]:
    """Check and store a job, and say whether it is new. An existing one is never changed."""
    job = replace(
        _checked(runtime, job),
        id=os.urandom(4).hex(),
        workspace=str(runtime.workspace),
        timezone=_schedule.zone_name(job.timezone),
    )
    if not job.webhook:
        due = _schedule.once(job.schedule)
        job = replace(job, due=due or _schedule.after(job.schedule, job.timezone, time.time()))
    if dry_run and not _database.exists(runtime):
        return job, True
    return _store(_database.of(runtime), job, dry_run)


@transaction
def remove(db: Database, job: CronJob) -> None:
    db.query("DELETE FROM chimera_cron WHERE id = ?", job.id)
    _runs.cancel(db, "cron", job.id, "its job was removed")


def switch(db: Database, job: CronJob, enabled: bool) -> CronJob:
    """Slots that passed while a job was disabled are not made up for."""
    if enabled != job.enabled:
        due = None if job.webhook else _schedule.following(job.schedule, job.timezone, db.now())
        db.query("UPDATE chimera_cron SET enabled = ?, due = ? WHERE id = ?", enabled, due, job.id)
    return find(db, job.name)


def fire(db: Database, now: float) -> None:
    """Make one run for each job that is due, however many of its slots have passed."""
    for job in jobs(db, "enabled = 1 AND due <= ?", now):
        try:
            _fire(db, job, now)
        except (UsageError, LookupError) as error:  # One job must not hold up the others.
            _log.warning("cron job %s is disabled: %s", job.name, error)
            db.query("UPDATE chimera_cron SET enabled = 0 WHERE id = ?", job.id)


def try_again(db: Database, id: str) -> None:
    """Give a job that has no slot left another, each time after twice as long."""
    tries = len(_runs.latest(db, "cron", id, _MOST_TRIES))
    if tries < _MOST_TRIES:
        due = db.now() + _RETRY_SECONDS * 2 ** (tries - 1)
        db.query("UPDATE chimera_cron SET due = ? WHERE id = ? AND due IS NULL", due, id)


@transaction
def deliver(db: Database, hook: str, delivery: str, data: str) -> tuple[list[str], bool]:
    """Store a run for each of a hook's jobs. Return their names, and whether any run is new."""
    names, new = [], False
    for job in jobs(db, "webhook = 1 AND enabled = 1 AND schedule = ?", hook):
        id = f"{job.id}-{hashlib.sha256(json.dumps(delivery).encode()).hexdigest()[:24]}"
        new |= not _runs.select(db, "id = ?", id)
        trigger = f"delivery {cli.one_line(delivery, 80)}"
        new_run(db, job, trigger, State.NEW, id, data=data, sources=[f"webhook {hook}"])
        names.append(job.name)
    return names, new


def new_run(
    db: Database, job: CronJob, trigger: str, state: State, id: str = "", **more: Any
) -> Run:
    spec = {key: getattr(job, key) for key in ("action", "verify", "model", "max_usd", "deliver")}
    if asked := job.asked:
        spec |= {"asked": asked, "sources": asked["sources"], "write_region": asked["write_region"]}
    return _runs.create(
        db,
        "cron",
        job.id,
        title=f"cron {job.name}",
        workspace=job.workspace,
        spec={**spec, "name": job.name, "trigger": trigger, **more},
        state=state,
        id=id,
    )


def listing(db: Database) -> list[dict[str, Any]]:
    """Describe every job with its next run and last result, and without its secret."""
    described = []
    for job in jobs(db):
        shown = {key: value for key, value in asdict(job).items() if key not in _UNLISTED}
        shown |= {"signed": bool(job.secret), "next": None, "last": None}
        if job.enabled and job.due is not None:
            shown["next"] = _schedule.show(job.due, job.timezone)
        if runs := _runs.latest(db, "cron", job.id):
            shown["last"] = run_summary(runs[0], job.timezone)
        described.append(shown)
    return described


def run_summary(run: Run, zone: str) -> Mapping[str, Any]:
    return {
        "id": run.id,
        "state": "queued" if run.state is State.NEW else run.state.value,
        "time": _schedule.show(int(run.updated), zone),
        "trigger": run.spec["trigger"],
        "reason": run.reason,
        "output": run.output,
        "usd": run.usd,
    }


@transaction
def _fire(db: Database, job: CronJob, now: float) -> None:
    assert job.due is not None
    states = [run.state for run in _runs.unfinished(db, "cron", job.id)]
    if {State.NEW, State.QUEUED, State.RUNNING} & set(states):
        return  # The slot stays due until the run before it ends.
    if states.count(State.PARKED) >= _MOST_PARKED:
        return
    sql = "UPDATE chimera_cron SET due = ? WHERE id = ? AND due = ? AND enabled = 1 RETURNING id"
    slot = _schedule.once(job.schedule) or job.due
    following = _schedule.following(job.schedule, job.timezone, max(slot, now))
    if db.query(sql, following, job.id, job.due):
        shown = _schedule.show(slot, job.timezone)
        trigger, late = f"slot {shown}", ""
        second = _schedule.following(job.schedule, job.timezone, slot)
        if second and second <= now:
            trigger += " and those missed since"
        elif now - slot > _LATE_SECONDS:
            trigger, late = f"{trigger}, late", shown
        new_run(db, job, trigger, State.NEW, f"{job.id}-{int(job.due)}", late=late)


@transaction
def _store(db: Database, job: CronJob, dry_run: bool) -> tuple[CronJob, bool]:
    if named := jobs(db, "name = ?", job.name):
        old = named[0]
        same = replace(job, id=old.id, due=old.due, enabled=old.enabled)
        if replace(same, secret=job.secret or old.secret) != old:
            raise UsageError(
                f"A different job is named {job.name} already. Remove it, or choose another name."
            )
        return old, old.id == job.id  # The same id means that this transaction is repeated.
    others = jobs(db, "webhook = 1 AND schedule = ? AND secret <> ''", job.schedule)
    if job.webhook and others:
        if job.secret not in ("", others[0].secret):
            raise UsageError(f"The hook {job.schedule} has another secret, from {others[0].name}.")
        job = replace(job, secret=others[0].secret)
    if dry_run:
        return job, True
    asked = json.dumps(job.asked) if job.asked else ""
    db.insert("chimera_cron", **{**asdict(job), "asked": asked})
    if job.secret:  # On all its jobs, so that removing one leaves the hook signed.
        sql = "UPDATE chimera_cron SET secret = ? WHERE webhook = 1 AND schedule = ?"
        db.query(sql, job.secret, job.schedule)
    return job, True


def _checked(runtime: Runtime, job: CronJob) -> CronJob:
    schedule = " ".join(job.schedule.split())
    job = replace(job, name=job.name.strip(), schedule=schedule, action=job.action.strip())
    if not (0 < len(job.name) <= 100 and job.name.isprintable()):
        raise UsageError("A job's name is one line of up to 100 characters.")
    if not 0 < len(job.action) <= _MAX_TEXT or len(job.verify) > _MAX_TEXT:
        raise UsageError(f"Say what the job does, in up to {_MAX_TEXT:,} characters.")
    if job.webhook and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", schedule, re.ASCII):
        raise UsageError("With --webhook, SCHEDULE is a hook's name: letters, digits, . _ and -.")
    if job.secret and not job.webhook:
        raise UsageError("--secret signs a webhook's deliveries, so it needs --webhook.")
    if job.asked:  # Its text is never a command line, whatever it begins with.
        return job
    if job.deliver:
        _check_destination(runtime, job.deliver)
    arguments = _command_line.arguments_of(job.action)
    if arguments is None:
        if job.verify:
            runtime.one(Capability, "solve")
        return job
    _command_line.check(arguments)
    _check_workflow(runtime, arguments)
    if job.model:
        raise UsageError("Put --model in the job's own command line.")
    if job.verify:
        runtime.one(Verifier, "command")
    return job


def _check_workflow(runtime: Runtime, arguments: list[str]) -> None:
    """Find a scheduled workflow's mistakes now, and not at its first slot."""
    if arguments[0] != "workflow":
        return
    from chimera_automation import _workflow_file
    from chimera_automation._cli import workflow

    if not (named := workflow.file_and_inputs(arguments[1:])):
        return
    if not (path := runtime.workspace / named[0]).exists():
        runtime.emit(Notice(f"{path} does not exist. The job fails until it does.", "warning"))
        return
    try:
        _workflow_file.load(runtime, path, named[1])
    except MissingError as error:  # The worker's machine may have what this one lacks.
        runtime.emit(Notice(str(error), "warning"))


def _check_destination(runtime: Runtime, destination: str) -> None:
    if not re.fullmatch(r"[\w-]+:.+", destination):
        raise UsageError("--deliver takes PLATFORM:CHAT, as in telegram:12345.")
    if not (tool := runtime.all(Tool).get("send_message")):
        text = (
            "No chat platform is set up here. Delivery needs one on the worker that runs the job."
        )
        runtime.emit(Notice(text, "warning"))
        return
    platform = destination.partition(":")[0]
    known = tool.parameters.get("properties", {}).get("platform", {}).get("enum", [platform])
    if platform not in known:
        hint = did_you_mean(platform, known) or f" These are: {', '.join(known)}."
        raise UsageError(f"{platform} is not a platform that is set up.{hint}")
