"""Every call that only POSIX systems have. A port to another system rewrites this module."""

from __future__ import annotations

import importlib
import os
import signal
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from chimera.errors import MissingError

_Path = str | os.PathLike[str]
Signal = Literal["SIGINT", "SIGTERM", "SIGHUP"]


def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise MissingError("This needs a POSIX system. On Windows, run Chimera in WSL.") from None


def lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
    """Lock an open file or folder until it is closed. Without `wait`, raise `BlockingIOError`."""
    fcntl = _module("fcntl")
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)


def open_unfollowed(path: _Path, flags: int) -> int:
    """Open a private file. A link is an error, and a pipe does not make it wait."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)


def status_of(path: str) -> os.stat_result | None:
    """Return an absolute path's status, or None if it is absent or lies behind a link."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    while path := path.rpartition("/")[0]:
        if os.path.islink(path):
            return None
    return status


def is_open(path: _Path, *, for_writing: bool = False) -> bool | None:
    """Say whether any program has a regular file open, or return None if that cannot be known.

    Only Linux tells, of a user's own files: it grants a lease if no one is in the way.
    """
    fcntl = _module("fcntl")
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return False
        descriptor = open_unfollowed(path, os.O_RDONLY)
    except OSError:
        return None if os.path.lexists(path) else False
    try:
        # Whoever opens the file meanwhile sends a signal. This one does nothing by default.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK if for_writing else fcntl.F_WRLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except (OSError, AttributeError):
        return None
    finally:
        os.close(descriptor)
    return False


def user_id() -> int:
    return os.geteuid()


def account_home() -> str | None:
    """Return the account's home folder, whatever `$HOME` says. A container may have no account."""
    try:
        return str(_module("pwd").getpwuid(user_id()).pw_dir)
    except KeyError:
        return None


def set_owner(path: _Path, like: os.stat_result) -> None:
    """Give a path the owner and group of another, if that is permitted."""
    with suppress(OSError):
        os.lchown(path, like.st_uid, like.st_gid)


def allow_open_files(wanted: int) -> None:
    """Raise this process's limit of open files toward `wanted`."""
    resource = _module("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def own_group(*inherited: int) -> dict[str, Any]:
    """Return the arguments of `Popen` for a child that leads a group and inherits descriptors."""
    return {"start_new_session": True, "pass_fds": inherited}


def end_group(leader: int, *, force: bool = False) -> None:
    """Ask what is left of a process group to end, or with `force` kill it."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL if force else signal.SIGTERM)


def on_signal(name: Signal, handler: Callable[[], object] | None) -> None:
    """Have the running event loop call `handler` at a signal; None removes the handler.

    It does nothing outside the main thread, or for a SIGHUP that `nohup` has switched off.
    """
    import asyncio

    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        return
    loop, number = asyncio.get_running_loop(), signal.Signals[name]
    if handler is None:
        loop.remove_signal_handler(number)
    elif name != "SIGHUP" or signal.getsignal(number) is not signal.SIG_IGN:
        loop.add_signal_handler(number, handler)


def signal_self(name: Signal, *, fatal: bool = False) -> None:
    """Send this process a signal. A `fatal` one passes its handler by."""
    if fatal:
        signal.signal(signal.Signals[name], signal.SIG_DFL)
    os.kill(os.getpid(), signal.Signals[name])


def open_terminal() -> tuple[int, int]:
    """Return our end and a program's end of a new terminal, which is wide and does not echo."""
    termios = _module("termios")
    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    termios.tcsetwinsize(theirs, (50, 200))
    return ours, theirs


def discard_typed(terminal: int) -> None:
    """Drop what was typed and not yet read."""
    termios = _module("termios")
    termios.tcflush(terminal, termios.TCIFLUSH)


def in_foreground(terminal: int) -> bool:
    """Say whether this process may read a terminal. From the background, a read would stop it."""
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:
        return False


async def readable(descriptor: int) -> None:
    """Wait until a read would not block."""
    import asyncio

    ready = asyncio.Event()
    with when_readable(descriptor, ready.set):
        await ready.wait()


@contextmanager
def when_readable(descriptor: int, read: Callable[[], object]) -> Iterator[None]:
    """During the block, have the event loop call `read` whenever a read would not block."""
    import asyncio

    loop = asyncio.get_running_loop()
    loop.add_reader(descriptor, read)
    try:
        yield
    finally:
        loop.remove_reader(descriptor)


@contextmanager
def echo(terminal: int, *, on: bool) -> Iterator[None]:
    """Show or hide what is typed, for the length of the block."""
    with _mode(terminal, _module("termios").ECHO, on=on):
        yield


@contextmanager
def key_by_key(terminal: int) -> Iterator[None]:
    """Deliver each key at once and unseen, for the length of the block. Ctrl-C still signals."""
    termios = _module("termios")
    with _mode(terminal, termios.ECHO | termios.ICANON, on=False):
        yield


@contextmanager
def _mode(terminal: int, bits: int, *, on: bool) -> Iterator[None]:
    termios = _module("termios")
    before = termios.tcgetattr(terminal)
    flags = before[3] | bits if on else before[3] & ~bits
    termios.tcsetattr(terminal, termios.TCSANOW, [*before[:3], flags, *before[4:]])
    try:
        yield
    finally:
        # The terminal may have been closed. In the background, setting it would stop this process.
        with suppress(termios.error):
            if not _in_background(terminal):
                termios.tcsetattr(terminal, termios.TCSANOW, before)


def _in_background(terminal: int) -> bool:
    try:
        return os.tcgetpgrp(terminal) != os.getpgrp()
    except OSError:  # It is not the controlling terminal, so there is no foreground.
        return False
