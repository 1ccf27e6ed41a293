"""The gateway's own records: in `<home>/server.db`, or in PostgreSQL for several gateways."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from chimera.database import Database, Schema, Sqlite

if TYPE_CHECKING:
    from chimera.runtime import Runtime

Row = tuple[Any, ...]

# The format version is the number of scripts, so a released one is never changed.
_SCRIPTS = (
    """
    CREATE TABLE chimera_chats (chat TEXT PRIMARY KEY, thread TEXT NOT NULL);
    CREATE TABLE chimera_facts (chat TEXT, digest TEXT, fact TEXT, PRIMARY KEY (chat, digest));
    CREATE TABLE chimera_fact_copies (chat TEXT, home TEXT, digests TEXT, PRIMARY KEY (chat, home));
    CREATE TABLE chimera_people (
        platform TEXT NOT NULL,
        id TEXT NOT NULL,
        name TEXT NOT NULL,
        code TEXT UNIQUE,
        since DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (platform, id)
    );
    CREATE TABLE chimera_questions (
        code TEXT PRIMARY KEY,
        chat TEXT NOT NULL,
        answer TEXT,
        expires DOUBLE PRECISION NOT NULL
    );
    CREATE TABLE chimera_messages (
        chat TEXT NOT NULL,
        id TEXT NOT NULL,
        received DOUBLE PRECISION NOT NULL,
        platform TEXT NOT NULL,
        state TEXT NOT NULL,
        content TEXT NOT NULL,
        reply TEXT NOT NULL,
        gateway TEXT NOT NULL,
        lease DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (chat, id)
    );
    CREATE INDEX chimera_messages_open ON chimera_messages (platform, chat) WHERE state <> 'done'
    """,
    """
    ALTER TABLE chimera_people ADD COLUMN me INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE chimera_speakers (
        chat TEXT NOT NULL,
        id TEXT NOT NULL,
        platform TEXT NOT NULL,
        direct INTEGER NOT NULL,
        seen DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (chat, id)
    );
    CREATE TABLE chimera_sent (
        chat TEXT NOT NULL,
        sent DOUBLE PRECISION NOT NULL,
        content TEXT NOT NULL,
        PRIMARY KEY (chat, sent)
    )
    """,
)
_SCHEMA = Schema("server.db", _SCRIPTS)


class Store:
    """One thread runs the statements, so they run in the order in which they were given."""

    def __init__(self, runtime: Runtime) -> None:
        url = runtime.settings.raw("CHIMERA_DATABASE_URL")
        self.shared = bool(url)
        self._thread = ThreadPoolExecutor(1, "chimera-server")
        self._reader = Sqlite(_SCHEMA, runtime.home / _SCHEMA.file)
        self._database: Database = Sqlite(_SCHEMA, runtime.home / _SCHEMA.file)
        if url:
            from chimera.postgres import Postgres

            self._database = Postgres(_SCHEMA, url)

    @classmethod
    def of(cls, runtime: Runtime) -> Store:
        return runtime.shared("server.store", lambda: cls(runtime), cls.close)

    async def query(self, sql: str, *values: object) -> list[Row]:
        """Run one statement, with `?` for each value. It runs even if its caller is cancelled."""
        running = self._thread.submit(self._database.rows, sql, *values)
        return await asyncio.shield(asyncio.wrap_future(running))

    async def look_up(self, sql: str, *values: object) -> list[Row]:
        """Read by key. SQLite's readers never wait, so that needs no other thread."""
        if self.shared:
            return await self.query(sql, *values)
        return self._reader.rows(sql, *values)

    async def close(self) -> None:
        self._thread.submit(self._database.close)
        await asyncio.to_thread(self._thread.shutdown)
        self._reader.close()
