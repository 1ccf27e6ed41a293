"""What belongs to the process: logging, signals and the name of the running command."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import sys
from collections.abc import Awaitable
from functools import partial
from typing import TypeVar

from chimera import _options, _text, posix
from chimera.settings import Settings

_T = TypeVar("_T")

running_command = contextvars.ContextVar("running_command", default="")
command_name = running_command.get


def configure_logging(settings: Settings) -> None:
    class Masking(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return _text.printable(settings.redact(super().format(record)))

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


class Interrupted(Exception):
    """A signal ended the command, after its clean-up."""
