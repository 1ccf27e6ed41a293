"""A thread's event stream: everything so far, and then what changes."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from chimera.display import Item
from chimera.settings import Settings
from chimera_server._app import processes
from chimera_server._app.items import for_the_page
from chimera_server._app.session import Session
from chimera_server._app.sessions import Sessions
from chimera_server._web import Feed

_FRAME_SECONDS = 0.05
_POLL_SECONDS = 0.5


def stream(sessions: Sessions, session: Session) -> Response:
    """A frame has the `items` that changed (all, if `whole`), and the rest of what a page shows."""
    feed = Feed()
    return feed.response(cancel=asyncio.create_task(_pump(sessions, session, feed)))


async def _pump(sessions: Sessions, session: Session, feed: Feed) -> None:
    settings = sessions.runtime.settings
    revision = -1
    last: dict[str, Any] = {}
    try:
        with sessions.watching(session) as changed:
            while not sessions.closed:
                changed.clear()
                background = await processes.listing(sessions.runtime)
                whole = revision < session.items.shrunk
                items = session.items.since(0 if whole else revision)
                revision = session.items.revision
                now = {
                    "state": session.state(),
                    "activity": sessions.activity(),
                    "turn_count": sessions.turn_count(),
                    "processes": background,
                }
                started = time.monotonic()
                if whole or items or now != last:
                    drawn = await asyncio.to_thread(_drawn, items, settings)
                    feed.put({"whole": whole, "items": drawn, **settings.redact_all(last := now)})
                # A growing reply is rendered whole each time, so a long one is sent less often.
                await asyncio.sleep(min(1.0, max(_FRAME_SECONDS, 3 * (time.monotonic() - started))))
                await _next_change(session, changed)
    finally:
        feed.end()


async def _next_change(session: Session, changed: asyncio.Event) -> None:
    """Wait for a change, or for a while. No other process says when it adds to the thread."""
    with suppress(TimeoutError):
        await asyncio.wait_for(changed.wait(), _POLL_SECONDS)
    # A page that leaves must not cut the reading short for the others.
    await asyncio.shield(session.catch_up())


def _drawn(items: list[Item], settings: Settings) -> list[dict[str, Any]]:
    return [for_the_page(item, settings) for item in items]
