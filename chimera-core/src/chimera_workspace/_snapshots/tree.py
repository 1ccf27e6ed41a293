"""Reading a workspace into a tree of states, saving the contents that the store lacks."""

from __future__ import annotations

import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from chimera import posix
from chimera_workspace._snapshots.store import Store

MAX_ENTRIES = 500_000

FILE, LINK, FOLDER = "file", "link", "folder"
UNSAVED = "unsaved"  # a file past the limits or unreadable: watched, but not restorable
SPECIAL = "special"  # a pipe, socket or device
UNREAD = "unread"  # the data of a folder that was not entered


class State(NamedTuple):
    """What is at a path. `data` is a file's digest, a link's target or an unsaved file's stamp."""

    kind: str
    mode: int
    data: str = ""


# For each path, the state to leave and the state to reach. None is absence.
Edits = dict[str, tuple[State | None, State | None]]
Times = dict[str, tuple[int | None, int | None]]


@dataclass
class Tree:
    states: dict[str, State] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)  # vouch that a file need not be read
    times: dict[str, int] = field(default_factory=dict)  # when each file was modified

    @classmethod
    def load(cls, data: dict[str, Any]) -> Tree:
        states = {path: State(*state) for path, state in data.get("states", {}).items()}
        return cls(states, data.get("stamps", {}), data.get("times", {}))

    def unprotected(self) -> list[str]:
        unsaved = {path for path, state in self.states.items() if state.kind == UNSAVED}
        return sorted(unsaved | self.unread())

    def unread(self) -> set[str]:
        """The folders that were not entered."""
        return {path for path, s in self.states.items() if s.kind == FOLDER and s.data == UNREAD}


@dataclass(frozen=True)
class Workspace:
    root: Path
    store: Store
    hidden: frozenset[str]
    max_file_bytes: int
    max_total_bytes: int

    def shows(self, path: str) -> bool:
        return self.hidden.isdisjoint([path, *ancestors(path)])

    def named(self, paths: Iterable[Path]) -> list[str]:
        """The workspace paths that writing to `paths` may touch: a link, and what it leads to."""
        found = set()
        for path in (self.root / path for path in paths):
            for real in (os.path.realpath(path), f"{os.path.realpath(path.parent)}/{path.name}"):
                with suppress(ValueError):
                    found.add(Path(os.path.normpath(real)).relative_to(self.root).as_posix())
        return sorted(filter(self.shows, found))


def ancestors(path: str) -> list[str]:
    """The folders above a path, outermost first. Git's files outside the workspace have none."""
    parts = [] if path.startswith("../") else path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def compare(before: Tree, after: Tree) -> Edits:
    old, new = before.states, after.states
    paths = {path for path, state in new.items() if old.get(path) != state} | (old.keys() - new)
    unread = before.unread() | after.unread()
    return {
        path: (old.get(path), new.get(path))
        for path in sorted(paths)
        if not unread or unread.isdisjoint([path, *ancestors(path)])
    }


def compare_times(before: Tree, after: Tree) -> Times:
    old, new = before.times, after.times
    return {path: (old.get(path), new.get(path)) for path, _ in old.items() ^ new.items()}


class Reader:
    """Looks at paths without following links, lending itself access that their owner lacks."""

    def __init__(self, workspace: Workspace, *, writing: bool = False) -> None:
        self.workspace = workspace
        self.root = f"{workspace.root}/"
        self.modes: dict[str, int] = {}  # set when the reader closes
        self._needs = 0o700 if writing else 0o500

    def lstat(self, path: str) -> os.stat_result | None:
        """A path's status, or None if it is absent or lies behind a link."""
        try:
            for folder in ancestors(path):
                status = os.lstat(self.root + folder)
                if not stat.S_ISDIR(status.st_mode):
                    return None
                self.unlock(folder, status, self._needs)
            return os.lstat(self.root + path)
        except (OSError, ValueError):
            return None

    def unlock(self, path: str, status: os.stat_result, needs: int) -> None:
        if status.st_mode & needs != needs and 0 != status.st_uid == posix.user_id():
            with suppress(OSError):
                os.chmod(self.root + path, status.st_mode | needs)
                self.modes.setdefault(path, stat.S_IMODE(status.st_mode))

    def state(self, path: str, status: os.stat_result, *, save: bool = True) -> State | None:
        mode = self.modes.get(path, stat.S_IMODE(status.st_mode))
        if stat.S_ISDIR(status.st_mode):
            return State(FOLDER, mode)
        try:
            if stat.S_ISLNK(status.st_mode):
                return State(LINK, 0, os.readlink(self.root + path))
            if not stat.S_ISREG(status.st_mode):
                return State(SPECIAL, mode)
            if save:
                self.unlock(path, status, 0o400)
                return State(FILE, mode, self.workspace.store.put(self.root + path))
        except FileNotFoundError:
            if not os.path.lexists(self.root + path):
                return None
            raise
        except PermissionError:
            pass
        return State(UNSAVED, mode, identity(status))

    def walk(self, top: str, found: dict[str, os.stat_result]) -> Iterator[str]:
        """Add everything beneath `top` to `found`, and yield the folders left unread."""
        queue, hidden = deque([top]), self.workspace.hidden
        while queue:
            folder = queue.popleft()
            if len(found) > MAX_ENTRIES:
                yield folder
                continue
            if folder in found:
                self.unlock(folder, found[folder], 0o500)
            prefix = "" if folder == "." else f"{folder}/"
            try:
                entries = list(os.scandir(self.root + folder))
            except OSError:
                yield folder
                continue
            for entry in entries:
                if (path := prefix + entry.name) in hidden:
                    continue
                try:
                    found[path] = status = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                if stat.S_ISDIR(status.st_mode):
                    queue.append(path)


@contextmanager
def reading(workspace: Workspace, *, writing: bool = False) -> Iterator[Reader]:
    reader = Reader(workspace, writing=writing)
    try:
        yield reader
    finally:
        for path in sorted(reader.modes, reverse=True):
            with suppress(OSError):
                os.chmod(reader.root + path, reader.modes[path])


def scan(workspace: Workspace, tops: Iterable[str], known: Tree, *, after: bool = False) -> Tree:
    """Read `tops` ("." is everything), with the folders above and all beneath them.

    Files whose stamp `known` holds are not read. The size limits apply before a step; `after`
    one, every change is saved, so that whatever a revert discards can be got back.
    """
    now, tree = time.time_ns(), Tree()
    with reading(workspace) as reader:
        found, unread = _find(reader, tops)
        skipped = _still_unsaved(found, known) if after else _over_limits(found, workspace)
        for path, status in found.items():
            stamp = f"{identity(status)}:{status.st_ctime_ns}:{status.st_mode}"
            state = known.states[path] if known.stamps.get(path) == stamp else None
            if state is None or path in skipped:
                state = reader.state(path, status, save=path not in skipped)
            if state is None:
                continue
            tree.states[path] = state._replace(data=UNREAD) if path in unread else state
            if state.kind == FILE:
                tree.times[path] = status.st_mtime_ns
                if _settled(status, now):
                    tree.stamps[path] = stamp
    return tree


def unprotected(workspace: Workspace) -> list[str]:
    """The files past the size limits, and the folders that cannot be read."""
    with reading(workspace) as reader:
        found, unread = _find(reader, ["."])
    return sorted(unread | _over_limits(found, workspace))


def _find(reader: Reader, tops: Iterable[str]) -> tuple[dict[str, os.stat_result], set[str]]:
    found: dict[str, os.stat_result] = {}
    unread: set[str] = set()
    for top in tops:
        for path in [] if top == "." else [*ancestors(top), top]:
            if status := reader.lstat(path):
                found[path] = status
        if top == "." or (top in found and stat.S_ISDIR(found[top].st_mode)):
            unread.update(reader.walk(top, found))
    return found, unread


def identity(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def _settled(status: os.stat_result, now: int) -> bool:
    """Whether another write would be sure to change the stamp, given how coarsely clocks tick."""
    tick = 50_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return status.st_ctime_ns < now - tick


def _over_limits(found: dict[str, os.stat_result], workspace: Workspace) -> set[str]:
    """The largest files, until the rest fit."""
    sizes = sorted((s.st_size, path) for path, s in found.items() if stat.S_ISREG(s.st_mode))
    total, skipped = sum(size for size, _ in sizes), set()
    while sizes and (total > workspace.max_total_bytes or sizes[-1][0] > workspace.max_file_bytes):
        size, path = sizes.pop()
        total -= size
        skipped.add(path)
    return skipped


def _still_unsaved(found: dict[str, os.stat_result], before: Tree) -> set[str]:
    """Files that were unsaved, under their old name or a new one."""
    unsaved = {path: state.data for path, state in before.states.items() if state.kind == UNSAVED}
    if not unsaved:
        return set()
    identities = set(unsaved.values())
    return {path for path, s in found.items() if path in unsaved or identity(s) in identities}
