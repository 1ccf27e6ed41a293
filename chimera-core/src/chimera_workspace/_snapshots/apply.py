"""Moving paths from one recorded state to another, unless someone changed them since."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from chimera import files, posix
from chimera.snapshots import Restored, SnapshotError
from chimera_workspace._snapshots import git
from chimera_workspace._snapshots.store import key
from chimera_workspace._snapshots.tree import (
    FILE,
    FOLDER,
    LINK,
    SPECIAL,
    UNSAVED,
    Edits,
    Reader,
    State,
    Times,
    Workspace,
    ancestors,
    reading,
)

_EMPTY = hashlib.sha256().hexdigest()


def apply(
    workspace: Workspace, edits: Edits, *, dry_run: bool = False, insist: bool = False
) -> Restored:
    """Carry out `edits`. If a content that they need is gone, raise before changing anything.

    A file stays if changing it would harm a program that is writing to it, unless `insist`.
    """
    with workspace.store.in_use(), reading(workspace, writing=True) as reader:
        result, todo = _plan(reader, edits, insist)
        for path, (_, goal) in todo.items():
            if goal and goal.kind == FILE and not workspace.store.intact(goal.data):
                raise SnapshotError(f"The snapshot of {path} is missing, so nothing was changed.")
        failed: set[str] = set()
        if not dry_run:
            _clear_drafts(reader, edits)
            failed = _carry_out(reader, todo)
    result.paths.extend(path for path in notable(todo) if path not in failed)
    for path in failed:
        now, goal = todo[path]
        if goal or not is_folder(now):  # A new folder that holds someone's file simply stays.
            result.lost.append(path)
    result.lost.sort()
    return result


def retime(workspace: Workspace, times: Times, edits: Edits, result: Restored) -> None:
    """Set modification times so that build tools reach the right conclusion.

    Text that was put back stays new, so whatever was built from it is built again. Binary files
    and files that were only touched get their old time, so a stale product never looks fresh.
    """
    placed = set(result.paths)
    with reading(workspace) as reader:
        for path, (expected, goal) in times.items():
            status = reader.lstat(path)
            if not (goal and status and stat.S_ISREG(status.st_mode)):
                continue
            file = reader.root + path
            touched = path not in edits and status.st_mtime_ns == expected
            with suppress(OSError):
                if touched or (path in placed and _is_binary(file)):
                    os.utime(file, ns=(status.st_atime_ns, goal), follow_symlinks=False)


def notable(edits: Edits) -> list[str]:
    """The paths worth showing: a folder that only came or went with its contents is not."""
    parents = {folder for path in edits for folder in ancestors(path)}
    return [
        path
        for path, (old, new) in sorted(edits.items())
        if path not in parents or (old and new) or not is_folder(old or new)
    ]


def is_folder(state: State | None) -> bool:
    return state is not None and state.kind == FOLDER


def is_unsaved(state: State | None) -> bool:
    return state is not None and state.kind == UNSAVED


def contents(states: Iterable[State | None]) -> set[str]:
    """The digests of the files among `states` that hold anything."""
    return {state.data for state in states if state and state.kind == FILE} - {_EMPTY}


def current(reader: Reader, path: str, *, save: bool = True) -> State | None:
    """What is at a path now, or None if nothing is."""
    status = reader.lstat(path)
    return status and reader.state(path, status, save=save)


def same(workspace: Workspace, path: str, one: State | None, two: State | None) -> bool:
    """Whether two states are equal, or differ only as git's index does after `git status`."""
    return one == two or git.same_index(workspace.root, workspace.store, path, one, two)


def _plan(reader: Reader, edits: Edits, insist: bool) -> tuple[Restored, Edits]:
    """Sort the edits into those that must be kept or are lost, and those to carry out."""
    result = Restored()
    todo: Edits = {}
    for path, (expected, goal) in sorted(edits.items()):
        if is_unsaved(expected) or is_unsaved(goal):
            result.lost.append(path)
        elif (now := current(reader, path)) == goal:
            continue
        elif goal and goal.kind == SPECIAL:
            result.lost.append(path)
        elif now and not insist and _would_harm_a_writer(reader.root + path, goal):
            result.kept.append(path)
        elif same(reader.workspace, path, now, expected):
            todo[path] = (now, goal)
        else:
            result.kept.append(path)
    # A file that was moved stays where it is, if it cannot go back.
    homeless = contents(edits[path][1] for path in result.kept)
    for path, (now, _) in list(todo.items()):
        if contents([now]) & homeless:
            result.kept.append(path)
            del todo[path]
    return result, todo


def _carry_out(reader: Reader, todo: Edits) -> set[str]:
    """Remove from the deepest path up, then place from the top down. Return what failed."""
    failed = set()
    for path, (now, goal) in reversed(todo.items()):
        if now and (goal is None or is_folder(now) != is_folder(goal)):
            try:
                if is_folder(now):
                    os.rmdir(reader.root + path)
                else:
                    os.unlink(reader.root + path)
                reader.modes.pop(path, None)
            except OSError:
                failed.add(path)
    for path, (_, goal) in todo.items():
        if goal and path not in failed:
            try:
                with files.naming(Path(reader.root + path)):
                    _place(reader, path, goal)
            except OSError as error:
                if files.is_full(error):  # Nothing is lost: with room, the same call finishes.
                    raise
                failed.add(path)
    return failed


def _place(reader: Reader, path: str, goal: State) -> None:
    """Make a path be `goal`, with the folders above it. It never writes through a link."""
    target, folders = reader.root + path, ancestors(path)
    if goal.kind == FOLDER:
        folders.append(path)
    for folder in folders:
        if os.path.islink(reader.root + folder):
            raise NotADirectoryError(folder)
        if not os.path.isdir(reader.root + folder):
            os.mkdir(reader.root + folder)
            _keep_owner(reader.root + folder, reader.root + folder)
    if goal.kind == FOLDER:
        reader.modes[path] = goal.mode
        return
    reader.modes.pop(path, None)
    if goal.kind == FILE and _is_in_use(target):
        with open(posix.open_unfollowed(target, os.O_WRONLY), "wb") as file:
            reader.workspace.store.copy(goal.data, file)
            file.truncate()
        os.chmod(target, goal.mode)
        return
    draft = _draft(reader, path)
    try:
        if goal.kind == LINK:
            os.symlink(goal.data, draft)
        else:
            with open(draft, "wb") as file:
                reader.workspace.store.copy(goal.data, file)
        _keep_owner(draft, target)
        if goal.kind == FILE:
            os.chmod(draft, goal.mode)
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _would_harm_a_writer(file: str, goal: State | None) -> bool:
    """Only text that is rewritten in place is safe under a program that has it open for writing.

    A database that looks unchanged may have newer rows in a log beside it, which rest on it.
    """
    if not posix.is_open(file, for_writing=True):
        return False
    return not (goal and goal.kind == FILE and _is_in_use(file)) or _is_binary(file)


def _is_binary(file: str) -> bool:
    with open(posix.open_unfollowed(file, os.O_RDONLY), "rb") as content:
        return b"\0" in content.read(8192)


def _is_in_use(file: str) -> bool:
    """Whether a program has a file open, and would not follow it if it were replaced.

    A program that runs from the file, and the file's other hard links, need it to be replaced.
    """
    if not posix.is_open(file) or not os.access(file, os.W_OK):
        return False
    status = os.lstat(file)
    return status.st_nlink == 1 and not status.st_mode & stat.S_IXUSR


def _draft(reader: Reader, path: str) -> str:
    """Named after its target, so that whatever moves that path next finds what a kill left."""
    return f"{os.path.dirname(reader.root + path)}/.chimera-{key(Path(path))}"


def _clear_drafts(reader: Reader, edits: Edits) -> None:
    for path in edits:
        if reader.lstat(draft := _draft(reader, path).removeprefix(reader.root)):
            with suppress(OSError):
                os.unlink(reader.root + draft)


def _keep_owner(new: str, old: str) -> None:
    """Root, as in a container with a mounted project, must not take files from their owner."""
    if posix.user_id() == 0:
        with suppress(OSError):
            like = os.lstat(old if new != old and os.path.lexists(old) else os.path.dirname(old))
            posix.set_owner(new, like)
