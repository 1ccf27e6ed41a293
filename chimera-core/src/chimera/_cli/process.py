"""What belongs to the process: logging, signals and the name of the running command."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import signal
import sys
import threading
from collections.abc import Awaitable
from typing import TypeVar

from chimera import _options, _text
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
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
    signals = 0

    def stop(number: signal.Signals) -> None:
        nonlocal signals
        signals += 1
        if signals == 1:
            task.cancel()
        elif signals == 2:
            print("\nCleaning up. Once more quits at once.", file=sys.stderr)
        else:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    if threading.current_thread() is threading.main_thread() and sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number is not signal.SIGHUP:
                loop.add_signal_handler(number, stop, number)
    try:
        return await task
    except asyncio.CancelledError:
        raise Interrupted from None


class Interrupted(Exception):
    """A signal ended the command, after its clean-up."""
