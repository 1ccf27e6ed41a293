"""One server for as long as the process runs. It starts when it is first needed."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from chimera.errors import UsageError
from chimera_tools_builtin import _options
from chimera_tools_builtin._mcp.entries import Entry, Server, is_secret
from chimera_tools_builtin._mcp.listing import Cache, Listing
from chimera_tools_builtin._mcp.logins import Login

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_tools_builtin._mcp.session import Session

_T = TypeVar("_T")

_RETRY_SECONDS = 60.0
_RELIST_SECONDS = 5.0


class Mount:
    """Nothing here imports the MCP library, which is slow to load, until the server starts."""

    def __init__(self, runtime: Runtime, entry: Entry, server: Server) -> None:
        self.name = entry.name
        self.entry = entry
        self.server = server
        self._runtime = runtime
        self._settings = runtime.settings
        self._cache = Cache(server)
        self.listing = self._cache.load()
        """What it last offered, which stays on offer while it is not running."""
        self.listed_uris: set[str] = set()
        """The resources that it last listed to the model."""
        self._session: Session | None = None
        self._started = 0.0
        self._starting = asyncio.Lock()

    async def start(self, *, wait: bool = True, auth: Any = None) -> Session:
        """Return the session, after waiting a bounded time for it. A slow one goes on starting."""
        async with self._starting:
            if self._session is None or self._session.problem:
                await self.close()
                self._session, self._started = await self._connect(auth), time.monotonic()
            session = self._session
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings[_options.MCP_START_TIMEOUT] if wait else 0):
                await session.settled.wait()
        return session

    async def ensure_listed(self) -> None:
        """Start it if what it offers is not known. Only the first start holds a turn up."""
        if self.listing is not None:
            return
        if self._session is None:
            await self.start()
        elif self._session.problem and time.monotonic() - self._started > _RETRY_SECONDS:
            await self.start(wait=False)

    async def catch_up(self) -> None:
        """Wait briefly for a change that the server has announced."""
        if self._session and self._session.settled.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._session.current.wait(), _RELIST_SECONDS)

    @property
    def problem(self) -> str:
        if self._session is None:
            return ""
        if self._session.settled.is_set():
            return self.masked(self._session.problem)
        seconds = self._settings[_options.MCP_START_TIMEOUT]
        return f"It did not answer in {seconds:g} s (CHIMERA_MCP_START_TIMEOUT)."

    async def use(self, request: Callable[[Session], Awaitable[_T]]) -> _T:
        """Make a request, and once more on a new session if the server has forgotten this one."""
        session = await self.start()
        if not session.settled.is_set():
            raise UsageError(self.problem)
        from chimera_tools_builtin._mcp.session import SessionExpiredError

        with contextlib.suppress(SessionExpiredError):
            return await request(session)
        return await request(await self.start())

    def masked(self, value: _T) -> _T:
        """Hide credentials in text or JSON data, also the entry's own and its login's."""
        secrets = {}
        for name, given in (self.server.env | self.server.headers).items():
            if is_secret(self._settings, name, given) and len(token := given.split(" ")[-1]) >= 8:
                secrets[token] = name.replace("-", "_")
        if self.server.url:
            secrets |= dict.fromkeys(Login(self._settings, self.server.url).secrets(), "login")
        hidden: _T = _replaced(self._settings.redact_all(value), secrets)
        return hidden

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _connect(self, auth: Any) -> Session:
        await asyncio.to_thread(importlib.import_module, f"{__package__}.session")
        from chimera_tools_builtin._mcp.session import Session
        from chimera_tools_builtin._mcp.transport import Transport

        # Its script may have been edited since the turn began.
        if distrust := self.entry.distrust(self._runtime):
            raise UsageError(distrust)
        transport = Transport(self.name, self.server, self._settings, auth)
        return Session(self.name, transport, self._take)

    def _take(self, listing: Listing) -> None:
        self.listing = Listing(**self.masked(vars(listing)))
        self._cache.store(self.listing)


def _replaced(value: Any, secrets: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, secrets) for item in value]
    if isinstance(value, str):
        for secret, name in secrets.items():
            value = value.replace(secret, f"[secret:{name}]")
    return value
