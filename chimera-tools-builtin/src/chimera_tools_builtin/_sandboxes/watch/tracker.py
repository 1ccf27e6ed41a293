"""Telling a witness which files a command changes, from when until when.

A file is the command's from the call that names it until that call has returned and nobody has
the file open for writing. What happens to it before and after is someone else's work. If there
are signs of a second writer in between, the witness is told to doubt the change.
"""

from __future__ import annotations

import errno
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from chimera import posix
from chimera.shell import Confinement, Witness
from chimera_tools_builtin._sandboxes.watch import listener
from chimera_tools_builtin._sandboxes.watch.calls import Call
from chimera_tools_builtin._sandboxes.watch.writers import Closings, Released

_TEND_SECONDS = 0.01
_LINGER_SECONDS = 0.3
_RECENT = 4


@contextmanager
def watching(rules: Confinement, witness: Witness, *, sockets: bool = False) -> Iterator[Executor]:
    """Yield an executor. What the processes that it starts write is told to `witness`."""
    tracker = Tracker(rules, witness)
    try:
        with listener.listening(tracker.see, tracker.tend, sockets=sockets) as starter:
            yield starter
    finally:
        tracker.finish()


@dataclass
class _Busy:
    """A path that the command is not done with."""

    calls: int = 0
    """How many calls on it may not have returned."""
    opens: int = 0
    inode: int | None = None
    """What it was when the last call returned."""
    shared: bool = False
    """Whether another program had it open for writing first."""


class Tracker:
    def __init__(self, rules: Confinement, witness: Witness) -> None:
        self._rules = rules
        self._witness = witness
        self._released: dict[int, Released] = {}  # by thread
        self._busy: dict[str, _Busy] = {}
        self._closings = Closings()
        self._links: dict[int, set[str]] = {}  # by inode, the hard links that the command made
        self._next_tending = 0.0

    def see(self, call: Call) -> None:
        """Save what a call is about to change. An `OSError` refuses the call."""
        if call.thread in self._released:
            self._returned(call.thread)
        named = call.paths()
        # First, so that a file is out of the command's hands before anything can react to it.
        self._settle(_RECENT)
        paths = [path for path in self._affected(call, named) if self._witness.covers(path)]
        if not paths:
            return
        for path in paths:
            self._begin(path, opens=call.kind == "open")
        self._released[call.thread] = Released(call, paths)
        if call.kind == "move":
            self._follow_move(named[0], named[1], paths)
        elif call.kind in ("open", "alter") and named[0] in paths:
            self._protect_links(call, named[0])

    def tend(self) -> float | None:
        """Let go of what the command is done with. Return the seconds until the next look."""
        if not self._busy:
            return None
        started = time.monotonic()
        if started >= self._next_tending:
            self._settle(None)
            self._closings.read()
            for path, busy in self._busy.items():
                if busy.opens and not busy.calls:
                    self._closings.follow(path)
            # With many files open, looking must not crowd out answering.
            self._next_tending = started + max(_TEND_SECONDS, 10 * (time.monotonic() - started))
        return _TEND_SECONDS

    def finish(self) -> None:
        """The command has ended, so whoever still has one of its files open is someone else."""
        try:
            for thread in list(self._released):
                self._returned(thread)
            deadline = time.monotonic() + _LINGER_SECONDS  # Killed processes take a moment.
            for path, busy in list(self._busy.items()):
                while not busy.shared and posix.is_open(path, for_writing=True):
                    if time.monotonic() > deadline:
                        self._witness.doubt(path)
                        break
                    time.sleep(_TEND_SECONDS)
                self._end(path)
        finally:
            self._closings.close()

    def _affected(self, call: Call, named: list[str]) -> list[str]:
        if call.kind == "move":
            return _moving(*named)
        if call.kind == "link":
            self._note_link(*named)
            return named[1:]
        if named and self._links and call.kind in ("open", "alter"):
            return list({named[0], *self._links.get(_inode(named[0]) or 0, ())})
        return named

    def _begin(self, path: str, *, opens: bool) -> None:
        busy = self._busy.get(path)
        if busy and not busy.calls and _is_done(path, busy):
            self._end(path)
        if path not in self._busy:
            self._witness.before(path)
            self._busy[path] = _Busy(shared=bool(posix.is_open(path, for_writing=True)))
        self._busy[path].calls += 1
        if opens:
            if self._busy[path].opens:  # This one may be closed again before the next look.
                self._closings.follow(path)
                self._closings.read()
            self._busy[path].opens += 1

    def _protect_links(self, call: Call, path: str) -> None:
        """Keep a change from reaching a file's other names, unless the command made them."""
        status = posix.status_of(path)
        if not status or not stat.S_ISREG(status.st_mode) or status.st_nlink == 1:
            return
        if status.st_ino in self._links or self._rules.access(Path(path)) != "write":
            return
        if call.by_handle:  # The descriptor would still lead to the shared file.
            raise PermissionError(errno.EPERM, "the file has other hard links")
        _unshare(path, status)

    def _note_link(self, source: str, target: str) -> None:
        if self._witness.covers(source) and not self._witness.covers(target):
            raise OSError(errno.EXDEV, "a write under the new name would not be seen")
        status = posix.status_of(source)
        if status and (status.st_nlink == 1 or status.st_ino in self._links):
            self._links.setdefault(status.st_ino, set()).update((source, target))

    def _follow_move(self, source: str, target: str, paths: list[str]) -> None:
        """A file takes its writers, its links and any doubt about it to its new name."""
        for old in paths:
            new = target + old.removeprefix(source)
            if new not in self._busy or not (old == source or old.startswith(f"{source}/")):
                continue
            self._busy[new].opens += self._busy[old].opens
            self._links.get(_inode(old) or 0, set()).add(new)
            if self._busy[old].shared or self._witness.doubts(old):
                self._witness.doubt(new)

    def _settle(self, most: int | None) -> None:
        """Look at the `most` recent calls and paths, or at all."""
        for thread in list(islice(reversed(self._released), most)):
            if self._released[thread].has_returned():
                self._returned(thread)
        for path, busy in list(islice(reversed(self._busy.items()), most)):
            if not busy.calls and _is_done(path, busy):
                self._end(path)

    def _returned(self, thread: int) -> None:
        for path in self._released.pop(thread).paths:
            self._busy[path].calls -= 1
            self._busy[path].inode = _inode(path)

    def _end(self, path: str) -> None:
        busy = self._busy.pop(path)
        replaced = busy.inode != _inode(path)
        written_too = self._closings.stop(path) > busy.opens or (busy.shared and busy.opens)
        if replaced or written_too:
            self._witness.doubt(path)
        self._witness.after(path)


def _is_done(path: str, busy: _Busy) -> bool:
    """Where the file system cannot say who has a file open, it is done when the command is."""
    if busy.inode != _inode(path) or (busy.shared and not busy.opens):
        return True
    return posix.is_open(path, for_writing=True) is False


def _moving(source: str, target: str) -> list[str]:
    """Return both ends of a rename and, since it may be an exchange, all beneath either."""
    beneath = {"": None}
    for top in (source, target):
        if not os.path.islink(top):
            for folder, folders, names in os.walk(top):
                inside = folder.removeprefix(top)
                beneath |= dict.fromkeys(f"{inside}/{name}" for name in (*folders, *names))
    return list(dict.fromkeys(top + rest for rest in beneath for top in (source, target)))


def _unshare(path: str, status: os.stat_result) -> None:
    """Put a copy in place of a hard link, so that the file's other names stay as they are."""
    handle, draft = tempfile.mkstemp(prefix=".chimera-", dir=os.path.dirname(path))
    try:
        original = posix.open_unfollowed(path, os.O_RDONLY)
        with open(handle, "wb", closefd=False) as copy, open(original, "rb") as source:
            shutil.copyfileobj(source, copy)
        with suppress(PermissionError):
            os.fchown(handle, status.st_uid, status.st_gid)
        os.fchmod(handle, stat.S_IMODE(status.st_mode))
        os.utime(handle, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
    finally:
        os.close(handle)


def _inode(path: str) -> int | None:
    status = posix.status_of(path)
    return status.st_ino if status else None
