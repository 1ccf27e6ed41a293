"""Threads in PostgreSQL, so that several gateways share their chats."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from chimera.database import Database, Row
from chimera.postgres import Locks
from chimera.threads import Record, StoredThread, ThreadStore
from chimera_automation._database import SCHEMA

_POLL_SECONDS = 0.05
_APPEND = (
    "INSERT INTO chimera_threads (id, thread, record, created)"
    " SELECT ? || n, ?, record, clock()"
    " FROM unnest(?::text[]) WITH ORDINALITY AS batch (record, n) ORDER BY n"
    " ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING number"
)
_LIST = (
    "SELECT t.thread, t.record, g.updated FROM chimera_threads t JOIN"
    " (SELECT MIN(number) AS first, MAX(created) AS updated FROM chimera_threads GROUP BY thread) g"
    " ON t.number = g.first ORDER BY g.updated DESC"
)


class PostgresThreadStore(ThreadStore):
    name = "postgres"

    def __init__(self, db: Database, url: str) -> None:
        self._db = db
        self._locks = Locks(SCHEMA, url, beside=db)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, thread: str) -> AsyncIterator[None]:
        async with self._queues.setdefault(thread, asyncio.Lock()):
            try:
                while not await self._locks.take(thread):
                    await asyncio.sleep(_POLL_SECONDS)
                yield
            finally:
                await self._locks.release(thread)

    async def read(self, thread: str, cursor: int = 0) -> tuple[Sequence[Record], int]:
        # The record at the cursor comes too, to tell a quiet thread from a deleted one.
        sql = "SELECT * FROM chimera_threads WHERE thread = ? AND number >= ? ORDER BY number"
        rows = await self._query(sql, thread, cursor)
        if cursor and (not rows or rows[0]["number"] != cursor):
            return (), 0
        records = [json.loads(row["record"]) for row in rows if row["number"] > cursor]
        return records, rows[-1]["number"] if rows else 0

    async def append(self, thread: str, records: Sequence[Record]) -> int:
        if not records:
            return (await self.read(thread))[1]
        await self._locks.confirm(thread)
        texts = [json.dumps(record, default=str) for record in records]
        rows = await self._query(_APPEND, f"{os.urandom(12).hex()}.", thread, texts)
        return int(max(row["number"] for row in rows))

    async def threads(self) -> AsyncIterator[StoredThread]:
        for row in await self._query(_LIST):
            yield StoredThread(row["thread"], row["updated"], json.loads(row["record"]))

    async def delete(self, thread: str) -> None:
        await self._query("DELETE FROM chimera_threads WHERE thread = ?", thread)

    async def close(self) -> None:
        await asyncio.to_thread(self._locks.close)

    async def _query(self, sql: str, *values: object) -> list[Row]:
        return await asyncio.to_thread(self._db.query, sql, *values)
