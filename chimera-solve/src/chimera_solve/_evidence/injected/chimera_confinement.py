"""Keeps a forked copy of a test's process from having any effect.

It runs in the project's interpreter, which may be older than Chimera's.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Any

_EFFECTS = ("os.", "shutil.", "subprocess.", "socket.", "ctypes.", "sqlite3.", "fcntl.", "mmap.")
_HARMLESS = ("os.listdir", "os.scandir", "os.walk", "os.putenv", "os.unsetenv")


class TooSlow(BaseException):
    """Raised when the timer of CPU time runs out."""


def confine(keep: int) -> None:
    """Cut this process off from everything that outlives it."""
    import resource

    nothing = os.open(os.devnull, os.O_RDWR)
    for name in os.listdir("/dev/fd"):
        if int(name) != keep:
            os.dup2(nothing, int(name))
    gc.disable()  # A finalizer could delete the parent's temporary files.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100 << 20, 100 << 20))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(5)
    signal.signal(signal.SIGVTALRM, _too_slow)
    sys.dont_write_bytecode = True
    sys.addaudithook(_forbid_effects)


def _too_slow(*_: object) -> None:
    raise TooSlow


def _forbid_effects(event: str, arguments: tuple[Any, ...]) -> None:
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if writes or (event.startswith(_EFFECTS) and event not in _HARMLESS):
        os._exit(0)
