"""`/undo`, `/redo` and `/diff`, over the journals that a thread's turns left.

A file that someone has changed since stays as it is. Its turn is then undone in part or not at
all, and the same command can finish the job later.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from chimera import blocking
from chimera.errors import UsageError
from chimera.events import Report
from chimera.snapshots import Journal, Restored, SnapshotError, Snapshots
from chimera.text import one_line
from chimera_conversation._engine import taking
from chimera_conversation._engine.changes import MISSING, journals_of, notable, paths_of
from chimera_conversation._engine.context import counted
from chimera_conversation._engine.thread import Thread
from chimera_conversation._engine.turn import details

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_conversation._engine.engine import Engine

_MOST_NAMES = 20
_Found = dict[int, list[Journal]]
"""Journals by the number of their turn, all in the order in which they are to be moved."""
_Verb = Literal["undo", "redo"]


def _standing(thread: Thread, runtime: Runtime) -> Iterator[tuple[int, list[Journal]]]:
    """Yield each turn that has changes left to put back, with its journals, newest first."""
    for number in reversed(range(len(thread.turns))):
        if not thread.turns[number].undone and (journals := journals_of(thread, runtime, number)):
            yield number, journals


async def _last(chat: Engine, turns: int | None) -> _Found:
    if turns is not None and turns < 0:
        raise UsageError("Give a number of turns, such as 2, or nothing for the last one.")
    standing = _standing(chat.thread, chat.conversation.runtime)
    return await blocking.in_thread(lambda: dict(islice(standing, turns or 1)))


async def can_undo(chat: Engine) -> bool:
    try:
        return bool(await _last(chat, None))
    except SnapshotError:
        return True  # Trying it says what is wrong.


async def undo(chat: Engine, turns: int | None) -> str:
    thread = chat.thread
    async with taking.held(chat):
        if not (found := await _last(chat, turns)):
            return "Nothing to undo: no turn has changes left to put back."
        reasons = _surprises(chat, found)
        if turns:
            reasons.append("it changes the files listed")
        elif any(not turn.undone for turn in thread.turns[max(found) + 1 :]):
            reasons.append("the last turn changed no file")
        if reasons:
            preview = await blocking.in_thread(lambda: _preview(thread, found))
            chat.conversation.runtime.emit(Report("command", preview, {"command": "undo"}))
            if not await _confirm(chat, "undo", found, reasons):
                return "Nothing was changed."
        return await _carry_out(chat, "undo", found)


async def redo(chat: Engine) -> str:
    thread, runtime = chat.thread, chat.conversation.runtime
    async with taking.held(chat):
        if not thread.undos:
            return "Nothing to redo."
        numbers = sorted(thread.undos[-1])
        found = await blocking.in_thread(
            lambda: {number: journals_of(thread, runtime, number)[::-1] for number in numbers}
        )
        if not all(found.values()):
            raise SnapshotError(MISSING)
        reasons = _surprises(chat, found)
        if reasons and not await _confirm(chat, "redo", found, reasons):
            return "Nothing was changed."
        return await _carry_out(chat, "redo", found)


async def diff(chat: Engine, turns: int | None) -> str:
    async with taking.held(chat):
        found = await _last(chat, turns)
    runtime = chat.conversation.runtime
    for number, journals in reversed(found.items()):
        parts = [await blocking.in_thread(journal.diff) for journal in reversed(journals)]
        text = runtime.settings.redact("".join(parts)) or "Only git's own records changed."
        runtime.emit(Report("command", _heading(chat.thread, number), {"command": "diff"}))
        runtime.emit(Report("diff", text, {"turn": number + 1}))
    return "" if found else "No turn has changes to show."


def _surprises(chat: Engine, found: _Found) -> list[str]:
    """Say why the person may not expect these turns to be the ones that move."""
    reasons = []
    if _other_workspaces(chat, found):
        reasons.append(f"that is not the present workspace, {chat.conversation.runtime.workspace}")
    if any(details(chat.thread.turns[number]).unseen for number in found):
        reasons.append("it was taken in another window, and is not shown here")
    return reasons


def _other_workspaces(chat: Engine, found: _Found) -> list[str]:
    places = {chat.thread.turns[number].workspace for number in found}
    return sorted(places - {str(chat.conversation.runtime.workspace)})


async def _confirm(chat: Engine, verb: _Verb, found: _Found, reasons: list[str]) -> bool:
    action = f"{verb.capitalize()} the changes of {_turns([*found])}"
    if others := _other_workspaces(chat, found):
        action += f" in {' and '.join(others)}"
    return await chat.conversation.confirm(action, "; ".join(reasons))


async def _carry_out(chat: Engine, verb: _Verb, found: _Found) -> str:
    thread = chat.thread
    results: dict[int, list[Restored]] = {}
    moved: dict[int, set[str] | None] = {}

    def run() -> None:
        for journals in found.values():
            for journal in journals:  # A missing content raises here, before anything has changed.
                _move(journal, verb, dry_run=True)
        for number, journals in found.items():
            turn = thread.turns[number]
            results[number] = [_move_if_any(journal, verb) for journal in journals]
            # Else the next solve would take a killed attempt back, also after a redo.
            Snapshots.of(chat.conversation.runtime, Path(turn.workspace)).settle(*journals)
            paths = {path for journal in journals for path in paths_of(journal)}
            before = paths if turn.undone else set(turn.put_back)
            after = _put_back_after(verb, paths, before, results[number])
            if verb == "redo":
                results[number] = [_without(result, paths - before) for result in results[number]]
            if after != before:
                moved[number] = None if after == paths else after

    try:
        await blocking.in_thread(run, grace=None)
    finally:
        if moved:
            partly = {str(number): sorted(back) for number, back in moved.items() if back}
            thread.add(verb, turns=sorted(moved), partly=partly)
    return _account(thread, verb, results, [*moved])


def _move(journal: Journal, verb: _Verb, *, dry_run: bool = False) -> Restored:
    if verb == "undo":
        return journal.revert(dry_run=dry_run)
    return journal.redo(dry_run=dry_run)


def _move_if_any(journal: Journal, verb: _Verb) -> Restored:
    """Leave a journal alone, with its caches too, when all that matters in it has to stay."""
    trial = _move(journal, verb, dry_run=True)
    if _stuck([trial]) and not notable(trial.paths):
        return replace(trial, paths=[])
    return _move(journal, verb)


def _without(result: Restored, never_undone: set[str]) -> Restored:
    return replace(result, kept=[path for path in result.kept if path not in never_undone])


def _stuck(results: list[Restored]) -> set[str]:
    stuck: set[str] = set()
    for result in results:
        stuck |= notable([*result.kept, *result.lost, *result.uncertain]) - notable(result.paths)
    return stuck


def _put_back_after(
    verb: _Verb, paths: set[str], before: set[str], results: list[Restored]
) -> set[str]:
    """Return those of a turn's `paths` whose change is now taken back."""
    if verb == "undo":
        return before | (paths - _stuck(results))
    return before & _stuck(results)


def _account(
    thread: Thread, verb: _Verb, results: dict[int, list[Restored]], moved: list[int]
) -> str:
    restored, removed, kept, lost, advice = [], [], [], [], []
    for number, of_turn in results.items():
        for result in of_turn:
            for path in notable(result.paths):
                if os.path.lexists(Path(thread.turns[number].workspace, path)):
                    restored.append(path)
                else:
                    removed.append(path)
            kept += result.kept
            lost += result.lost
            advice.append(result.advice)
    fates = {"restored": _names(restored), "removed": _names(removed)}
    what = "; ".join(f"{fate} {names}" for fate, names in fates.items() if names)
    if moved:
        did = {"undo": "Undid", "redo": "Redid"}[verb]
        lines = [f"{did} {_turns(moved)}: {what or 'nothing changed'}."]
    else:
        lines = [f"Could not {verb} {_turns([*results])}, so nothing was changed."]
    if _names(kept):
        lines.append(f"Kept, because changed since: {_names(kept)}.")
    if _names(lost):
        lines.append(f"Not restored (too large, or not writable): {_names(lost)}.")
    if not moved and (kept or lost):
        lines.append(f"/{verb} works again once those files are as they were.")
    if not moved and verb == "undo" and min(results) > 0:
        lines.append(f"/undo {len(results) + 1} reaches further back.")
    return "\n".join(filter(None, [*lines, *advice]))


def _preview(thread: Thread, found: _Found) -> str:
    lines, later = [], set[str]()
    for number, journals in found.items():
        lines.append(_heading(thread, number))
        for journal in journals:
            lines += _fates(journal, later)
    return "\n".join(lines)


def _fates(journal: Journal, later: set[str]) -> list[str]:
    """List what an undo would do. `later` gathers the files that will have been put back."""
    trial = journal.revert(dry_run=True)
    kept = set(trial.kept) - later
    changes = [change for change in journal.changes if not change.incidental]
    lines = []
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
    return lines


def _heading(thread: Thread, number: int) -> str:
    return f"Turn {number + 1}: {one_line(thread.turns[number].typed, 60)}"


def _turns(numbers: list[int]) -> str:
    noun = "turn" if len(numbers) == 1 else "turns"
    return f"{noun} {', '.join(str(number + 1) for number in sorted(numbers))}"


def _names(paths: list[str]) -> str:
    names = sorted(notable(paths))
    listed = ", ".join(names[:_MOST_NAMES])
    if len(names) > _MOST_NAMES:
        listed += f" and {len(names) - _MOST_NAMES:,} more"
    return listed
