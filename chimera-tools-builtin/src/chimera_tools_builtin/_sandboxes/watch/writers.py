"""What the kernel tells about who is still writing."""

from __future__ import annotations

import os
import struct
from collections import Counter
from contextlib import suppress
from pathlib import Path

from chimera_tools_builtin._sandboxes.launcher import kernel
from chimera_tools_builtin._sandboxes.watch.calls import Call

_CLOSED_AFTER_WRITING, _NO_FOLLOW = 0x8, 0x2000000
_USER_TIME_FIELD = 11


class Released:
    """A call that was let go on. The kernel does not say when it has returned."""

    def __init__(self, call: Call, paths: list[str]) -> None:
        self.paths = paths
        self._task = f"/proc/{call.thread}/task/{call.thread}"
        self._signature = f"{call.number} {call.arguments[0]:#x} {call.arguments[1]:#x} ".encode()
        self._user_ticks: int | None = None

    def has_returned(self) -> bool:
        """Say whether its thread is gone, waits in another call, or has run its own code since."""
        try:
            doing = Path(f"{self._task}/syscall").read_bytes()
            if not doing.startswith(b"running"):
                return not doing.startswith(self._signature)
            fields = Path(f"{self._task}/stat").read_bytes().rpartition(b")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return True
        except PermissionError:  # As for a process that is ending, which a later look finds gone.
            return False
        ticks = int(fields[_USER_TIME_FIELD])
        if self._user_ticks is None:
            self._user_ticks = ticks
        return ticks > self._user_ticks + 2


class Closings:
    """Counts how often anyone closes a file that they had open for writing."""

    def __init__(self) -> None:
        self._inotify: int | None = None
        self._watches: dict[str, int] = {}
        self._counts: Counter[int] = Counter()

    def follow(self, path: str) -> None:
        if path in self._watches:
            return
        with suppress(OSError):  # Past the system's limits, nothing is counted.
            if self._inotify is None:
                self._inotify = kernel.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
            events = _CLOSED_AFTER_WRITING | _NO_FOLLOW
            watch = kernel.call("inotify_add_watch", self._inotify, os.fsencode(path), events)
            self._watches[path] = watch

    def read(self) -> None:
        """Take in what has happened. The kernel merges like events that wait, so do it often."""
        if self._inotify is None or not self._watches:
            return
        with suppress(BlockingIOError):
            for watch, event in struct.iter_unpack("iI8x", os.read(self._inotify, 1 << 16)):
                if event & _CLOSED_AFTER_WRITING:
                    self._counts[watch] += 1

    def stop(self, path: str) -> int:
        """Stop following a file, and return its count."""
        if path not in self._watches:
            return 0
        self.read()
        watch = self._watches.pop(path)
        with suppress(OSError):
            kernel.call("inotify_rm_watch", self._inotify, watch)
        return self._counts.pop(watch, 0)

    def close(self) -> None:
        if self._inotify is not None:
            os.close(self._inotify)
