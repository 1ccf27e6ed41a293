"""What Python code in this process writes, as the interpreter's audit events tell."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# For each event, the positions of the paths that it changes.
_EVENTS = {
    **dict.fromkeys(("open", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.truncate"), (0,)),
    **dict.fromkeys(("os.symlink", "os.link"), (1,)),
    "os.rename": (0, 1),
    "shutil.rmtree": (0,),
}
_WHOLE_FOLDERS = ("os.rename", "shutil.rmtree")


class Claims:
    """The paths that a block wrote, and the folders that it moved or removed whole."""

    def __init__(self, announce: Callable[[str, str], None] | None = None) -> None:
        self.announce = announce
        """Hears beforehand of a path to be made or removed, and of what will move there."""
        self.paths: set[str] = set()
        self.folders: set[str] = set()

    def include(self, path: str) -> bool:
        return path in self.paths or path.startswith(tuple(self.folders))


_current: ContextVar[Claims | None] = ContextVar("claims", default=None)


@contextmanager
def collecting(claims: Claims) -> Iterator[None]:
    """Collect the paths that the block itself writes. Other threads and programs are not heard."""
    _listen()
    outer = _current.get()
    _current.set(claims)
    try:
        yield
    finally:
        claims.announce = None  # A task that the block started may outlive it.
        _current.set(outer)  # Not `reset`: the block may end on another thread.


@functools.cache
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or (claims := _current.get()) is None:
        return
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    for position in _EVENTS[event]:
        if isinstance(arguments[position], int):
            continue
        folder, name = os.path.split(os.path.abspath(os.fsdecode(arguments[position])))
        path = os.path.join(os.path.realpath(folder), name)
        claims.paths.add(os.path.realpath(path) if event == "open" else path)
        if event in _WHOLE_FOLDERS:
            claims.folders.add(f"{path}/")
        if claims.announce and event in ("os.rename", "os.mkdir", "os.remove"):
            claims.announce(path, os.fsdecode(arguments[0]))
