"""The gateway's own records: in `<home>/server.db`, or in PostgreSQL for several gateways."""

from __future__ import annotations

import asyncio
import re
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from chimera import files
from chimera.errors import ChimeraError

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
)


class Store:
    """One connection on one thread, so statements run in the order in which they were given."""

    def __init__(self, runtime: Runtime) -> None:
        url = runtime.settings.raw("CHIMERA_DATABASE_URL") or ""
        self._url = re.sub(r"^postgres(ql)?\+\w+:", "postgresql:", url)  # As SQLAlchemy spells it.
        self.shared = bool(url)
        self._path = runtime.home / "server.db"
        self._thread = ThreadPoolExecutor(1, "chimera-server")
        self._connection: Any = None
        self._reader: Any = None

    @classmethod
    def of(cls, runtime: Runtime) -> Store:
        return runtime.shared("server.store", lambda: cls(runtime), cls.close)

    async def query(self, sql: str, *values: object) -> list[Row]:
        """Run one statement, with `?` for each value. It runs even if its caller is cancelled."""
        run = self._on_postgres if self.shared else self._on_sqlite
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(run, sql, values)))

    async def look_up(self, sql: str, *values: object) -> list[Row]:
        """Read by key. SQLite's readers never wait, so that needs no other thread."""
        if self.shared:
            return await self.query(sql, *values)
        with self._explained():
            self._reader = self._reader or files.open_database(self._path, *_SCRIPTS)
            return list(self._reader.execute(sql, values))

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown)
        for connection in filter(None, (self._reader, self._connection)):
            connection.close()

    def _on_sqlite(self, sql: str, values: Row) -> list[Row]:
        with self._explained():
            self._connection = self._connection or files.open_database(self._path, *_SCRIPTS)
            return list(self._connection.execute(sql, values))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise ChimeraError(f"Cannot use {self._path}: {error}.") from None

    def _on_postgres(self, sql: str, values: Row) -> list[Row]:
        import psycopg

        try:
            cursor = self._live_connection().execute(sql.replace("?", "%s"), values)
        except (psycopg.OperationalError, psycopg.ProgrammingError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ChimeraError(f"The gateway's database is out of reach: {cause}") from None
        return list(cursor) if cursor.description else []

    def _live_connection(self) -> Any:
        import psycopg

        if self._connection:
            try:
                # Asked first, so that a statement that may have committed is never repeated.
                self._connection.execute("")
                return self._connection
            except psycopg.OperationalError:
                self._connection = None
        connection = psycopg.connect(
            self._url, autocommit=True, connect_timeout=10, tcp_user_timeout=30_000
        )
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(hashtext('chimera.server'))")
            connection.execute("CREATE TABLE IF NOT EXISTS chimera_server_format (number INTEGER)")
            done = connection.execute("SELECT 1 FROM chimera_server_format").rowcount
            files.check_version(done, len(_SCRIPTS), "The gateway's database")
            for number in range(done, len(_SCRIPTS)):
                connection.execute(_SCRIPTS[number].encode())
                connection.execute("INSERT INTO chimera_server_format VALUES (%s)", [number + 1])
        self._connection = connection
        return connection
