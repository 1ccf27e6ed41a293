"""What belongs to the process: logging, signals and the name of the running command."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from chimera import _options, posix
from chimera.events import Event
from chimera.settings import Settings
from chimera.text import printable

_T = TypeVar("_T")

running_command = contextvars.ContextVar("running_command", default="")
command_name = running_command.get


def configure_logging(settings: Settings) -> None:
    class Masking(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return printable(settings.redact(super().format(record)))

    handler = logging.StreamHandler()
    handler.setFormatter(Masking("%(levelname)s %(name)s: %(message)s"))
    handler.addFilter(lambda r: r.name.startswith("chimera") or r.levelno >= logging.WARNING)
    logging.basicConfig(level=settings[_options.LOG_LEVEL], handlers=[handler])


async def cancelled_by_signals(work: Awaitable[_T]) -> _T:
    """Await `work`. A signal cancels it, once, so that its clean-up is not cut short in turn."""
    task = asyncio.ensure_future(work)
    signals = 0

    def stop(name: posix.Signal) -> None:
        nonlocal signals
        signals += 1
        if signals == 1:
            task.cancel()
        elif signals == 2:
            print("\nCleaning up. Once more quits at once.", file=sys.stderr)
        else:
            posix.signal_self(name, fatal=True)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        posix.on_signal(name, partial(stop, name))
    try:
        return await task
    except asyncio.CancelledError:
        raise Interrupted from None


class Readers:
    """Cancels the task that made it once nobody reads its output, as a signal would.

    Otherwise the error would come out of whatever work was speaking, and count as its failure.
    """

    def __init__(self) -> None:
        self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        self.gone: BrokenPipeError | None = None

    def of(self, sink: Callable[[Event], None]) -> Callable[[Event], None]:
        def write(event: Event) -> None:
            try:
                sink(event)
            except BrokenPipeError as error:
                self._loop.call_soon_threadsafe(self._stop, error)

        return write

    def _stop(self, error: BrokenPipeError) -> None:
        if self._task and not self.gone and not self._task.cancelling():
            self.gone = error
            self._task.cancel()


class Interrupted(Exception):
    """A signal ended the command, after its clean-up."""
