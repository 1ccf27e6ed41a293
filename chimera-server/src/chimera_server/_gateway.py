"""The gateway's life: start everything, and drain it in order."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from chimera import posix
from chimera.contracts import Capability, Router
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.threads import ThreadStore
from chimera_server import _options, _platforms, _routes, _web
from chimera_server._chats import Chats, explain
from chimera_server._inbox import PlatformInbox
from chimera_server._store import Store

if TYPE_CHECKING:
    from chimera.conversation import Options
    from chimera.runtime import Runtime

_FILES_PER_TURN = 4


@asynccontextmanager
async def gateway(
    runtime: Runtime,
    options: Options,
    *,
    host: str,
    port: int,
    transports: Sequence[str] = (),
    cron: bool = True,
) -> AsyncIterator[str]:
    """Serve while the block runs, and give it the address. Leaving the block drains."""
    if not (_web.is_loopback(host) or runtime.settings[_options.TOKEN]):
        raise UsageError(
            f"Other machines can reach {host or 'that address'}, so set {_options.TOKEN.name} "
            "first, such as to the output of `openssl rand -hex 32`."
        )
    chosen = _platforms.choose(runtime, transports)
    await _check(runtime, options)
    _allow_files(runtime)
    chats = Chats(runtime, options)
    inboxes = [PlatformInbox(chats, transport) for transport in chosen]
    app = _routes.application(chats, inboxes)
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_web.bind(host, port))
        await stack.enter_async_context(_web.serving(app, listener))
        address = _web.address_of(listener)
        runtime.emit(Notice(f"Listening on {address}", "success"))
        for inbox in inboxes:
            await stack.enter_async_context(_platforms.connected(inbox))
        scheduler = asyncio.create_task(_schedule(runtime, cron))
        try:
            yield address
        finally:
            # The listeners stay up meanwhile, so that a question can still get its answer.
            if count := len(chats.turns):
                runtime.emit(Notice(f"Stopping. Turns still to finish: {count}."))
            scheduler.cancel()
            await chats.turns.drain()
            await asyncio.wait([scheduler])


async def _check(runtime: Runtime, options: Options) -> None:
    """Fail now on what would fail every turn."""
    if options.router:
        runtime.one(Router, options.router)
    await runtime.model_info(options.model)
    if runtime.settings.raw("CHIMERA_DATABASE_URL") and not runtime.all(ThreadStore):
        raise UsageError(
            "CHIMERA_DATABASE_URL needs chimera-automation, which keeps threads there. "
            "Run `chimera plugins install chimera-automation`."
        )
    await Store.of(runtime).query("SELECT 1")


def _allow_files(runtime: Runtime) -> None:
    """A turn holds two sockets and a lock, and the usual limit of open files is 1,024."""
    posix.allow_open_files(1024 + _FILES_PER_TURN * runtime.settings[_options.MAX_TURNS])


async def _schedule(runtime: Runtime, wanted: bool) -> None:
    if not wanted:
        return
    if "worker" not in runtime.all(Capability):
        runtime.emit(Notice("Cron jobs and webhooks are off: chimera-automation is absent."))
        return
    try:
        await runtime.invoke("worker", {})
    except Exception as error:
        runtime.emit(Notice(f"The scheduler stopped: {explain(runtime, error)}", "failure"))
