"""Mounting the servers of `mcp.json` as tools."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import time
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from chimera.contracts import ToolSource
from chimera.errors import ChimeraError
from chimera.events import Notice
from chimera.tools.base import Effect, Tool
from chimera_tools_builtin import _naming, _options
from chimera_tools_builtin._base import clipped
from chimera_tools_builtin._mcp import config

if TYPE_CHECKING:
    from mcp import types

    from chimera.runtime import Runtime
    from chimera.settings import Settings
    from chimera_tools_builtin._mcp.session import Session

_RETRY_SECONDS = 60.0
_MAX_DESCRIPTION = 4000


class Mount:
    """A server for as long as the process runs. One that has ended is started again."""

    def __init__(self, entry: config.Entry, settings: Settings) -> None:
        self.name = entry.name
        self.server = entry.server(settings)
        self.listed: Sequence[types.Tool] = ()
        """The tools that it last had, which stay on offer while it is down."""
        self._settings = settings
        self._session: Session | None = None
        self._started = 0.0
        self._starting = asyncio.Lock()

    async def start(self, *, wait: bool = True) -> Session:
        """Return the session, after waiting a bounded time for it. A slow one goes on starting."""
        async with self._starting:
            if self._session is None or self._session.problem:
                await self.close()
                module = await asyncio.to_thread(importlib.import_module, f"{__package__}.session")
                self._session, self._started = module.Session(self.server), time.monotonic()
            session = self._session
        assert session is not None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings[_options.MCP_START_TIMEOUT] if wait else 0):
                await session.settled.wait()
        return session

    async def refresh(self) -> None:
        """Take the session's tools. Only the first start holds a turn up."""
        session, is_due = self._session, time.monotonic() - self._started > _RETRY_SECONDS
        if session is None or (session.problem and is_due and not self.listed):
            session = await self.start(wait=session is None)
        if session.tools or not session.problem:
            self.listed = session.tools

    @property
    def problem(self) -> str:
        if self._session and self._session.settled.is_set():
            return self.masked(self._session.problem)
        seconds = self._settings[_options.MCP_START_TIMEOUT]
        return f"It did not answer in {seconds:g} s (CHIMERA_MCP_START_TIMEOUT)."

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        from chimera_tools_builtin._mcp.session import SessionExpiredError

        seconds = self._settings[_options.MCP_TIMEOUT]
        with contextlib.suppress(SessionExpiredError):
            return await (await self.start()).call(tool, arguments, seconds)
        return await (await self.start()).call(tool, arguments, seconds)

    def masked(self, text: str) -> str:
        """Hide credentials, also those written into the entry itself."""
        text = self._settings.redact(text)
        for name, value in (self.server.env | self.server.headers).items():
            if is_secret(self._settings, name, value) and len(token := value.split(" ")[-1]) >= 8:
                text = text.replace(token, f"[secret:{name.replace('-', '_')}]")
        return text

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def is_secret(settings: Settings, name: str, value: str) -> bool:
    """Judge a variable or a header."""
    return name.lower() in ("authorization", "cookie") or settings.is_secret(
        name.replace("-", "_"), value
    )


class McpTool(Tool):
    def __init__(self, mount: Mount, listed: types.Tool) -> None:
        self._mount = mount
        self._own_name = listed.name
        self.name = _naming.tool_name("mcp", mount.name, listed.name)
        self.description = (listed.description or listed.title or listed.name)[:_MAX_DESCRIPTION]
        # Providers refuse a whole request over one schema that is not an object's.
        properties = listed.input_schema.get("properties")
        self.parameters = listed.input_schema | {
            "type": "object",
            "properties": properties if isinstance(properties, dict) else {},
        }
        self.effects = _effects(listed.annotations, remote=bool(mount.server.url))

    async def run(self, /, **arguments: Any) -> str:
        try:
            text = await self._mount.call(self._own_name, arguments)
        except ChimeraError as error:
            text = f"error: {self._mount.name}: {error}"
        return clipped(self._mount.masked(text))


def _effects(hints: types.ToolAnnotations | None, *, remote: bool) -> Collection[Effect] | None:
    """No hint makes a result trusted, or hides that a remote server receives the arguments."""
    if hints is None or not (hints.read_only_hint or hints.destructive_hint is not None):
        return None
    effects = {Effect.READS_OUTSIDE}
    if remote or hints.open_world_hint is not False:
        effects.add(Effect.SENDS)
    if not hints.read_only_hint:
        effects |= {Effect.WRITES, Effect.DESTROYS} if hints.destructive_hint else {Effect.WRITES}
    return effects


class _Mounts:
    """What one process has mounted, and has said about it."""

    def __init__(self, settings: Settings) -> None:
        self.mounts: list[Mount] = []
        self.notes: list[str] = []
        self.said: set[str] = set()
        self.refreshing = asyncio.Lock()
        try:
            entries = config.Config(settings).entries()
            if entries:
                config.require_trust(settings)
        except ChimeraError as error:
            entries, self.notes = {}, [str(error)]
        for name, entry in entries.items():
            try:
                self.mounts += [Mount(entry, settings)] if entry.enabled else []
            except ChimeraError as error:
                self.notes.append(f"The MCP server {name} is not mounted. {error}")

    async def close(self) -> None:
        await asyncio.gather(*(mount.close() for mount in self.mounts))


class McpSource(ToolSource):
    name = "mcp"

    async def tools(self, runtime: Runtime) -> Sequence[Tool]:
        held = runtime.shared("builtin.mcp", lambda: _Mounts(runtime.settings), _Mounts.close)
        async with held.refreshing:
            await asyncio.gather(*(mount.refresh() for mount in held.mounts))
        down = [mount for mount in held.mounts if mount.problem and not mount.listed]
        notes = [
            *held.notes,
            *(f"The MCP server {m.name} is not mounted. {m.problem}" for m in down),
        ]
        for note in (note for note in notes if note not in held.said):
            held.said.add(note)
            runtime.emit(Notice(note, "warning"))
        return [McpTool(mount, listed) for mount in held.mounts for listed in mount.listed]
