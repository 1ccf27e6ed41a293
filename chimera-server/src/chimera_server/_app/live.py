"""A thread's event stream: everything so far, and then what changes."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from starlette.responses import Response

from chimera.display import Item
from chimera.settings import Settings
from chimera_server._app.items import for_the_page
from chimera_server._app.session import Session
from chimera_server._app.sessions import Sessions
from chimera_server._web import Feed

_FRAME_SECONDS = 0.05


def stream(sessions: Sessions, session: Session) -> Response:
    """Each frame has the `items` that changed, `state` and `activity`; with `whole`, every item."""
    feed = Feed()
    return feed.response(cancel=asyncio.create_task(_pump(sessions, session, feed)))


async def _pump(sessions: Sessions, session: Session, feed: Feed) -> None:
    settings = sessions.runtime.settings
    shown, revision = None, 0
    last: dict[str, Any] = {}
    try:
        with sessions.watching(session) as changed:
            while not sessions.closed:
                changed.clear()
                whole = session.items is not shown
                items = session.items.since(0 if whole else revision)
                shown, revision = session.items, session.items.revision
                now = {"state": session.state(), "activity": sessions.activity()}
                started = time.monotonic()
                if whole or items or now != last:
                    drawn = await asyncio.to_thread(_drawn, items, settings)
                    feed.put({"whole": whole, "items": drawn, **settings.redact_all(last := now)})
                # A growing reply is rendered whole each time, so a long one is sent less often.
                await asyncio.sleep(min(1.0, max(_FRAME_SECONDS, 3 * (time.monotonic() - started))))
                await changed.wait()
    finally:
        feed.end()


def _drawn(items: list[Item], settings: Settings) -> list[dict[str, Any]]:
    return [for_the_page(item, settings) for item in items]
