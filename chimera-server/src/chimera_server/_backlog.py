"""A platform's messages from arrival to reply, so that each gets one, whatever dies meanwhile.

A gateway holds a lease on its open messages. When the lease lapses, any gateway adopts them.
"""

from __future__ import annotations

import json
import os
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Literal, NamedTuple

from chimera.transports import Attachment, Incoming, Quote, Sender
from chimera_server import _options
from chimera_server._chats import chat_key
from chimera_server._store import Store

if TYPE_CHECKING:
    from chimera.runtime import Runtime

State = Literal["waiting", "running", "answered", "done"]

_KEPT_SECONDS = 14 * 24 * 3600  # WhatsApp redelivers for seven days.
_OPEN = "platform = ? AND state <> 'done'"
_CLOSE = "UPDATE chimera_messages SET state = 'done', content = '', reply = ''"
_HELD = "chat = ? AND id = ? AND gateway = ? AND state <> 'done'"


class Entry(NamedTuple):
    """An open message. A chat's entries are answered in the order of `received`."""

    chat: str
    id: str
    received: float


class Stored(NamedTuple):
    message: Incoming
    state: State
    reply: str
    blocked: bool
    """An earlier message of its chat is still open."""


class Backlog:
    def __init__(self, runtime: Runtime, platform: str) -> None:
        self.lease = runtime.settings[_options.LEASE]
        self._query = Store.of(runtime).query
        self._redact = runtime.settings.redact
        self._platform = platform
        self._gateway = os.urandom(8).hex()
        self._received = 0.0

    async def claim(self, message: Incoming, state: State) -> Entry | None:
        """Store a message, or return None if it has come before."""
        now = time.time()
        self._received = max(now, self._received + 1e-6)  # The clock may step back.
        entry = Entry(chat_key(self._platform, message.chat_id), message.id, self._received)
        content = {**asdict(message), "text": self._redact(message.text)}
        for quote in content["quotes"]:
            quote["text"] = self._redact(quote["text"])
        rows = await self._query(
            "INSERT INTO chimera_messages VALUES (?, ?, ?, ?, ?, ?, '', ?, clock() + ?)"
            " ON CONFLICT DO NOTHING RETURNING 1",
            *(*entry, self._platform, state, "" if state == "done" else json.dumps(content)),
            *(self._gateway, self.lease),
        )
        return entry if rows else None

    async def load(self, entry: Entry) -> Stored | None:
        """Return a message, unless it was closed or another gateway has it now."""
        rows = await self._query(
            "SELECT content, state, reply, EXISTS (SELECT 1 FROM chimera_messages"
            f" WHERE {_OPEN} AND chat = ? AND received < ?) FROM chimera_messages WHERE {_HELD}",
            *(self._platform, entry.chat, entry.received, *self._held(entry)),
        )
        if not rows:
            return None
        content, state, reply, blocked = rows[0]
        return Stored(_message(content), state, json.loads(reply or '""'), bool(blocked))

    async def advance(self, entry: Entry, state: State, reply: str = "") -> bool:
        """Move a message on, and say whether it was still this gateway's to move."""
        # As JSON, because PostgreSQL's text holds no NUL and neither takes half a surrogate pair.
        rows = await self._query(
            f"UPDATE chimera_messages SET state = ?, reply = ? WHERE {_HELD} RETURNING 1",
            *(state, json.dumps(self._redact(reply)), *self._held(entry)),
        )
        return bool(rows)

    async def finish(self, entry: Entry) -> None:
        """Keep only the message's id."""
        await self._query(f"{_CLOSE} WHERE chat = ? AND id = ?", entry.chat, entry.id)

    async def stop(self, chat: str) -> bool:
        """Close a chat's open messages, on every gateway, and say whether it had any."""
        sql = f"{_CLOSE} WHERE {_OPEN} AND chat = ? RETURNING 1"
        return bool(await self._query(sql, self._platform, chat))

    async def renew(self, *, adopt: bool) -> list[Entry]:
        """Extend this gateway's leases, and return what it holds. `adopt` takes lapsed ones too."""
        rows = await self._query(
            f"UPDATE chimera_messages SET gateway = ?, lease = clock() + ? WHERE {_OPEN}"
            " AND (gateway = ? OR (? = 1 AND lease < clock())) RETURNING chat, id, received",
            *(self._gateway, self.lease, self._platform, self._gateway, adopt),
        )
        return [Entry(*row) for row in rows]

    async def release(self) -> None:
        """Let the next gateway have the open messages at once."""
        sql = f"UPDATE chimera_messages SET lease = 0 WHERE {_OPEN} AND gateway = ?"
        await self._query(sql, self._platform, self._gateway)

    async def prune(self) -> None:
        sql = "DELETE FROM chimera_messages WHERE platform = ? AND received < ?"
        await self._query(sql, self._platform, time.time() - _KEPT_SECONDS)

    def _held(self, entry: Entry) -> tuple[str, str, str]:
        return entry.chat, entry.id, self._gateway


def _message(content: str) -> Incoming:
    fields = json.loads(content)
    fields["sender"] = Sender(**fields["sender"])
    quotes = fields.get("quotes", ())
    for part in (fields, *quotes):
        part["attachments"] = [Attachment(**each) for each in part["attachments"]]
    fields["quotes"] = [Quote(**quote) for quote in quotes]
    return Incoming(**fields)
