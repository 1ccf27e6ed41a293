"""A `Database` on PostgreSQL. A plugin that imports this depends on psycopg and psycopg-pool."""

from __future__ import annotations

import asyncio
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from chimera import files
from chimera.database import Database, Schema
from chimera.errors import ChimeraError, UsageError

_T = TypeVar("_T")
_Connection = psycopg.Connection[tuple[Any, ...]]

_CONNECTIONS = 8
_WAIT_SECONDS = 0.5
_CLOCK = "extract(epoch FROM clock_timestamp())::float8"
_LOCK = "SELECT pg_advisory_xact_lock(hashtext(%s))"
_CONNECTION_LOST = (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout)
# The address may set these otherwise.
_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "connect_timeout": 10,
    # A machine that vanished must not hold a lock, or a statement, for ever.
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 15,
}

# The pool warns of each failed attempt. Callers get one error instead.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class Postgres(Database):
    """A pool of connections to the server of CHIMERA_DATABASE_URL."""

    url: str

    def __init__(self, schema: Schema, url: str) -> None:
        self.url = re.sub(r"^postgres(ql)?\+\w+:", "postgresql:", url)  # As SQLAlchemy spells it.
        self._schema = schema
        self._pool: ConnectionPool[_Connection] | None = None
        self._opening = threading.Lock()
        self._current = threading.local()
        self._options = {name: value for name, value in _OPTIONS.items() if f"{name}=" not in url}
        self._reached = self._migrated = False

    def atomically(self, work: Callable[[], _T], lock: str = "jobs") -> _T:
        def run(connection: _Connection) -> _T:
            with connection.transaction():
                connection.execute(_LOCK, [f"chimera.{lock}"])
                return work()

        return self._using(run)

    def close(self) -> None:
        self.patience = 0
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def _execute(self, sql: str, values: list[object]) -> tuple[list[str], list[tuple[Any, ...]]]:
        statement = sql.replace("?", "%s").replace("clock()", _CLOCK).encode()

        def run(connection: _Connection) -> tuple[list[str], list[tuple[Any, ...]]]:
            cursor = connection.execute(statement, values)
            if not cursor.description:
                return [], []
            return [column.name for column in cursor.description], cursor.fetchall()

        return self._using(run)

    def _using(self, work: Callable[[_Connection], _T]) -> _T:
        """Run `work` on this thread's connection, or borrow one and wait out a restart."""
        if held := getattr(self._current, "connection", None):
            return work(held)
        started, pause = time.monotonic(), 0.02
        while True:
            try:
                with self._borrowed() as self._current.connection:
                    return work(self._current.connection)
            except psycopg.ProgrammingError as error:
                raise _failure("use", error) from None
            except _CONNECTION_LOST as error:
                # A server that was never reached is more likely a wrong address than a restart.
                may_repeat = self._schema.repeatable and self._was_reached()
                if not may_repeat or time.monotonic() - started > self.patience:
                    raise _failure("reach", error) from None
            finally:
                self._current.connection = None
            time.sleep(pause)
            pause = min(pause * 2, _WAIT_SECONDS)

    def _was_reached(self) -> bool:
        return self._reached

    @contextmanager
    def _borrowed(self) -> Iterator[_Connection]:
        pool = self._opened()
        while True:
            try:
                connection = pool.getconn(timeout=_WAIT_SECONDS)
                break
            except PoolTimeout:
                # The pool does not say whether it is busy or the server is away. This raises why.
                self._connect().close()
        try:
            yield connection
        finally:
            pool.putconn(connection)

    def _opened(self) -> ConnectionPool[_Connection]:
        with self._opening:
            if self._pool is None:
                self._connect().close()
                self._pool = ConnectionPool(
                    self.url,
                    kwargs=self._options,
                    min_size=0,
                    max_size=_CONNECTIONS,
                    configure=_configure,
                    # Work that cannot be repeated must not meet a dead connection.
                    check=None if self._schema.repeatable else ConnectionPool.check_connection,
                    reconnect_timeout=_WAIT_SECONDS,
                    open=True,
                )
            return self._pool

    def _connect(self) -> _Connection:
        """Open a connection outside the pool. The first one brings the tables up to date."""
        try:
            connection = psycopg.connect(self.url, **self._options)
        except psycopg.ProgrammingError:  # Its message could quote the password.
            raise UsageError(
                "CHIMERA_DATABASE_URL is not a valid address. "
                "Use postgresql://user:password@host/database, with the password percent-encoded."
            ) from None
        self._reached = True
        try:
            _configure(connection)
            if not self._migrated:
                _migrate(connection, self._schema)
        except BaseException:
            connection.close()
            raise
        self._migrated = True
        return connection


class Locks(Postgres):
    """Named locks of one connection, which the server releases when this process dies.

    One thread uses the connection, so calls happen in order even if their callers are cancelled.
    Once the database `beside` it has reached the server, it too waits out an outage.
    """

    def __init__(self, schema: Schema, url: str, beside: Database | None = None) -> None:
        super().__init__(schema, url)
        self._beside = beside
        self._thread = ThreadPoolExecutor(1, "chimera-locks")
        self._connection: _Connection | None = None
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

    def close(self) -> None:
        super().close()
        self._thread.shutdown()
        if self._connection:
            self._connection.close()

    async def _call(self, work: Callable[[_Connection], _T]) -> _T:
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._using, work)))

    def _was_reached(self) -> bool:
        return self._reached or (isinstance(self._beside, Postgres) and self._beside._reached)

    @contextmanager
    def _borrowed(self) -> Iterator[_Connection]:
        """Use no pool, which would replace an idle or old connection, and so drop its locks."""
        if self._connection is None or self._connection.closed:
            connection = self._connect()
            self._held = {name for name in self._held if _try_lock(connection, name)}
            self._connection = connection
        yield self._connection


def _configure(connection: _Connection) -> None:
    connection.execute("SET idle_in_transaction_session_timeout = '30s'")


def _failure(verb: str, error: psycopg.Error) -> ChimeraError:
    cause = str(error).strip().partition("\n")[0]
    return ChimeraError(f"Cannot {verb} the database of CHIMERA_DATABASE_URL: {cause}")


def _try_lock(connection: _Connection, name: str) -> bool:
    sql = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
    return bool(connection.execute(sql, [name]).fetchall()[0][0])


def _migrate(connection: _Connection, schema: Schema) -> None:
    """Run the scripts that the database has not had. Its format table has a row for each."""
    table = schema.format_table or f"chimera_{schema.file.partition('.')[0]}_format"
    with connection.transaction():
        connection.execute(_LOCK, ["chimera.format"])
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {table} (version INTEGER NOT NULL)".encode()
        )
        version = connection.execute(f"SELECT 1 FROM {table}".encode()).rowcount
        files.check_version(version, len(schema.scripts), "The database of CHIMERA_DATABASE_URL")
        for number, script in enumerate(schema.scripts[version:], version + 1):
            connection.execute(script.replace("SERIAL_KEY", "BIGSERIAL PRIMARY KEY").encode())
            connection.execute(f"INSERT INTO {table} VALUES (%s)".encode(), [number])
