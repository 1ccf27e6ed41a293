"""Which journals hold a turn's changes, also when the turn broke off before it could say."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from chimera.conversation import Turn
from chimera.events import Report, ToolFinished, ToolStarted
from chimera.snapshots import Change, Journal, SnapshotError, Snapshots
from chimera_conversation._engine.thread import Thread
from chimera_conversation._engine.turn import details

if TYPE_CHECKING:
    from chimera.runtime import Runtime

MISSING = "That turn's snapshot is missing, so nothing was changed."
_BROKEN_OFF = ("unfinished", "interrupted", "failed")


def notable(paths: Iterable[str]) -> set[str]:
    """Leave out caches and installed packages, and name all of git's records ".git"."""
    names = set()
    for path in paths:
        if ".git" in path.split("/"):
            names.add(".git")
        elif not Change(path, "modified").incidental:
            names.add(path)
    return names


def paths_of(journal: Journal) -> set[str]:
    return notable(change.path for change in journal.changes)


def journals_of(thread: Thread, runtime: Runtime, number: int) -> list[Journal]:
    """Return the journals in which a turn changed something, newest first. It blocks."""
    turn, journals = thread.turns[number], []
    if turn.journal:
        snapshots = Snapshots.of(runtime, Path(turn.workspace))
        journals = [snapshots.open(id) for id in (turn.journal, *details(turn).older_journals)]
    elif turn.known and turn.stop in _BROKEN_OFF and not details(turn).searched:
        journals = _search(thread, runtime, number)
        if not journals and any(call.changed for call in turn.calls.values()):
            raise SnapshotError(MISSING)
    return [journal for journal in journals if paths_of(journal)]


def leftovers(thread: Thread, runtime: Runtime, *, killed: bool) -> tuple[list[str], Report | None]:
    """Return the journals of the last turn, which broke off, and a report of any unseen changes."""
    turn = thread.turns[-1]
    started = sum(isinstance(event, ToolStarted) for event in turn.replay())
    finished = sum(isinstance(event, ToolFinished) for event in turn.replay())
    if not (turn.known and (started or killed)):
        return [], None
    journals = _search(thread, runtime, len(thread.turns) - 1)
    report = None
    if killed or started > finished:
        diff = runtime.settings.redact("".join(journal.diff() for journal in reversed(journals)))
        if diff:
            report = Report("diff", diff, {"left": True})
    return [journal.id for journal in journals], report


def _search(thread: Thread, runtime: Runtime, number: int) -> list[Journal]:
    """A solve reports each journal that it begins. Any other bears the thread's id as its label."""
    turn = thread.turns[number]
    snapshots = Snapshots.of(runtime, Path(turn.workspace))
    if turn.kind == "solve":
        return _open_attempts(turn, snapshots, thread.id)
    until = math.inf
    if number + 1 < len(thread.turns):
        until = thread.turns[number + 1].time
    ours = [journal for journal in snapshots.journals() if journal.label == thread.id]
    return [journal for journal in reversed(ours) if turn.time <= journal.created < until]


def _open_attempts(turn: Turn, snapshots: Snapshots, thread: str) -> list[Journal]:
    found = []
    for report in reversed(turn.reports):
        if report.topic == "journal" and report.data.get("thread") == thread:
            with suppress(SnapshotError):  # That of a check is deleted once it is reverted.
                journal = snapshots.open(report.data["id"])
                if not journal.reverted:
                    found.append(journal)
    return found


def delete_snapshots(thread: Thread, runtime: Runtime) -> None:
    labels = (thread.id, f"refused in {thread.id}")
    recorded = []
    for turn in thread.turns:
        if turn.journal:
            recorded += [turn.journal, *details(turn).older_journals]
        for report in turn.reports:
            if report.topic == "solve":
                recorded += report.data.get("discarded", ())
    for workspace in {turn.workspace for turn in thread.turns if turn.known}:
        snapshots = Snapshots.of(runtime, Path(workspace))
        snapshots.delete(*recorded, *(j.id for j in snapshots.journals() if j.label in labels))
