"""Who may talk on a platform, who owns the agent there, and pairing."""

from __future__ import annotations

import time
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

from chimera import cli
from chimera.errors import UsageError
from chimera.transports import Incoming, Sender, access_settings, me_setting
from chimera_server._chats import chat_key
from chimera_server._questions import new_code
from chimera_server._store import Row, Store

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_CODE_SECONDS = 3600
_MOST_WAITING = 100
_PERSON = "platform, id, name, code, me"


class Role(IntEnum):
    STRANGER = 0
    GUEST = 1
    OWNER = 2
    """May answer approvals."""
    ME = 3
    """The person whose terminal this is."""


@dataclass(frozen=True)
class Person:
    platform: str
    id: str
    name: str
    code: str | None
    """None once they are paired."""
    me: bool

    @classmethod
    def of(cls, row: Row) -> Person:
        return cls(row[0], row[1], row[2], row[3], me=bool(row[4]))


class Access:
    """Pairings and lists are read for every message, so that a change needs no restart."""

    def __init__(self, runtime: Runtime, platform: str) -> None:
        self._store, self._platform = Store.of(runtime), platform
        self._runtime = runtime
        self._allow, self._owners_setting = access_settings(platform)
        self._me = me_setting(platform)
        if "*" in self._owners:
            raise UsageError(f"{self._owners_setting.name} cannot be *. List the id of each owner.")
        if "*" in self.me:
            raise UsageError(f"{self._me.name} cannot be *. List your own ids.")

    @property
    def me(self) -> tuple[str, ...]:
        return self._runtime.settings[self._me]

    @property
    def _allowed(self) -> set[str]:
        return {id.lower() for id in self._runtime.settings[self._allow]}

    @property
    def _owners(self) -> set[str]:
        return {id.lower() for id in self._runtime.settings[self._owners_setting]}

    async def role(self, sender: Sender, chat_id: str) -> Role:
        self._runtime.refresh_settings()
        ids = {id.lower() for id in (sender.id, *sender.other_ids)} - {"*"}
        sql = "SELECT me FROM chimera_people WHERE platform = ? AND id = ? AND code IS NULL"
        paired = await self._store.look_up(sql, self._platform, sender.id)
        if ids & {id.lower() for id in self.me} or (paired and paired[0][0]):
            return Role.ME
        if ids & self._owners:
            return Role.OWNER
        if ids & self._allowed or paired:
            return Role.GUEST if self._owners else Role.OWNER
        return Role.GUEST if self._allowed & {"*", chat_id.lower()} else Role.STRANGER

    async def note(self, message: Incoming) -> None:
        """Keep who speaks in which chat, for work that goes to a chat later."""
        chat = chat_key(self._platform, message.chat_id)
        for id in (message.sender.id, *message.sender.other_ids):
            await self._store.query(
                "INSERT INTO chimera_speakers VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (chat, id) DO UPDATE SET seen = excluded.seen",
                *(chat, id, self._platform, int(message.direct), time.time()),
            )

    async def standing(self, chat_id: str) -> Role:
        """Return the highest role that anyone who has spoken in a chat has now."""
        sql = "SELECT id, direct FROM chimera_speakers WHERE chat = ?"
        speakers = await self._store.query(sql, chat_key(self._platform, chat_id))
        highest = Role.STRANGER
        for id, direct in speakers or [(chat_id, True)]:
            role = await self.role(Sender(id), chat_id)
            highest = max(highest, role if direct else min(role, Role.OWNER))
        return highest

    async def own_chats(self) -> list[tuple[float, str]]:
        """Return the direct chats of `Role.ME`, each after the time of its last message."""
        paired = [p.id for p in await people(self._store) if p.me and p.platform == self._platform]
        sql = (
            "SELECT seen, chat FROM chimera_speakers"
            " WHERE platform = ? AND direct = 1 AND lower(id) = ?"
        )
        chats = []
        for id in (*self.me, *paired):
            chats += await self._store.query(sql, self._platform, id.lower())
        return chats

    async def invite(self, sender: Sender) -> str | None:
        """Return a new pairing code, or None if the stranger has one or too many are waiting."""
        query, now = self._store.query, time.time()
        await _expire(self._store)
        rows = await query(
            "INSERT INTO chimera_people SELECT ?, ?, ?, ?, ?, 0 WHERE"
            " (SELECT COUNT(*) FROM chimera_people WHERE platform = ? AND code IS NOT NULL) < ?"
            " ON CONFLICT DO NOTHING RETURNING code",
            *(self._platform, sender.id, display_name(sender), new_code(8), now),
            *(self._platform, _MOST_WAITING),
        )
        return rows[0][0] if rows else None

    async def advice(self) -> str:
        """Say what the operator should know about who may talk, if anything."""
        if "*" in self._allowed:
            return f"{self._allow.name} is *, so anyone can use the agent and its tools."
        paired = [p for p in await people(self._store) if not p.code]
        listed = self._allowed or self._owners or self.me
        if listed or any(p.platform == self._platform for p in paired):
            return ""
        return (
            "nobody may talk yet. Write to the bot, then run `chimera serve pair CODE` with the "
            f"code that it gives you. Or list ids in {self._allow.name}."
        )


def display_name(sender: Sender) -> str:
    return cli.one_line("".join(filter(str.isprintable, sender.name)), 60)


async def people(store: Store) -> list[Person]:
    """Return those who are paired, and those who are waiting to be."""
    await _expire(store)
    rows = await store.query(f"SELECT {_PERSON} FROM chimera_people ORDER BY since")
    return [Person.of(row) for row in rows]


async def waiting(store: Store, code: str) -> Person:
    """Return the person who was given a code."""
    await _expire(store)
    sql = f"SELECT {_PERSON} FROM chimera_people WHERE code = ?"
    return _holder(code, await store.query(sql, code.strip().upper()))


async def pair(store: Store, code: str, *, me: bool = False) -> Person:
    await _expire(store)
    rows = await store.query(
        "UPDATE chimera_people SET code = NULL, since = ?, me = ? WHERE code = ?"
        f" RETURNING {_PERSON}",
        *(time.time(), int(me), code.strip().upper()),
    )
    return _holder(code, rows)


def _holder(code: str, rows: list[Row]) -> Person:
    if not rows:
        raise UsageError(
            f"Nobody is waiting with the code {cli.one_line(code, 40)}. A code lasts an hour, and "
            "belongs to the home in which `serve` runs. `chimera serve pair` lists them."
        )
    return Person.of(rows[0])


async def unpair(store: Store, platform: str, id: str) -> Person:
    sql = f"DELETE FROM chimera_people WHERE platform = ? AND id = ? RETURNING {_PERSON}"
    if not (rows := await store.query(sql, platform.lower(), id)):
        raise UsageError(f"{id} is not paired on {platform}. `chimera serve pair` lists who is.")
    return Person.of(rows[0])


async def _expire(store: Store) -> None:
    sql = "DELETE FROM chimera_people WHERE code IS NOT NULL AND since < ?"
    await store.query(sql, time.time() - _CODE_SECONDS)
