"""Choosing the transports to run, and keeping each connected."""

from __future__ import annotations

import asyncio
import itertools
import logging
import random
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from chimera.errors import MissingError, UsageError
from chimera.events import Notice
from chimera.transports import Transport, TransportError, access_settings
from chimera_server import _sending
from chimera_server._inbox import PlatformInbox

if TYPE_CHECKING:
    from chimera.runtime import Runtime

FIRST_WAIT = 1.0
TENDING_SECONDS = 1.0
_LONGEST_WAIT = 60.0
_STEADY_SECONDS = 60.0
_TENDINGS_PER_PRUNING = 3600
_RESERVED = ("http", "openai")

_log = logging.getLogger(__name__)


def choose(runtime: Runtime, wanted: Sequence[str]) -> list[Transport]:
    """Return the transports that can start, and say what each of the others lacks.

    Raises `MissingError` if some were asked for and none of those can start.
    """
    installed = _sending.transports(runtime)
    for name in wanted:
        runtime.one(Transport, name)
    chosen, lacking = [], []
    for name, transport in installed.items():
        missing = transport.missing(receiving=True)
        if name not in wanted and not transport.automatic:
            if not missing:
                runtime.emit(Notice(f"{name} is set up but off. --transport {name} starts it."))
        elif not missing:
            chosen.append(transport)
        elif name in wanted or _partly_set_up(runtime, name):
            steps = "".join(f"\n  {step}" for step in missing)
            lacking.append(f"{name} cannot receive messages yet. It still needs:{steps}")
    if wanted and not any(transport.name in wanted for transport in chosen):
        raise MissingError("\n".join(lacking))
    for text in lacking:
        runtime.emit(Notice(text, "warning"))
    for transport in chosen:
        if transport.name in _RESERVED or not transport.name.replace("-", "_").isidentifier():
            raise UsageError(f"A transport cannot be named {transport.name!r}.")
    if chosen and not runtime.settings.home_trusted:
        raise UsageError(
            f"{runtime.settings.home} came with the repository, and could say who may talk. "
            "Read it, then run `chimera trust`."
        )
    return chosen


def _partly_set_up(runtime: Runtime, platform: str) -> bool:
    prefix, settings = access_settings(platform)[0].name.removesuffix("ALLOW"), runtime.settings
    return any(name.startswith(prefix) and settings.raw(name) for name in settings.names())


@asynccontextmanager
async def connected(inbox: PlatformInbox) -> AsyncIterator[None]:
    """Receive from a platform while the block runs."""
    if advice := await inbox.access.advice():
        inbox.warn(advice)
    tasks = [asyncio.create_task(_listen(inbox)), asyncio.create_task(_tend(inbox))]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await inbox.close()


async def _listen(inbox: PlatformInbox) -> None:
    wait = FIRST_WAIT
    while True:
        started, cause, least = time.monotonic(), "the connection ended", 0.0
        try:
            await inbox.transport.listen(inbox)
        except TransportError as error:
            if error.fatal:
                inbox.online = False
                inbox.voice.log(f"stopped. {error}", "failure")
                return
            cause, least = str(error), error.retry_after or 0.0
        except Exception as error:
            _log.debug("%s failed", inbox.transport.name, exc_info=True)
            cause = f"{type(error).__name__}: {error}"
        # A connection that drops at once is no success: platforms punish a tight loop.
        if inbox.online and time.monotonic() - started > _STEADY_SECONDS:
            wait = FIRST_WAIT
        inbox.online = False
        pause = max(least, wait * random.uniform(0.8, 1.2))
        inbox.warn(f"{cause.rstrip('.')}. Connecting again in {pause:.0f} s.")
        await asyncio.sleep(pause)
        wait = min(wait * 2, _LONGEST_WAIT)


async def _tend(inbox: PlatformInbox) -> None:
    trouble = ""
    for round in itertools.count():
        try:
            await inbox.answering.tend(online=inbox.online)
            if round % _TENDINGS_PER_PRUNING == 0:
                await inbox.backlog.prune()
            trouble = ""
        except Exception as error:  # Such as a database that is restarting.
            if str(error) != trouble:
                inbox.warn(str(error))
            trouble = str(error)
        await asyncio.sleep(min(TENDING_SECONDS, inbox.backlog.lease / 5))
