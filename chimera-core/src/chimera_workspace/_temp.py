"""Temporary folders that not even a killed process leaves behind for good.

Beside each lies a mark, a file that its process keeps locked. One that nobody has locked marks a
folder whose process has ended, and the same user's next process to make a folder removes it.
"""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chimera import posix

_MARK = ".chimera-lock"

_temps: dict[Path, _Temp] = {}
_temps_lock = threading.Lock()


class _Temp:
    def __init__(self, purpose: str) -> None:
        _remove_abandoned()
        self._descriptor, mark = _locked_mark(purpose)
        self.folder = Path(mark.removesuffix(_MARK)).resolve()
        self.folder.mkdir(0o700)

    def remove(self) -> None:
        _remove(self.folder)
        os.close(self._descriptor)


@contextmanager
def scratch(purpose: str) -> Iterator[Path]:
    """Give a new folder for the length of the block."""
    temp = _Temp(purpose)
    try:
        yield temp.folder
    finally:
        temp.remove()


def temp_for(workspace: Path) -> Path:
    """Return the `$TMPDIR` of a workspace's commands. Those of workspaces that are gone go too."""
    with _temps_lock:
        for known, temp in list(_temps.items()):
            if not (known.exists() and temp.folder.is_dir()):
                _temps.pop(known).remove()
        if workspace not in _temps:
            _temps[workspace] = _Temp("tmp")
        return _temps[workspace].folder


@atexit.register
def _remove_own() -> None:
    while _temps:
        _temps.popitem()[1].remove()


def _locked_mark(purpose: str) -> tuple[int, str]:
    while True:
        descriptor, mark = tempfile.mkstemp(_MARK, f"chimera-{purpose}-")
        posix.lock(descriptor)
        if os.fstat(descriptor).st_nlink:  # Else another process saw it unlocked, and removed it.
            return descriptor, mark
        os.close(descriptor)


def _remove_abandoned() -> None:
    for mark in Path(tempfile.gettempdir()).glob(f"chimera-*{_MARK}"):
        in_use_or_anothers = suppress(OSError)
        with in_use_or_anothers, open(posix.open_unfollowed(mark, os.O_RDONLY), "rb") as file:
            if os.fstat(file.fileno()).st_uid == posix.user_id():
                posix.lock(file.fileno(), wait=False)
                _remove(mark.with_suffix(""))


def _remove(folder: Path) -> None:
    """Remove a folder and then its mark, so that whatever stays is still marked."""
    with suppress(OSError):
        if folder.lstat().st_uid == posix.user_id():
            shutil.rmtree(folder, ignore_errors=True)
            _remove_read_only(folder)
    if not os.path.lexists(folder):
        with suppress(OSError):
            os.unlink(f"{folder}{_MARK}")


def _remove_read_only(folder: Path) -> None:
    """Remove what a command made read-only, as Go does with its modules. No link is followed."""
    pending = [folder]
    while pending:
        path = pending.pop()
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o700)
            pending += path.iterdir()
    shutil.rmtree(folder, ignore_errors=True)
