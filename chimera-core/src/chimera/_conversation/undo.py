"""`/undo`, `/redo` and `/diff`, over the journals that a thread's turns left."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import _text, blocking
from chimera._conversation.context import counted
from chimera._conversation.thread import Thread
from chimera.errors import UsageError
from chimera.events import Report
from chimera.snapshots import Change, Journal, Restored, SnapshotError, Snapshots

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.runtime import Runtime

_MOST_NAMES = 20
_Found = list[tuple[int, Journal]]


def _journals(thread: Thread, runtime: Runtime, *, undone: bool) -> Iterator[tuple[int, Journal]]:
    """Yield the number and journal of each turn that changed something, newest first."""
    listing = cache(lambda workspace: Snapshots.of(runtime, Path(workspace)).journals())
    for number, turn in reversed(list(enumerate(thread.turns))):
        if turn.undone != undone or not turn.known:
            continue
        journal = None
        if turn.journal:
            journal = Snapshots.of(runtime, Path(turn.workspace)).open(turn.journal)
        elif turn.stop in ("unfinished", "interrupted", "failed"):
            # Such a turn never learnt its journal's id, but the journal bears the thread's.
            until = min((t.time for t in thread.turns[number + 1 : number + 2]), default=math.inf)
            ours = (j for j in listing(turn.workspace) if j.label == thread.id)
            journal = next((j for j in ours if turn.time <= j.created < until), None)
            if not journal and any(call.changed for call in turn.calls.values()):
                raise SnapshotError("That turn's snapshot is missing, so nothing was changed.")
        if journal and any(
            not c.incidental or ".git" in c.path.split("/") for c in journal.changes
        ):
            yield number, journal


async def _last(chat: Conversation, argument: str) -> _Found:
    if argument and not (argument.isdecimal() and len(argument) < 10 and int(argument)):
        raise UsageError("Give a number of turns, such as 2, or nothing for the last one.")
    found = _journals(chat._thread, chat.runtime, undone=False)
    wanted = range(int(argument or 1))
    return await blocking.in_thread(lambda: [pair for _, pair in zip(wanted, found, strict=False)])


async def undo(chat: Conversation, argument: str) -> str:
    thread = chat._thread
    async with thread.held():
        if not (found := await _last(chat, argument)):
            return "Nothing to undo: no turn has changes left to put back."
        older = any(not turn.undone for turn in thread.turns[found[0][0] + 1 :])
        if argument or older:
            preview = await blocking.in_thread(lambda: _preview(thread, found))
            chat.runtime.emit(Report("command", preview, {"command": "undo"}))
            reason = "it changes the files listed" if argument else "the last turn changed no file"
            action = f"Undo the changes of {_turns([number for number, _ in found])}"
            if not await chat.confirm(action, reason):
                return "Nothing was changed."
        return await _carry_out(thread, "undo", found)


async def redo(chat: Conversation) -> str:
    thread, runtime = chat._thread, chat.runtime
    async with thread.held():
        if not thread.undos:
            return "Nothing to redo."
        wanted = thread.undos[-1]

        def find() -> _Found:
            undone = _journals(thread, runtime, undone=True)
            found: _Found = []
            while len(found) < len(wanted) and (pair := next(undone, None)):
                found += [pair] * (pair[0] in wanted)
            return found[::-1]

        if not (found := await blocking.in_thread(find)):
            raise SnapshotError("That turn's snapshot is missing, so nothing was changed.")
        return await _carry_out(thread, "redo", found)


async def diff(chat: Conversation, argument: str) -> str:
    async with chat._thread.held():
        found = await _last(chat, argument)
    runtime = chat.runtime
    for number, journal in reversed(found):
        text = runtime.settings.redact(await blocking.in_thread(journal.diff))
        runtime.emit(Report("command", _heading(chat._thread, number), {"command": "diff"}))
        runtime.emit(
            Report("diff", text or "Only git's own records changed.", {"turn": number + 1})
        )
    return "" if found else "No turn has changes to show."


async def _carry_out(thread: Thread, verb: str, found: _Found) -> str:
    steps = [journal.revert if verb == "undo" else journal.redo for _, journal in found]
    results: list[Restored] = []

    def run() -> None:
        for step in steps:  # A missing content raises here, before anything has changed.
            step(dry_run=True)
        results.extend(step() for step in steps)

    try:
        await blocking.in_thread(run, grace=None)
    finally:
        if numbers := sorted(number for number, _ in found[: len(results)]):
            thread.add(verb, turns=numbers if verb == "undo" else thread.undos[-1])
    moved, kept, lost = (
        [path for result in results for path in getattr(result, kind)]
        for kind in ("paths", "kept", "lost")
    )
    places = [Path(thread.turns[number].workspace) for number in numbers]
    gone = {path for path in moved if not any(os.path.lexists(p / path) for p in places)}
    fates = {"restored": _names([p for p in moved if p not in gone]), "removed": _names([*gone])}
    what = "; ".join(f"{fate} {names}" for fate, names in fates.items() if names)
    lines = [
        f"{'Undid' if verb == 'undo' else 'Redid'} {_turns(numbers)}: {what or 'nothing changed'}.",
        f"Kept, because changed since: {_names(kept)}." if kept else "",
        f"Not restored (too large, or not writable): {_names(lost)}." if lost else "",
        *(result.advice for result in results),
    ]
    return "\n".join(filter(None, lines))


def _preview(thread: Thread, found: _Found) -> str:
    lines, later = [], set[str]()
    for number, journal in found:
        # A later turn's change to the same file is undone first, so it is no obstacle.
        trial = journal.revert(dry_run=True)
        kept = set(trial.kept) - later
        changes = [change for change in journal.changes if not change.incidental]
        lines.append(_heading(thread, number))
        for change in changes[:_MOST_NAMES]:
            fate = "remove" if change.kind == "added" else "restore"
            if change.path in trial.uncertain:
                fate = "keep (author unknown)"
            elif change.path in kept:
                fate = "keep (changed since)"
            lines.append(f"  {fate} {change.path}")
        if len(changes) > _MOST_NAMES:
            lines.append(f"  and {counted(len(changes) - _MOST_NAMES, 'more file')}")
        later |= {change.path for change in changes} - kept
    return "\n".join(lines)


def _heading(thread: Thread, number: int) -> str:
    return f"Turn {number + 1}: {_text.one_line(thread.turns[number].typed, 60)}"


def _turns(numbers: list[int]) -> str:
    return f"turn{'s' * (len(numbers) > 1)} {', '.join(str(n + 1) for n in sorted(numbers))}"


def _names(paths: list[str]) -> str:
    shown = [path for path in paths if not Change(path, "modified").incidental]
    names = sorted({*shown, *(".git" for path in paths if ".git" in path.split("/"))})
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def delete_snapshots(thread: Thread, runtime: Runtime) -> None:
    labels = (thread.id, f"refused in {thread.id}")
    recorded = [turn.journal for turn in thread.turns if turn.journal]
    solves = [report for turn in thread.turns for report in turn.reports if report.topic == "solve"]
    recorded += [id for report in solves for id in report.data.get("discarded", ())]
    for workspace in {turn.workspace for turn in thread.turns if turn.known}:
        snapshots = Snapshots.of(runtime, Path(workspace))
        snapshots.delete(*recorded, *(j.id for j in snapshots.journals() if j.label in labels))
