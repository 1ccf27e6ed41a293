"""A platform's messages from arrival to reply, so that each gets one, whatever dies meanwhile.

A gateway holds a lease on its open messages. When the lease lapses, any gateway adopts them.
"""

from __future__ import annotations

import json
import os
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Literal

from chimera.transports import Attachment, Incoming, Sender
from chimera_server._chats import chat_key
from chimera_server._store import Store

if TYPE_CHECKING:
    from chimera.runtime import Runtime

State = Literal["waiting", "running", "stopped", "done"]

LEASE_SECONDS = 20.0
_KEPT_SECONDS = 14 * 24 * 3600  # WhatsApp redelivers for seven days.
_OPEN = "platform = ? AND state <> 'done'"


class Backlog:
    def __init__(self, runtime: Runtime, platform: str) -> None:
        self._query = Store.of(runtime).query
        self._redact = runtime.settings.redact
        self._platform = platform
        self._gateway = os.urandom(8).hex()

    async def claim(self, message: Incoming, state: State) -> bool:
        """Store a message, and say whether it is new."""
        now = time.time()
        content = {**asdict(message), "text": self._redact(message.text)}
        rows = await self._query(
            "INSERT INTO chimera_messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING RETURNING 1",
            *(*self._key(message), self._platform, now, state),
            *("" if state == "done" else json.dumps(content), self._gateway, now + LEASE_SECONDS),
        )
        return bool(rows)

    async def begin(self, message: Incoming) -> bool:
        """Mark a message as running, unless it was stopped or adopted while it waited."""
        rows = await self._query(
            "UPDATE chimera_messages SET state = 'running'"
            " WHERE chat = ? AND id = ? AND gateway = ? AND state = 'waiting' RETURNING 1",
            *(*self._key(message), self._gateway),
        )
        return bool(rows)

    async def finish(self, message: Incoming) -> None:
        """Keep only the message's id."""
        sql = "UPDATE chimera_messages SET state = 'done', content = '' WHERE chat = ? AND id = ?"
        await self._query(sql, *self._key(message))

    async def stop(self, chat: str) -> bool:
        """Mark a chat's open messages as stopped, on every gateway, and say whether it had any."""
        rows = await self._query(
            "UPDATE chimera_messages SET state = 'stopped'"
            " WHERE chat = ? AND state IN ('waiting', 'running') RETURNING 1",
            chat,
        )
        return bool(rows)

    async def renew(self) -> list[tuple[str, str]]:
        """Extend this gateway's leases. Close its stopped messages, and return their keys."""
        mine = (self._platform, self._gateway)
        sql = f"UPDATE chimera_messages SET lease = ? WHERE {_OPEN} AND gateway = ?"
        await self._query(sql, time.time() + LEASE_SECONDS, *mine)
        return await self._query(
            f"UPDATE chimera_messages SET state = 'done', content = '' WHERE {_OPEN}"
            " AND gateway = ? AND state = 'stopped' RETURNING chat, id",
            *mine,
        )

    async def adopt(self) -> list[tuple[Incoming, State]]:
        """Take over the messages of gateways that are gone, oldest first."""
        now = time.time()
        rows = await self._query(
            f"UPDATE chimera_messages SET gateway = ?, lease = ? WHERE {_OPEN}"
            " AND gateway <> ? AND lease < ? RETURNING received, content, state",
            *(self._gateway, now + LEASE_SECONDS, self._platform, self._gateway, now),
        )
        return [(_load(content), state) for _, content, state in sorted(rows)]

    async def release(self) -> None:
        """Let the next gateway have the open messages at once."""
        sql = f"UPDATE chimera_messages SET lease = 0 WHERE {_OPEN} AND gateway = ?"
        await self._query(sql, self._platform, self._gateway)

    async def prune(self) -> None:
        sql = "DELETE FROM chimera_messages WHERE received < ?"
        await self._query(sql, time.time() - _KEPT_SECONDS)

    def _key(self, message: Incoming) -> tuple[str, str]:
        return chat_key(self._platform, message.chat_id), message.id


def _load(content: str) -> Incoming:
    fields = json.loads(content)
    fields["sender"] = Sender(**fields["sender"])
    fields["attachments"] = [Attachment(**each) for each in fields["attachments"]]
    return Incoming(**fields)
