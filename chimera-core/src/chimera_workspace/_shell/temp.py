"""The folder that commands get as `$TMPDIR`: one for each workspace, while Chimera runs.

Beside each lies a file that its process keeps locked. One that nobody has locked marks a folder
that a killed process left, and the next process to make a folder removes it.
"""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from chimera import posix

_PREFIX, _MARK = "chimera-tmp-", ".lock"

_temps: dict[Path, _Temp] = {}
_temps_lock = threading.Lock()


class _Temp:
    def __init__(self) -> None:
        self._descriptor, name = tempfile.mkstemp(_MARK, _PREFIX)
        posix.lock(self._descriptor)
        self.folder = Path(name.removesuffix(_MARK)).resolve()
        self.folder.mkdir(0o700)

    def remove(self) -> None:
        _remove(self.folder)
        os.close(self._descriptor)


def temp_for(workspace: Path) -> Path:
    """Return a workspace's folder. Those of workspaces that are gone, such as copies, go too."""
    with _temps_lock:
        _remove_abandoned()
        for known, temp in list(_temps.items()):
            if not (known.exists() and temp.folder.is_dir()):
                _temps.pop(known).remove()
        if workspace not in _temps:
            _temps[workspace] = _Temp()
        return _temps[workspace].folder


@atexit.register
def _remove_own() -> None:
    while _temps:
        _temps.popitem()[1].remove()


@functools.cache
def _remove_abandoned() -> None:
    for mark in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*{_MARK}"):
        in_use_or_anothers = suppress(OSError)
        with in_use_or_anothers, open(posix.open_unfollowed(mark, os.O_RDONLY), "rb") as file:
            posix.lock(file.fileno(), wait=False)
            if os.fstat(file.fileno()).st_uid == posix.user_id():
                _remove(mark.with_suffix(""))


def _remove(folder: Path) -> None:
    """Remove a folder and then its mark, so that a kill in between leaves nothing unmarked."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        os.unlink(f"{folder}{_MARK}")
