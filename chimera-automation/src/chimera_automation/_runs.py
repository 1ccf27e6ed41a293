"""A run: one execution of a cron job, a card, a workflow or a project.

A run goes in legs, each of them one DBOS workflow. A leg ends when the run does, or when it parks
or is stopped, so that a run which waits holds no worker. Finished steps carry over to the next.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from chimera.database import Database, Row
from chimera_automation._database import transaction

_KEEP_SECONDS = 30 * 86_400


class State(StrEnum):
    NEW = "new"
    """Stored for the workers, and not yet on DBOS's queue."""
    QUEUED = "queued"
    RUNNING = "running"
    PARKED = "parked"
    """Waits for an answer."""
    PAUSED = "paused"
    """Waits for a command to continue it. Workers leave it alone."""
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    """It ran to its end, but without something that it asked for and the owner refused."""
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self in (State.DONE, State.FAILED, State.DENIED, State.CANCELLED)


_OPEN = "state IN ('new', 'queued', 'running', 'parked', 'paused')"
_COLUMNS = {
    State.PARKED: "review",
    State.FAILED: "review",
    State.DENIED: "review",
    State.PAUSED: "backlog",
    State.CANCELLED: "backlog",
    State.DONE: "done",
}


@dataclass(frozen=True)
class Run:
    number: int
    id: str
    kind: str
    subject: str
    """What it is a run of. Runs of one subject go one at a time, in order."""
    title: str
    workspace: str
    spec: Mapping[str, Any]
    state: State
    leg: int
    claims: int
    """How often this leg was started: more than once if a process died with it."""
    process: str
    token: str
    output: str
    reason: str
    usd: float
    created: float
    updated: float


def _run(row: Row) -> Run:
    return Run(**{**row, "spec": json.loads(row["spec"]), "state": State(row["state"])})


def select(db: Database, where: str, *values: object) -> list[Run]:
    return [_run(row) for row in db.query(f"SELECT * FROM chimera_runs WHERE {where}", *values)]


def get(db: Database, id: str) -> Run:
    return select(db, "id = ?", id)[0]


def latest(db: Database, kind: str, subject: str, limit: int = 1) -> list[Run]:
    where = "kind = ? AND subject = ? ORDER BY number DESC LIMIT ?"
    return select(db, where, kind, subject, limit)


def unfinished(db: Database, kind: str, subject: str) -> list[Run]:
    return select(db, f"kind = ? AND subject = ? AND {_OPEN} ORDER BY number", kind, subject)


def child_id(parent: str) -> str:
    """Return the id of the run that a cron run's `chimera workflow` makes, however often tried."""
    return f"{parent}-workflow"


def create(
    db: Database,
    kind: str,
    subject: str,
    *,
    title: str,
    workspace: str,
    spec: Mapping[str, Any],
    state: State,
    id: str = "",
) -> Run:
    """Store a run. If one has this `id` already, return that one."""
    id, now = id or os.urandom(8).hex(), db.now()
    db.insert(
        "chimera_runs",
        id=id,
        kind=kind,
        subject=subject,
        title=title,
        workspace=workspace,
        spec=json.dumps(spec),
        state=state.value,
        created=now,
        updated=now,
    )
    return get(db, id)


@transaction
def move(db: Database, run: Run, state: State, reason: str = "", output: str = "") -> bool:
    """End the run's leg and put it in `state`, unless it has been claimed or moved since."""
    moved = db.query(
        "UPDATE chimera_runs SET state = ?, reason = ?, output = ?, updated = ?, leg = leg + 1,"
        " claims = 0, process = '', token = '' WHERE id = ? AND leg = ? AND token = ? RETURNING id",
        *(state.value, reason, output, db.now(), run.id, run.leg, run.token),
    )
    if moved:
        # In the same transaction, so that the board never disagrees with the run.
        db.query(
            "UPDATE chimera_cards SET state = ?, reason = ?, output = ? WHERE run = ?",
            *(_COLUMNS.get(state, "doing"), reason, output, run.id),
        )
        if state.ended:
            db.query("DELETE FROM chimera_approvals WHERE run = ? AND answer = ''", run.id)
        if state is State.CANCELLED:
            for child in select(db, f"id = ? AND {_OPEN}", child_id(run.id)):
                move(db, child, state, reason)
    return bool(moved)


@transaction
def take(db: Database, run: Run, process: str) -> Run | None:
    """Begin a leg in a command's own process, unless someone else has got to the run first."""
    if run.state is State.RUNNING or run.state.ended or not move(db, run, State.RUNNING):
        return None
    db.query("UPDATE chimera_runs SET process = ? WHERE id = ?", process, run.id)
    return get(db, run.id)


def claim(db: Database, id: str, leg: int, process: str) -> Run | None:
    """Become the one execution of a leg. Any earlier one can no longer `move` the run."""
    rows = db.query(
        "UPDATE chimera_runs SET state = 'running', claims = claims + 1, process = ?, token = ?"
        " WHERE id = ? AND leg = ? AND state IN ('new', 'queued', 'running') RETURNING *",
        *(process, os.urandom(8).hex(), id, leg),
    )
    return _run(rows[0]) if rows else None


@transaction
def cancel(db: Database, kind: str, subject: str, reason: str) -> None:
    """End a subject's unfinished runs. Whoever is running one notices, and stops it."""
    for run in unfinished(db, kind, subject):
        move(db, run, State.CANCELLED, reason)


def memos(db: Database, run: str) -> dict[str, dict[str, Any]]:
    """Return what each step of a run has noted, by its name, in the order they began."""
    rows = db.query("SELECT name, memo FROM chimera_steps WHERE run = ? ORDER BY number", run)
    return {row["name"]: json.loads(row["memo"]) for row in rows}


def memo(db: Database, run: str, step: str) -> dict[str, Any]:
    rows = db.query("SELECT memo FROM chimera_steps WHERE run = ? AND name = ?", run, step)
    return dict(json.loads(rows[0]["memo"])) if rows else {}


@transaction
def save_memo(db: Database, run: Run, step: str, memo: Mapping[str, Any], usd: float) -> bool:
    """Store a step's notes and the run's cost. Return False if the run is another's by now."""
    sql = "UPDATE chimera_runs SET usd = ? WHERE id = ? AND token = ? RETURNING id"
    if not db.query(sql, usd, run.id, run.token):
        return False
    db.query(
        "INSERT INTO chimera_steps (run, name, memo) VALUES (?, ?, ?)"
        " ON CONFLICT (run, name) DO UPDATE SET memo = excluded.memo",
        *(run.id, step, json.dumps(memo, default=str)),
    )
    return True


@transaction
def prune(db: Database) -> None:
    """Forget runs that ended a month ago, but for the last of each subject."""
    old = (
        f"SELECT id FROM chimera_runs WHERE NOT {_OPEN} AND updated < ? AND number NOT IN"
        " (SELECT MAX(number) FROM chimera_runs GROUP BY kind, subject)"
    )
    before = db.now() - _KEEP_SECONDS
    for table, column in (("steps", "run"), ("approvals", "run"), ("runs", "id")):
        db.query(f"DELETE FROM chimera_{table} WHERE {column} IN ({old})", before)
