"""The record of one command's writes, told by the sandbox that watches it.

Each state is logged before the write that replaces it, so the log outlives a crash.
"""

from __future__ import annotations

import errno
import os
import stat
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chimera import files, posix
from chimera_workspace._snapshots import git
from chimera_workspace._snapshots.apply import is_folder, is_unsaved
from chimera_workspace._snapshots.tree import Edits, State, Times, Workspace, identity, reading


@dataclass
class Written:
    """What a step changed. An uncertain edit may be someone else's, in whole or in part."""

    certain: Edits = field(default_factory=dict)
    uncertain: Edits = field(default_factory=dict)
    times: Times = field(default_factory=dict)


@dataclass
class _Entry:
    old: State | None
    old_time: int | None
    old_stamp: str
    stamp: str | None = None
    """How the command left the path, or None while it is still at work there."""
    doubted: bool = False


class Log:
    """A `chimera.shell.Witness` for one workspace."""

    def __init__(
        self,
        workspace: Workspace,
        file: Path,
        saving: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._saving = saving
        self._workspace = workspace
        self._file = file
        self._root = f"{workspace.root}/".replace("//", "/")
        self._git_folders = tuple(f"{folder}/" for folder in git.outside_folders(workspace.root))
        self._entries: dict[str, _Entry] = {}
        self._overwritten: Edits = {}
        self._room = workspace.max_total_bytes
        self._lock = threading.RLock()
        self._recent: dict[str, str] = {}  # By path, its stamp before the command came to it.
        self._protected: tuple[str, ...] = ()
        self._forbids: Callable[[str], bool] = lambda path: False

    def refuse(self, forbids: Callable[[str], bool], places: Iterable[Path]) -> None:
        """Fail each write at or beneath `places` that `forbids`."""
        self._forbids, self._protected = forbids, tuple(f"{place}/" for place in places)

    def covers(self, path: str) -> bool:
        if self._refuses(path):
            return True
        if path.startswith(self._root):
            return self._workspace.shows(self._name(path))
        return path.startswith(self._git_folders)

    def before(self, path: str) -> None:
        if self._refuses(path):
            raise PermissionError(errno.EACCES, "commands may not change this")
        name = self._name(path)
        with self._lock, self._saving():
            entry, stamp = self._entries.get(name), _stamp(path)
            self._recent.setdefault(name, stamp)
            if entry and entry.stamp in (None, stamp):
                self._note({"path": name, "stamp": None})
                return
            with reading(self._workspace) as reader:
                status = reader.lstat(name)
                state = status and reader.state(name, status, save=self._fits(status))
            first = [_modified(status), _stamp(path)]
            self._note({"path": name, "first": first, "edits": {name: [state, None]}})

    def after(self, path: str) -> None:
        self._note({"path": self._name(path), "stamp": _stamp(path)})

    def doubt(self, path: str) -> None:
        self._note({"path": self._name(path), "doubted": True})

    def doubts(self, path: str) -> bool:
        return self._entries[self._name(path)].doubted

    def replay(self) -> None:
        """Learn what a process that died had logged."""
        for record in files.read_records(self._file):
            self._learn(record)

    def touched(self) -> list[str]:
        """Name the paths that the command changed since the last call, or is still changing."""
        with self._lock:
            recent = self._recent
            busy = (n for n in recent if n in self._entries and self._entries[n].stamp is None)
            self._recent = {name: recent[name] for name in busy}
        return [name for name, stamp in recent.items() if _stamp(self._root + name) != stamp]

    def hand_over(self, keep: Callable[[Written], None], *, finished_only: bool = False) -> None:
        """Give `keep` the edits so far, and forget them. A path that is in use can stay behind."""
        with self._lock:
            names = list(self._entries)
            if finished_only:
                names = [name for name in names if self._entries[name].stamp is not None]
            if names:
                with self._saving():
                    keep(self._written(names))
                self._note({"handed_over": names})
                self._room = self._workspace.max_total_bytes

    def unfinished(self) -> Edits:
        """The edits so far of the paths that the command is still at work on."""
        with self._lock, self._saving():
            names = [name for name, entry in self._entries.items() if entry.stamp is None]
            return self._written(names).uncertain

    def _refuses(self, path: str) -> bool:
        return f"{path}/".startswith(self._protected) and self._forbids(path)

    def _written(self, names: list[str]) -> Written:
        """Save each path as it is now, and sort its edit by whether the command left it so.

        A file that the command took past the size limit waits for `Net.save_outgrown`.
        """
        overwritten = self._overwritten
        result = Written(uncertain={n: overwritten[n] for n in names if n in overwritten})
        unsaved = {e.old.data for e in self._entries.values() if e.old and is_unsaved(e.old)}
        with reading(self._workspace) as reader:
            for name in sorted(names):
                entry, status = self._entries[name], reader.lstat(name)
                certain = entry.stamp == _stamp(self._root + name) and not entry.doubted
                new = None
                if status:
                    was_unsaved = is_unsaved(entry.old) or identity(status) in unsaved
                    can_wait = certain and status.st_size > self._workspace.max_file_bytes
                    new = reader.state(name, status, save=not (was_unsaved or can_wait))
                if certain:
                    result.certain[name] = (entry.old, new)
                    if entry.old_time != _modified(status):
                        result.times[name] = (entry.old_time, _modified(status))
                elif entry.stamp != entry.old_stamp:  # Otherwise the command changed nothing.
                    earliest = result.uncertain.get(name, (entry.old,))[0]
                    result.uncertain[name] = (earliest, new)
        for edits in (result.certain, result.uncertain):
            for name in [name for name, (old, new) in edits.items() if old == new]:
                del edits[name]
        _doubt_only_copies(result)
        return result

    def _name(self, path: str) -> str:
        if path.startswith(self._root):
            return path.removeprefix(self._root)
        return os.path.relpath(path, self._root)

    def _fits(self, status: os.stat_result) -> bool:
        if status.st_size > min(self._workspace.max_file_bytes, self._room):
            return False
        if stat.S_ISREG(status.st_mode):
            self._room -= status.st_size
        return True

    def _note(self, record: dict[str, Any]) -> None:
        with self._lock:
            files.append_record(self._file, record)
            self._learn(record)

    def _learn(self, record: dict[str, Any]) -> None:
        if "handed_over" in record:
            for name in record["handed_over"]:
                self._entries.pop(name, None)
                self._overwritten.pop(name, None)
            return
        name = record["path"]
        entry = self._entries.get(name)
        if "first" in record:
            saved = record["edits"][name][0]
            old = State(*saved) if saved else None
            if entry and entry.stamp != entry.old_stamp:  # Someone wrote on the command's work.
                self._overwritten[name] = (self._overwritten.get(name, (entry.old,))[0], old)
            self._entries[name] = _Entry(old, *record["first"])
        elif entry and "stamp" in record:
            entry.stamp = record["stamp"]
        elif entry:
            entry.doubted = True


def _doubt_only_copies(written: Written) -> None:
    """If a file that was too large to save is gone, as after `gzip`, a new file may hold it."""
    edits = written.certain
    still_there = {new for _, new in edits.values()}
    if any(is_unsaved(old) and not new and old not in still_there for old, new in edits.values()):
        for name, (old, new) in list(edits.items()):
            if new and not old and not is_folder(new) and not git.repository_of(name):
                written.uncertain[name] = edits.pop(name)


def _stamp(path: str) -> str:
    """Return what any write to a path changes. A folder's entries are paths of their own."""
    status = posix.status_of(path)
    if status is None:
        return ""
    if stat.S_ISDIR(status.st_mode):
        return str(status.st_mode)
    return f"{identity(status)}:{status.st_mode}"


def _modified(status: os.stat_result | None) -> int | None:
    return status.st_mtime_ns if status and stat.S_ISREG(status.st_mode) else None
