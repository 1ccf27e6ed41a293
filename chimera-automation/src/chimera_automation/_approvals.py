"""The questions that parked runs wait on, and their answers."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

from chimera.database import Database
from chimera.errors import UsageError
from chimera.text import one_line
from chimera_automation import _runs
from chimera_automation._database import transaction
from chimera_automation._runs import Run, State

Kind = Literal["action", "repeat", "plan", "risk"]
Decision = Literal["approve", "deny", "skip"]

DENIED = "denied: "
"""Begins the reason of a run or a card that was refused something."""


@dataclass(frozen=True)
class Approval:
    id: str
    step: str
    kind: Kind
    action: str
    reason: str

    @property
    def waiting(self) -> str:
        """Say why its run is parked."""
        return f"waiting for approval {self.id}: {self.reason}"


@transaction
def park(db: Database, run: Run, approval: Approval) -> None:
    if decision(db, approval.id):  # A child's question can be answered before its parent parks.
        _runs.move(db, run, State.NEW)
    elif _runs.move(db, run, State.PARKED, approval.waiting):
        db.insert("chimera_approvals", **asdict(approval), run=run.id, created=db.now())


def deny(db: Database, run: Run, approval: Approval) -> None:
    """Keep the refusal of a question that was put at once, and so never parked its run."""
    db.insert("chimera_approvals", **asdict(approval), run=run.id, answer="deny", created=db.now())


def pending(db: Database, run: str = "") -> list[dict[str, Any]]:
    """Return the open questions, of one run and its child or of all, oldest first."""
    return db.query(
        "SELECT a.id, a.kind, a.step, a.action, a.reason, a.created, a.run, r.title AS job"
        " FROM chimera_approvals a JOIN chimera_runs r ON r.id = a.run"
        " WHERE a.answer = '' AND (? IN ('', a.run) OR a.run = ?) ORDER BY a.created",
        *(run, _runs.child_id(run)),
    )


def decision(db: Database, id: str) -> Decision | None:
    rows = db.query("SELECT answer FROM chimera_approvals WHERE id = ? AND answer <> ''", id)
    return rows[0]["answer"] if rows else None


def denial(db: Database, run: str, step: str = "") -> str:
    """Name what was denied to a run and its child, or to one step. With nothing, return ""."""
    rows = db.query(
        "SELECT action FROM chimera_approvals WHERE run IN (?, ?) AND ? IN ('', step)"
        " AND answer = 'deny' ORDER BY created",
        *(run, _runs.child_id(run), step),
    )
    if not rows:
        return ""
    return DENIED + "; ".join(one_line(row["action"], 120) for row in rows)


def approved_actions(db: Database, run: str, step: str) -> list[str]:
    sql = (
        "SELECT action FROM chimera_approvals WHERE run = ? AND step = ?"
        " AND kind = 'action' AND answer = 'approve' ORDER BY created"
    )
    return [row["action"] for row in db.query(sql, run, step)]


@transaction
def answer(db: Database, id: str, given: Decision, then: State = State.NEW) -> Run:
    """Answer a question, once, and release its run: to the workers, unless `then` says else."""
    rows = db.query("SELECT * FROM chimera_approvals WHERE id = ?", id)
    if not rows:
        raise UsageError(f"There is no question {id}. `chimera approvals` lists them.")
    if rows[0]["answer"]:
        raise UsageError(f"Question {id} has its answer already: {rows[0]['answer']}.")
    if given == "skip" and rows[0]["kind"] != "repeat":
        raise UsageError("Only an interrupted step can be skipped. Approve or deny this question.")
    db.query("UPDATE chimera_approvals SET answer = ? WHERE id = ?", given, id)
    run = _runs.get(db, rows[0]["run"])
    for parent in _runs.select(db, "id = ? AND state = 'parked'", run.spec.get("parent", "")):
        _runs.move(db, run, State.PAUSED)  # The parent's next child process continues it.
        run = parent
    if run.state is State.PARKED:
        _runs.move(db, run, then)
    return _runs.get(db, run.id)
