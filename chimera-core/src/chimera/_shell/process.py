"""Running one process group to its end, whatever it does."""

from __future__ import annotations

import contextlib
import functools
import os
import re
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
_LIFELINE = """exec 3<&0 </dev/null
( (trap '' TERM INT HUP; read _ <&3; kill 0; sleep 1; kill -s KILL 0) >/dev/null 2>&1 & )
exec "$@" 3<&-"""
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1.0
# Kept beyond the limit, so that a secret that straddles a cut is still whole when it is masked.
_MARGIN = 8192
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))|\x00")


class Output:
    """The head and tail of a stream, in bounded memory."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._keep = 4 * limit + _MARGIN
        self._head, self._tail = bytearray(), bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = self._keep - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._keep]

    def text(self, mask: Callable[[str], str]) -> str:
        text = mask(_ESCAPES.sub("", (self._head + self._tail).decode(errors="replace")))
        if len(text) <= self._limit and self._size <= 2 * self._keep:
            return text
        # Summaries come last, so the tail gets the larger share.
        share = min(self._limit, len(text)) // 3
        head, tail = text[:share], text[len(text) - 2 * share :]
        return f"{head}\n[… the middle of {self._size:,} bytes of output is left out …]\n{tail}"


@dataclass(frozen=True)
class Ended:
    code: int
    output: Output
    timed_out: bool
    interrupted: bool


def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    limit: int,
    starter: Executor | None = None,
) -> Ended:
    """Run `argv` until it exits, time is up or the caller is interrupted, then kill its group."""
    start = functools.partial(
        subprocess.Popen,
        ["/bin/sh", "-c", _LIFELINE, "chimera", *argv],
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        **posix.own_group(),
    )
    try:
        child = starter.submit(start).result() if starter else start()
    except OSError as error:
        raise ChimeraError(f"Cannot start a shell: {error.strerror}.") from None
    output = Output(limit)
    with child, selectors.DefaultSelector() as selector:
        assert child.stdout is not None
        selector.register(child.stdout, selectors.EVENT_READ)

        def read_until(done: Callable[[], bool], seconds: float) -> None:
            deadline = time.monotonic() + seconds
            while not done() and time.monotonic() < deadline:
                if not selector.get_map():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL_SECONDS)
                    continue
                for key, _ in selector.select(_POLL_SECONDS):
                    if data := os.read(key.fd, 1 << 16):
                        output.add(data)
                    else:
                        selector.unregister(key.fileobj)

        try:
            read_until(lambda: child.poll() is not None or blocking.interrupted(), timeout)
            code = child.poll()
            if code is None:
                posix.end_group(child.pid)
                read_until(lambda: child.poll() is not None, _GRACE_SECONDS)
        finally:
            posix.end_group(child.pid, force=True)
        # A daemon that left the group may hold the pipe for ever.
        read_until(lambda: not selector.get_map(), _GRACE_SECONDS)
    if code is None:
        interrupted = blocking.interrupted()
        return Ended(130 if interrupted else 124, output, not interrupted, interrupted)
    return Ended(code if code >= 0 else 128 - code, output, False, False)
