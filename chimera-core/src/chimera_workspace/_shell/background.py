"""A command that goes on while other work does."""

from __future__ import annotations

import contextvars
import os
import select
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from chimera.errors import ChimeraError, UsageError
from chimera.shell import ShellResult
from chimera_workspace._shell.output import Output
from chimera_workspace._shell.process import Job
from chimera_workspace._snapshots.step import Step, command_step

if TYPE_CHECKING:
    from chimera_workspace._shell.command import Command

# A terminal drops what passes 4,095 bytes in a line, and holds no more that is unread.
_MAX_INPUT_BYTES = 4000


class Process:
    """Runs its command on a thread of its own, and keeps the output until it is read."""

    def __init__(self, limit: int, mask: Callable[[str], str]) -> None:
        self.result: ShellResult | None = None
        self._pid = 0
        self._step: Step | None = None
        self._limit, self._mask = limit, mask
        self._output = Output(limit)
        self._lock = threading.Lock()
        self._terminal: int | None = None
        self._error: Exception | None = None
        self._begun, self._stopping, self._ended = (threading.Event() for _ in range(3))

    def unread(self) -> int:
        return self._output.size

    def read(self, keep: bool) -> str:
        with self._lock:
            text = self._output.text(self._mask)
            if not keep:
                self._output = Output(self._limit)
        return text

    def write(self, text: str) -> None:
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
        return self._ended.wait(seconds)

    def stop(self) -> None:
        self._stopping.set()
        self._ended.wait()

    def touched(self) -> Sequence[str]:
        if self._step is None:
            return ()
        if self._ended.is_set():
            return [change.path for change in self._step.changes()]
        return self._step.touched()

    def start(self, command: Command) -> tuple[int, Step | None]:
        """Return its pid and its step once the command runs, or raise why it cannot."""
        if within := command_step.get():
            self._step = within.outlasting(self.stop)
        # On a thread of its own to the end, because bubblewrap dies with the one that started it.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._run, command), daemon=True).start()
        self._begun.wait()
        if self._error:
            raise self._error
        return self._pid, self._step

    def _run(self, command: Command) -> None:
        job = Job(self._take, stopped=self._stopping.is_set, on_terminal=self._attach)
        try:
            result = command.run(job, self._step)
            if not (result.ok or result.interrupted):
                result = command.explained(result, self.read(keep=True))
            self.result = result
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
        self._pid, self._terminal = pid, os.dup(terminal)
        os.set_blocking(terminal, False)
        self._begun.set()

    def _take(self, data: bytes) -> None:
        with self._lock:
            self._output.add(data)
