"""Working a platform's backlog off: each chat's messages in order, on whichever gateway.

The backlog is the truth. Each open message that this gateway holds has one task, which carries on
from the stored state, and `tend` restores that rule after any failure.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from chimera import cli
from chimera.errors import ChimeraError
from chimera.transports import Incoming
from chimera_server import _reading
from chimera_server._access import Access, Role
from chimera_server._backlog import Backlog, Entry, Stored
from chimera_server._chats import Chats, Place, explain
from chimera_server._limits import cancel_once
from chimera_server._voice import Voice

_POLL_SECONDS = 0.25
_INTERRUPTED = (
    "I was interrupted while working on “{}”, so it may be half done. Ask again to carry on."
)


class Answering:
    def __init__(self, chats: Chats, voice: Voice, access: Access, backlog: Backlog) -> None:
        self._chats, self._voice, self._access, self._backlog = chats, voice, access, backlog
        self._tasks: dict[str, dict[Entry, asyncio.Task[None]]] = {}

    def start(self, entry: Entry) -> None:
        self._give_task(entry, self._work)

    def drop(self, entry: Entry) -> None:
        """Close a message unanswered."""
        self._give_task(entry, self._finish)

    async def stop(self, chat: str) -> bool:
        """Cancel a chat's turns, and say whether it had any. Other gateways follow in `tend`."""
        tasks = list(self._tasks.get(chat, {}).values())
        had_any = await self._backlog.stop(chat)
        cancel_once(tasks)
        return had_any

    async def tend(self, *, online: bool) -> None:
        """Renew the leases, end what was stopped or taken elsewhere, and begin what has no task."""
        before = {entry: task for chat in self._tasks.values() for entry, task in chat.items()}
        held = await self._backlog.renew(adopt=online and not self._chats.turns.draining)
        cancel_once(before[entry] for entry in before.keys() - held)
        for entry in held if online else ():
            self.start(entry)

    def _give_task(self, entry: Entry, work: Callable[[Entry], Coroutine[Any, Any, None]]) -> None:
        # While draining, a message stays in the backlog for the next gateway.
        if self._chats.turns.draining or entry in self._tasks.get(entry.chat, ()):
            return
        task = self._chats.turns.start(work(entry))
        self._tasks.setdefault(entry.chat, {})[entry] = task
        task.add_done_callback(partial(self._forget, entry))

    def _forget(self, entry: Entry, task: asyncio.Task[None]) -> None:
        del self._tasks[entry.chat][entry]
        if not self._tasks[entry.chat]:
            del self._tasks[entry.chat]
        if not task.cancelled() and (error := task.exception()):
            self._voice.log(f"a message of {entry.chat} will be taken up again: {error}", "warning")

    async def _work(self, entry: Entry) -> None:
        if not (stored := await self._when_first(entry)):
            return
        message, reply = stored.message, stored.reply
        # Asked again, since the sender may have been unpaired while the message waited.
        role = await self._access.role(message.sender, message.chat_id)
        if role is not Role.STRANGER:
            if stored.state == "running":  # It may have sent or changed something: never again.
                reply = _INTERRUPTED.format(cli.one_line(message.text, 60))
            elif stored.state == "waiting":
                if not await self._backlog.advance(entry, "running"):
                    return
                reply = await self._turn(entry.chat, message, role) or "Done."
                with suppress(ChimeraError):  # Without its database, it can still be sent.
                    if not await self._backlog.advance(entry, "answered", reply):
                        return
            await self._voice.say(message, reply)
        await self._finish(entry)

    async def _when_first(self, entry: Entry) -> Stored | None:
        """Wait for the chat's earlier messages: here by their tasks, and elsewhere by asking."""
        tasks = self._tasks[entry.chat]
        if earlier := [task for other, task in tasks.items() if other.received < entry.received]:
            await asyncio.wait(earlier)
        while (stored := await self._backlog.load(entry)) and stored.blocked:
            if self._chats.turns.draining:
                return None
            await asyncio.sleep(_POLL_SECONDS)
        return stored

    async def _turn(self, chat: str, message: Incoming, role: Role) -> str:
        runtime, voice = self._chats.runtime, self._voice
        # Someone who is alone with the bot and no owner has nobody to approve for them.
        show = None if message.direct and role < Role.OWNER else partial(voice.ask, message)
        place = Place(message.reply_to, owners_own=message.direct and role is Role.ME)
        try:
            await self._access.note(message)
            async with (
                voice.typing(message),
                self._chats.opened(chat, show=show, place=place) as conversation,
                _reading.unpacked(conversation, voice.transport, message) as said,
            ):
                return await said.answered_by(conversation)
        except Exception as error:
            return explain(runtime, error)

    async def _finish(self, entry: Entry) -> None:
        """Insist, because a message that is left open would be answered once more."""
        while True:
            with suppress(ChimeraError):
                return await self._backlog.finish(entry)
            await asyncio.sleep(_POLL_SECONDS)
