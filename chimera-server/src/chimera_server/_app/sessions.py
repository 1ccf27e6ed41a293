"""The threads: those in the store, those that are open, and who is watching them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from chimera.conversation import Conversation, Options, delete_thread
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.threads import StoredThread, thread_store
from chimera_server._app.session import Session, title_of

_MOST_IDLE = 32


class Sessions:
    def __init__(self, runtime: Runtime, options: Options) -> None:
        self.runtime = runtime
        self.options = options
        self.closed = False
        self._open: dict[str, Session] = {}
        self._watchers: dict[asyncio.Event, Session] = {}
        self._titles: dict[str, tuple[float, str]] = {}
        """Each as of its thread's last update, since a deleted thread's id can be used again."""

    async def get(self, thread: str | None) -> Session:
        """Return a thread's one session, or with None that of a fresh thread."""
        if thread in self._open:
            return self._open[thread]
        session = await Session.open(self.runtime, thread, self.options, self._changed)
        idle = [id for id, other in self._open.items() if self._is_idle(other)]
        for id in idle[:-_MOST_IDLE]:
            del self._open[id]
        return self._open.setdefault(session.conversation.thread, session)

    def activity(self) -> dict[str, str]:
        return {id: session.activity for id, session in self._open.items() if session.activity}

    def turn_count(self) -> int:
        """Count the open threads' turns. A short one can begin and end between two frames."""
        return sum(len(session.conversation.turns) for session in self._open.values())

    @contextmanager
    def watching(self, session: Session) -> Iterator[asyncio.Event]:
        """Give an event that is set at every change, in this thread or in another."""
        changed = asyncio.Event()
        self._watchers[changed] = session
        try:
            yield changed
        finally:
            del self._watchers[changed]

    async def listing(self) -> AsyncIterator[dict[str, Any]]:
        """Yield the owner's threads: the busy ones, which may not be stored yet, then by age."""
        busy = {id: self._open[id].title for id in self.activity()}
        for id, title in busy.items():
            yield {"id": id, "title": title, "updated": time.time()}
        async for stored in thread_store(self.runtime).threads():
            if stored.id not in busy and stored.first.get("scope") == self.runtime.scope:
                title = await self.title(stored)
                yield {"id": stored.id, "title": title, "updated": stored.updated}

    async def title(self, stored: StoredThread) -> str:
        session = self._open.get(stored.id)
        if session and session in self._watchers.values():  # It is kept up to date.
            return session.title or stored.id
        as_of, title = self._titles.get(stored.id, (None, ""))
        if as_of != stored.updated:
            try:
                title = title_of(await Conversation.open(self.runtime, stored.id))
            except UsageError:  # One thread from a later release must not hide the others.
                return stored.id
            self._titles[stored.id] = stored.updated, title
        return title or stored.id

    async def delete(self, thread: str) -> None:
        if session := self._open.get(thread):
            session.require_idle()
        await delete_thread(self.runtime, thread)
        self._titles.pop(thread, None)
        if session:
            await session.catch_up()

    async def close(self) -> None:
        """Stop every turn, wait for their reverts, and let the watchers go."""
        self.closed = True
        await asyncio.gather(*(session.close() for session in self._open.values()))
        self._changed()

    def _is_idle(self, session: Session) -> bool:
        wanted = session.activity or session.conversation.attached
        return not wanted and session not in self._watchers.values()

    def _changed(self) -> None:
        for changed in self._watchers:
            changed.set()
