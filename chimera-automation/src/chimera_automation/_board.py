"""The board's cards. While a card has a run, `_runs.move` keeps its column in step."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from chimera.database import Database
from chimera.errors import UsageError, did_you_mean
from chimera_automation import _approvals, _database, _presence, _runs
from chimera_automation._database import transaction
from chimera_automation._runs import Run, State
from chimera_automation._step import verdict

if TYPE_CHECKING:
    from chimera.runtime import Runtime

COLUMNS = ("backlog", "doing", "review", "done")

_MAX_TEXT = 100_000
_QUEUED = "run IN (SELECT id FROM chimera_runs WHERE state IN ('new', 'queued'))"


@dataclass(frozen=True)
class Card:
    id: int
    title: str
    action: str
    lane: str
    verify: str
    state: str
    reason: str
    output: str
    project: str
    """The project that made it. Only that project runs it."""
    run: str

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        fields["column"] = fields.pop("state")
        return {**fields, "denied": self.reason.startswith(_approvals.DENIED)}


def cards(db: Database, where: str = "1 = 1", *values: object) -> list[Card]:
    rows = db.query(f"SELECT * FROM chimera_cards WHERE {where} ORDER BY id", *values)
    return [Card(**row) for row in rows]


def current(runtime: Runtime) -> list[Card]:
    """Return every card, with those that no living process is working out of `doing`."""
    db = _database.of(runtime)
    _presence.release_dead(runtime)
    queued = {card.id for card in cards(db, f"state = 'doing' AND {_QUEUED}")}
    return [
        replace(card, state="backlog", reason="waiting for a worker") if card.id in queued else card
        for card in cards(db)
    ]


def verdicts(db: Database) -> dict[int, dict[str, Any]]:
    """Return the status and evidence of each card that a solve has worked, by the card's id."""
    sql = (
        "SELECT c.id, s.memo FROM chimera_cards c"
        " JOIN chimera_steps s ON s.run = c.run AND s.name = 'work'"
    )
    results = {id: json.loads(memo).get("result") for id, memo in db.rows(sql)}
    return {id: verdict(result["data"]) for id, result in results.items() if result}


def find(db: Database, id: str | int) -> Card:
    digits = str(id).removeprefix("#")
    found = cards(db, "id = ?", int(digits)) if digits.isdecimal() and len(digits) < 18 else []
    if not found:
        raise UsageError(f"There is no card {id}. See `chimera kanban board`.")
    return found[0]


def add(db: Database, title: str, action: str, lane: str, verify: str, project: str = "") -> Card:
    title = " ".join(title.split())
    if not 0 < len(title) <= 2000 or max(len(action), len(verify)) > _MAX_TEXT:
        raise UsageError(
            f"A card needs a title of up to 2,000 characters, and takes {_MAX_TEXT:,} of action."
        )
    fields = {"title": title, "action": action.strip() or title, "verify": verify.strip()}
    row = db.insert("chimera_cards", **fields, lane=lane, state="backlog", project=project)
    assert row
    return Card(**row)


@transaction
def move(db: Database, id: str | int, column: str) -> Card:
    """Move a card by hand, which stops any work on it."""
    if column.lower() not in COLUMNS:
        hint = did_you_mean(column, COLUMNS) or f" The columns are {', '.join(COLUMNS)}."
        raise UsageError(f"There is no column {column}.{hint}")
    card = find(db, id)
    if card.state != column.lower():
        _runs.cancel(db, "card", str(card.id), "its card was moved")
        sql = "UPDATE chimera_cards SET state = ?, reason = '', run = '' WHERE id = ?"
        db.query(sql, column.lower(), card.id)
    return find(db, id)


@transaction
def remove(db: Database, id: str) -> Card:
    card = find(db, id)
    _runs.cancel(db, "card", str(card.id), "its card was removed")
    db.query("DELETE FROM chimera_cards WHERE id = ?", card.id)
    return card


def waiting(db: Database) -> list[Card]:
    """Return the backlog, and the cards that were left to a worker which has not begun them."""
    return cards(db, f"project = '' AND (state = 'backlog' OR {_QUEUED})")


@transaction
def run_of(db: Database, id: int, workspace: str, options: Mapping[str, Any]) -> Run | None:
    """Return the run that works a waiting card: the one that was interrupted, or a new one."""
    found = cards(db, "id = ?", id)
    if not found:
        return None
    if begun := _runs.unfinished(db, "card", str(id)):
        return begun[0] if begun[0].state in (State.PAUSED, State.NEW, State.QUEUED) else None
    card = found[0]
    if card.state != "backlog":
        return None
    spec = {"action": card.action, "lane": card.lane, "verify": card.verify, **options}
    title = f"card {id}: {card.title}"
    run = _runs.create(
        db, "card", str(id), title=title, workspace=workspace, spec=spec, state=State.PAUSED
    )
    db.query("UPDATE chimera_cards SET run = ? WHERE id = ?", run.id, id)
    return run
