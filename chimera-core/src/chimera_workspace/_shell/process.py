"""Running one process group to its end, whatever it does."""

from __future__ import annotations

import contextlib
import math
import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from chimera import blocking, posix
from chimera.errors import ChimeraError

# Standard input is a lifeline. It closes however Chimera ends, even by kill -9, and then a
# watchdog kills the group. The watchdog is orphaned so that no `wait` in the command waits for it.
_LIFELINE = """exec 3<&0 <{input}
( (trap '' TERM INT HUP; read _ <&3; kill 0; sleep 1; kill -s KILL 0) >/dev/null 2>&1 & )
exec "$@" 3<&-"""
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1.0
TIMED_OUT, INTERRUPTED = 124, 130


@dataclass
class Job:
    """How to run a command, and afterwards how it ended."""

    take: Callable[[bytes], None]
    """Gets the output as it comes, and nothing when there is a pause."""
    timeout: float = math.inf
    stopped: Callable[[], bool] = blocking.interrupted
    on_terminal: Callable[[int, int], None] | None = None
    """Gives the command a terminal, and hears the id of its process and the terminal's far end."""
    cut_short: bool = False


def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    job: Job,
    starter: Executor | None,
    inherited: Sequence[int],
) -> int:
    """Run `argv` until it exits, time is up or it is stopped. Kill its group, and give its code."""
    ours, theirs = posix.open_terminal() if job.on_terminal else os.pipe()
    script = _LIFELINE.format(input="&1" if job.on_terminal else os.devnull)

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", script, "chimera", *argv],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=theirs,
            stderr=theirs,
            **posix.own_group(*inherited),
        )

    with open(ours, "rb", buffering=0):
        try:
            child = starter.submit(start).result() if starter else start()
        except OSError as error:
            raise ChimeraError(f"Cannot start a shell: {error.strerror}.") from None
        finally:
            os.close(theirs)
        with child:
            if job.on_terminal:
                job.on_terminal(child.pid, ours)
            code = _follow(child, ours, job)
    if code is None:
        job.cut_short = True
        return INTERRUPTED if job.stopped() else TIMED_OUT
    return code if code >= 0 else 128 - code


def _follow(child: subprocess.Popen[bytes], output: int, job: Job) -> int | None:
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)

        def read_until(done: Callable[[], bool], seconds: float) -> None:
            deadline = time.monotonic() + seconds
            while not done() and time.monotonic() < deadline:
                data = b""
                if not selector.get_map():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL_SECONDS)
                elif selector.select(_POLL_SECONDS):
                    try:
                        data = os.read(output, 1 << 16)
                    except BlockingIOError:
                        continue
                    except OSError:
                        pass  # How a terminal says that it is closed.
                    if not data:
                        selector.unregister(output)
                job.take(data)

        try:
            read_until(lambda: child.poll() is not None or job.stopped(), job.timeout)
            code = child.poll()
            if code is None:
                posix.end_group(child.pid)
                read_until(lambda: child.poll() is not None, _GRACE_SECONDS)
        finally:
            posix.end_group(child.pid, force=True)
        # A daemon that left the group may hold the pipe for ever.
        read_until(lambda: not selector.get_map(), _GRACE_SECONDS)
    return code
