"""A command that goes on while other work does."""

from __future__ import annotations

import contextvars
import os
import select
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from chimera._shell.command import ShellResult
from chimera._shell.output import Output
from chimera._shell.process import Job
from chimera.errors import ChimeraError, UsageError

if TYPE_CHECKING:
    from chimera._snapshots.step import Step

# A terminal drops what passes 4,095 bytes in a line, and holds no more that is unread.
_MAX_INPUT_BYTES = 4000


class Process:
    """What `shell.start` returns. Its methods may be called from any thread."""

    def __init__(self, limit: int, mask: Callable[[str], str]) -> None:
        self.pid = 0
        """The process from which all of the command's descend."""
        self.result: ShellResult | None = None
        """How it ended, once it has. The output is left to `read`."""
        self.step: Step | None = None
        """What it has written, in the journal of the step that started it."""
        self._limit, self._mask = limit, mask
        self._output = Output(limit)
        self._lock = threading.Lock()
        self._terminal: int | None = None
        self._error: Exception | None = None
        self._begun, self._stopping, self._ended = (threading.Event() for _ in range(3))

    @property
    def journal(self) -> str | None:
        """The id of the journal that its writes go to."""
        return self.step._journal.id if self.step else None

    @property
    def unread(self) -> int:
        """The bytes of output since the last `read`."""
        return self._output.size

    def read(self, *, keep: bool = False) -> str:
        """Return the new output, in the form of `ShellResult.output`. With `keep`, it stays new."""
        with self._lock:
            text = self._output.text(self._mask)
            if not keep:
                self._output = Output(self._limit)
        return text

    def write(self, text: str) -> None:
        """Type into its terminal, which does not echo."""
        data = text.encode(errors="replace")
        if len(data) > _MAX_INPUT_BYTES:
            raise UsageError(f"Write at most {_MAX_INPUT_BYTES:,} bytes at a time.")
        with self._lock:
            if self._terminal is None:
                raise ChimeraError("The process has ended.")
            if not select.select([], [self._terminal], [], 0)[1]:
                raise ChimeraError("The process is not reading its input.")
            with suppress(BlockingIOError):
                data = data[os.write(self._terminal, data) :]
        if data:
            raise ChimeraError(f"The process did not take the last {len(data):,} bytes.")

    def wait(self, seconds: float) -> bool:
        """Say whether it has ended, waiting for that at most `seconds`."""
        return self._ended.wait(seconds)

    def stop(self) -> None:
        """End it and all that it started. Its writes are on record when this returns."""
        self._stopping.set()
        self._ended.wait()

    def touched(self) -> Sequence[str]:
        """Name the workspace's paths that it changed since the last call, or is still writing."""
        if self.step is None:
            return ()
        if self._ended.is_set():
            return [change.path for change in self.step.changes]
        return self.step._touched()

    def _start(self, execute: Callable[[Job], ShellResult]) -> None:
        # On a thread of its own to the end, because bubblewrap dies with the one that started it.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._run, execute), daemon=True).start()
        self._begun.wait()
        if self._error:
            raise self._error

    def _run(self, execute: Callable[[Job], ShellResult]) -> None:
        try:
            self.result = execute(
                Job(self._take, stopped=self._stopping.is_set, on_terminal=self._attach)
            )
        except Exception as error:
            self._error, self.result = error, ShellResult(1, "", note=str(error))
        finally:
            with self._lock:
                if self._terminal is not None:
                    os.close(self._terminal)
                self._terminal = None
            self._ended.set()
            self._begun.set()

    def _attach(self, pid: int, terminal: int) -> None:
        self.pid, self._terminal = pid, os.dup(terminal)
        os.set_blocking(terminal, False)
        self._begun.set()

    def _take(self, data: bytes) -> None:
        with self._lock:
            self._output.add(data)
