"""Undoing what steps did to git repositories, and nobody else's changes.

A journal holds git's files like any others. But one file there holds many refs or staged paths,
and one ref moves between files, so they are not copied back. `note` reads them as refs, and `move`
takes back each ref, stash entry and staged path that is still as the steps left it.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from chimera.snapshots import Restored, SnapshotError
from chimera_workspace._snapshots import git, refs
from chimera_workspace._snapshots.apply import apply
from chimera_workspace._snapshots.history import History, checkouts, moments
from chimera_workspace._snapshots.tree import FILE, LINK, Edits, Workspace

Note = dict[str, Any]

# Git rewrites these in passing, so a change to one is no sign of anyone's work.
_SCRATCH = ("/ORIG_HEAD", "/FETCH_HEAD", "/COMMIT_EDITMSG")


def note(workspace: Workspace, edits: Edits) -> Note:
    """What a step that has just ended did to each repository's refs and work trees.

    It needs files that the step left alone, so it cannot be worked out later. A repository that
    the step made, removed or broke has None.
    """
    found: Note = {}
    for folder, own in _by_repository(workspace, edits).items():
        found[folder] = _describe(workspace, folder, own)
    return found


def _describe(workspace: Workspace, folder: str, edits: Edits) -> Note | None:
    """One repository's refs that moved and its work trees' positions, before and after."""
    if any(state and state.kind == LINK for edit in edits.values() for state in edit):
        return None
    sides = moments(workspace, edits)
    for side in sides:
        parts = side.has(f"{folder}/objects") and side.has(f"{folder}/refs")
        if not (parts and side.position(folder, folder)):
            return None
    names = {path.removeprefix(f"{folder}/") for path in edits if not path.endswith(".lock")}
    if "packed-refs" in names:
        names.update(*(side.packed(folder) for side in sides))
    moved = {}
    for name in names:
        values = [side.ref(folder, name) for side in sides] if name.startswith("refs/") else []
        if any(value and not refs.VALUE.fullmatch(value) for value in values):
            return None
        if len(set(values)) > 1 and name != refs.STASH:
            moved[name] = values
    positions = {
        checkout: [side.position(folder, checkout) for side in sides]
        for checkout in checkouts(workspace, folder, edits)
    }
    return {"refs": moved, "checkouts": positions}


def move(
    workspace: Workspace,
    edits: Edits,
    steps: Sequence[tuple[Edits, Note | None]],
    *,
    backwards: bool,
    dry_run: bool = False,
    insist: bool = False,
) -> Restored:
    """Undo or redo `edits`, the net effect of `steps`, which come in order with their notes."""
    oriented = edits
    if backwards:
        oriented = {path: (new, old) for path, (old, new) in edits.items()}
    with workspace.store.in_use():
        try:
            plain, histories, kept = _plan(workspace, edits, oriented, steps, backwards)
        except FileNotFoundError:
            raise SnapshotError(
                "The snapshot of git's records is missing, so nothing was changed."
            ) from None
        result = apply(workspace, plain, dry_run=dry_run, insist=insist)
        result.kept[:] = kept + _without_scratch(result.kept)
        for history in histories:
            history.carry_out(result, dry_run)
    for paths in (result.paths, result.kept, result.lost):
        paths[:] = sorted(set(paths))
    return result


def _plan(
    workspace: Workspace,
    edits: Edits,
    oriented: Edits,
    steps: Sequence[tuple[Edits, Note | None]],
    backwards: bool,
) -> tuple[Edits, list[History], list[str]]:
    """The files to copy, what to do through git, and the git folders to leave alone."""
    groups = _by_repository(workspace, oriented)
    if groups and any(noted is None for _, noted in steps):  # The first release kept no notes.
        steps = [(edits, note(workspace, edits))]
    grouped = {path for own in groups.values() for path in own}
    plain = {path: edit for path, edit in oriented.items() if path not in grouped}
    histories, kept = [], []
    for folder, own in groups.items():
        noted = [(step, notes[folder]) for step, notes in steps if notes and folder in notes]
        wholes = _wholes(folder, [notes for _, notes in noted])
        leaving = []
        for whole in wholes:
            part = {path: own.pop(path) for path in list(own) if f"{path}/".startswith(f"{whole}/")}
            if not _is_removed(whole, part):
                part = _sparing_objects(whole, part)
            if _used_since(workspace, whole, part):
                kept.append(whole)
            else:
                plain |= part
                leaving.append(whole)
        if folder not in wholes:
            own = _sparing_objects(folder, own)
            histories.append(History(workspace, folder, own, noted, backwards, leaving))
            plain |= histories[-1].files
    for pointer in [path for path in plain if path.endswith("/.git")]:
        found = git.locate((workspace.root / pointer).parent)
        if found and os.path.relpath(found[1], workspace.root) in kept:
            del plain[pointer]
    return plain, histories, kept


def _wholes(folder: str, notes: list[Note | None]) -> set[str]:
    """The git folders that came, went or broke. Git cannot undo that: their files are copied."""
    if not notes or not shutil.which("git"):
        return {folder}
    found: set[str] = set()
    for noted in notes:
        if noted is None:
            return {folder}
        found.update(name for name, ends in noted["checkouts"].items() if None in ends)
    return found


def _is_removed(folder: str, edits: Edits) -> bool:
    return f"{folder}/HEAD" in edits and edits[f"{folder}/HEAD"][1] is None


def _used_since(workspace: Workspace, folder: str, edits: Edits) -> bool:
    """Whether someone worked in such a folder. Half of it put back would be a broken one."""
    if _without_scratch(apply(workspace, edits, dry_run=True).kept):
        return True
    if not _is_removed(folder, edits):
        return False
    for part in ("objects", "refs", "logs", "worktrees"):
        for file in (workspace.root / folder / part).rglob("*"):
            path = f"{folder}/{file.relative_to(workspace.root / folder)}"
            if file.is_file() and (path not in edits or edits[path][1]):
                return True
    return False


def _sparing_objects(folder: str, edits: Edits) -> Edits:
    """An object is never taken from a repository that stays: a later commit may use it."""
    objects = (f"{folder}/objects/", f"{folder}/lfs/", f"{folder}/sharedindex.")
    return {
        path: (now, goal)
        for path, (now, goal) in edits.items()
        if goal or not path.startswith(objects) or path.endswith("/info/alternates")
    }


def _without_scratch(kept: Iterable[str]) -> list[str]:
    return [path for path in kept if not (git.repository_of(path) and path.endswith(_SCRATCH))]


def _by_repository(workspace: Workspace, edits: Edits) -> dict[str, Edits]:
    """The edits inside each git folder. A submodule has its own; a linked worktree does not."""

    def present(path: str) -> bool:
        return path in edits or os.path.lexists(workspace.root / path)

    @cache
    def repository(folder: str) -> str:
        if not git.repository_of(folder):
            return ""
        if present(f"{folder}/HEAD") and present(f"{folder}/objects"):
            return folder
        return repository(folder.rpartition("/")[0])

    groups: dict[str, Edits] = {}
    for path, edit in edits.items():
        is_file = all(state is None or state.kind == FILE for state in edit)
        if folder := repository(path.rpartition("/")[0] if is_file else path):
            groups.setdefault(folder, {})[path] = edit
    return groups
