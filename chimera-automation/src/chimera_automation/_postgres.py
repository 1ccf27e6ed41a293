"""The database on PostgreSQL: a few connections, which wait out a restart of the server."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import psycopg
from psycopg.rows import dict_row

from chimera import files
from chimera.errors import ChimeraError, UsageError
from chimera_automation import _tables
from chimera_automation._database import Database, Row

_T = TypeVar("_T")
_Connection = psycopg.Connection[Row]

_CONNECTIONS = 8
_LOCK = "SELECT pg_advisory_xact_lock(hashtext(%s))"


class Postgres(Database):
    url: str

    def __init__(self, url: str) -> None:
        self.url = url
        self._idle: list[_Connection] = []
        self._room = threading.BoundedSemaphore(_CONNECTIONS)
        self._current = threading.local()
        self._reached = False

    def now(self) -> float:
        return float(self.query("SELECT extract(epoch FROM clock_timestamp()) AS now")[0]["now"])

    def atomically(self, work: Callable[[], _T], lock: str = "jobs") -> _T:
        def run(connection: _Connection) -> _T:
            with connection.transaction():
                connection.execute(_LOCK, [f"chimera.{lock}"])
                return work()

        return self._using(run)

    def _query(self, sql: str, values: list[object]) -> list[Row]:
        def run(connection: _Connection) -> list[Row]:
            cursor = connection.execute(sql.replace("?", "%s").encode(), values)
            return cursor.fetchall() if cursor.description else []

        return self._using(run)

    def _using(self, work: Callable[[_Connection], _T]) -> _T:
        if held := getattr(self._current, "connection", None):
            return work(held)
        started, pause = time.monotonic(), 0.02
        while True:
            try:
                with self._room:
                    return self._once(work)
            except psycopg.OperationalError as error:
                # A server that was never reached is more likely a wrong address than a restart.
                if not self._reached or time.monotonic() - started > self.patience:
                    cause = str(error).strip().partition("\n")[0]
                    raise ChimeraError(
                        f"Cannot reach the database of CHIMERA_DATABASE_URL: {cause}"
                    ) from None
            time.sleep(pause)
            pause = min(pause * 2, 0.5)

    def _once(self, work: Callable[[_Connection], _T]) -> _T:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        self._current.connection = connection
        try:
            return work(connection)
        finally:
            self._current.connection = None
            if not connection.closed:
                self._idle.append(connection)

    def _connect(self) -> _Connection:
        try:
            connection = psycopg.connect(
                self.url,
                autocommit=True,
                row_factory=dict_row,
                connect_timeout=10,
                # A machine that vanished must not hold a lock, or a statement, for ever.
                tcp_user_timeout=30_000,
                keepalives_idle=15,
            )
        except psycopg.ProgrammingError:  # Its message could quote the password.
            raise UsageError(
                "CHIMERA_DATABASE_URL is not a valid address. "
                "Use postgresql://user:password@host/database, with the password percent-encoded."
            ) from None
        try:
            connection.execute("SET idle_in_transaction_session_timeout = '30s'")
            if not self._reached:
                _migrate(connection)
        except BaseException:
            connection.close()
            raise
        self._reached = True
        return connection

    async def close(self) -> None:
        self.patience = 0
        while self._idle:
            self._idle.pop().close()


class Locks(Postgres):
    """Named locks of one connection, which the server releases when this process dies.

    One thread uses the connection, so calls happen in order even if their callers are cancelled.
    """

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._thread = ThreadPoolExecutor(1, "chimera-locks")
        self._held: set[str] = set()

    async def take(self, name: str) -> bool:
        def work(connection: _Connection) -> bool:
            if taken := _try_lock(connection, name):
                self._held.add(name)
            return taken

        return await self._call(work)

    async def confirm(self, name: str) -> None:
        """Raise if the lock went to another process while the server was away."""

        def work(connection: _Connection) -> bool:
            connection.execute("SELECT 1")
            return name in self._held

        if not await self._call(work):
            raise ChimeraError(f"Another process took {name} while the database was away.")

    async def release(self, name: str) -> None:
        def work(connection: _Connection) -> None:
            if name in self._held:
                connection.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])
                self._held.remove(name)

        await self._call(work)

    async def _call(self, work: Callable[[_Connection], _T]) -> _T:
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._using, work)))

    def _connect(self) -> _Connection:
        connection = super()._connect()
        self._held = {name for name in self._held if _try_lock(connection, name)}
        return connection

    async def close(self) -> None:
        self.patience = 0
        await asyncio.to_thread(self._thread.shutdown)
        await super().close()


def _try_lock(connection: _Connection, name: str) -> bool:
    sql = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0)) AS taken"
    return bool(connection.execute(sql, [name]).fetchall()[0]["taken"])


def _migrate(connection: _Connection) -> None:
    scripts = _tables.scripts("BIGSERIAL PRIMARY KEY")
    with connection.transaction():
        connection.execute(_LOCK, ["chimera.format"])
        connection.execute("CREATE TABLE IF NOT EXISTS chimera_format (version INTEGER NOT NULL)")
        version = len(connection.execute("SELECT version FROM chimera_format").fetchall())
        files.check_version(version, len(scripts), "The database of CHIMERA_DATABASE_URL")
        for number, script in list(enumerate(scripts, 1))[version:]:
            connection.execute(script.encode())
            connection.execute("INSERT INTO chimera_format VALUES (%s)", [number])
