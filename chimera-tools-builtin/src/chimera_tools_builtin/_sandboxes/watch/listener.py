"""Stopping a command's writes, and letting each go on once it has been seen.

A seccomp filter belongs to a thread, and passes to the processes that the thread starts. So one
thread takes the filter and starts the command, and another answers. If Chimera dies, the stopped
calls fail: nothing is written unseen.
"""

from __future__ import annotations

import errno
import fcntl
import functools
import logging
import os
import select
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from chimera_tools_builtin._sandboxes.launcher import bpf, kernel, loopback
from chimera_tools_builtin._sandboxes.watch import calls
from chimera_tools_builtin._sandboxes.watch.calls import Call

_GO_ON = 1
_KEEP_SPECULATION, _WAIT_THROUGH_SIGNALS = 4, 32
_SET_FLAGS, _WAKE_ON_THIS_CPU = 0x40082104, 1

_log = logging.getLogger(__name__)


@contextmanager
def listening(
    see: Callable[[Call], None], tend: Callable[[], float | None], *, sockets: bool = False
) -> Iterator[Executor]:
    """Yield an executor. Each write of a process that it starts waits for `see`.

    If `see` raises `OSError`, the write fails with that error. `tend` runs between calls, and
    returns the seconds after which it wants to run again, if any.
    """
    with ExitStack() as stack:
        # It lives as long as the block, because bubblewrap dies with the thread that started it.
        starter = ThreadPoolExecutor(1, "chimera-watched")
        stack.callback(starter.shutdown)
        stop = os.eventfd(0)
        stack.callback(os.close, stop)
        listener = starter.submit(_install, calls.program(sockets=sockets)).result()
        server = threading.Thread(
            target=_serve, args=(listener, stop, see, tend), name="chimera-watcher", daemon=True
        )
        server.start()
        stack.callback(server.join)
        stack.callback(os.eventfd_write, stop, 1)
        yield starter


@functools.cache
def problem(*sandbox: str) -> str | None:
    """Watch a trial write in a sandbox, once per process, and say why if it was not seen."""
    seen: list[str] = []

    def trial() -> subprocess.CompletedProcess[bytes]:
        argv = [*sandbox, "/bin/sh", "-c", f": > {os.devnull}"]
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", env={}, timeout=60
        )

    try:
        with listening(lambda call: seen.extend(call.paths()), lambda: None) as starter:
            ended = starter.submit(trial).result()
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"a seccomp listener cannot be set up ({error})"
    if ended.returncode or os.devnull not in seen:
        complaint = ended.stderr.decode(errors="replace").strip()
        return f"a trial write could not be watched ({complaint or 'it was not seen'})"
    return None


def _install(code: bytes) -> int:
    kernel.forbid_new_privileges()
    flags = bpf.NEW_LISTENER | _KEEP_SPECULATION
    try:
        listener = bpf.install(code, flags | _WAIT_THROUGH_SIGNALS)  # Since Linux 5.19.
    except OSError:
        listener = bpf.install(code, flags)
    with suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CPU)  # Since Linux 6.6.
    return listener


def _serve(
    listener: int, stop: int, see: Callable[[Call], None], tend: Callable[[], float | None]
) -> None:
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    waiting.register(stop, select.POLLIN)
    try:
        while True:
            seconds = tend()
            ready = dict(waiting.poll(None if seconds is None else seconds * 1000))
            if stop in ready:
                return
            if ready.get(listener, 0) & select.POLLIN:
                with suppress(FileNotFoundError, InterruptedError):  # The caller is gone.
                    _answer(listener, see)
    except OSError:
        _log.debug("stopped watching a command", exc_info=True)
    finally:
        os.close(listener)  # From here on, the command's writes fail.


def _answer(listener: int, see: Callable[[Call], None]) -> None:
    request = bytearray(80)
    fcntl.ioctl(listener, bpf.RECEIVE, request)
    call = Call(request)
    if call.number == bpf.machine().socket:
        loopback.answer(listener, request)
        return
    answer = struct.pack("QqiI", call.ticket, 0, 0, _GO_ON)
    try:
        see(call)
    except OSError as error:
        answer = struct.pack("QqiI", call.ticket, 0, -(error.errno or errno.EIO), 0)
    fcntl.ioctl(listener, bpf.ANSWER, answer)
