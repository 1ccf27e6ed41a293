"""One connection to one server, from its start to its end."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import os
import threading
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)

from chimera.errors import ChimeraError
from chimera_tools_builtin._mcp.config import Server

_MAX_TOOLS = 2000
_MAX_PAGES = 200
_KEPT_BYTES = 4000
_UNSURE = "The call may have taken effect."

_log = logging.getLogger("chimera.mcp")


class SessionExpiredError(ChimeraError):
    """The server has forgotten the session, and so did not run the call."""


class Session:
    """It lives in a task of its own, because the library's task groups cannot change task."""

    def __init__(self, server: Server) -> None:
        self.tools: list[types.Tool] = []
        self.problem = ""
        """Why it ended, in a sentence."""
        self.settled = asyncio.Event()
        """Set once it has listed its tools, or has ended."""
        self._server = server
        self._client: Client | None = None
        self._scope = anyio.CancelScope()
        self._changed = asyncio.Event()
        self._said = b""
        self._status = 0
        # The library logs a traceback for each stray line that a server prints.
        if not _log.isEnabledFor(logging.DEBUG):
            for name in ("mcp.client", "client"):
                logging.getLogger(name).setLevel(logging.CRITICAL)
        self._task = asyncio.create_task(self._live())

    async def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> str:
        if self._client is None or self.problem:
            raise ChimeraError(self.problem or "It has not finished starting.")
        try:
            async with asyncio.timeout(seconds or None):
                result = await self._client.call_tool(tool, arguments)
        except SessionNotFoundError:
            self.problem = "It ended the session."
            raise SessionExpiredError(self.problem) from None
        except (TimeoutError, RequestTimeoutError):
            raise ChimeraError(
                f"No answer in {seconds:g} s (CHIMERA_MCP_TIMEOUT). {_UNSURE}"
            ) from None
        except ConnectionClosedError as error:
            await self.close()
            raise ChimeraError(f"{self._explained(error)} {_UNSURE}") from None
        except (MCPError, ValueError) as error:
            raise ChimeraError(str(error)) from None
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ChimeraError(text or "The tool failed, and did not say why.")
        return text or "(no output)"

    async def close(self) -> None:
        # Not `Task.cancel`, which would cut short the library's ending of the process.
        self._scope.cancel()
        await asyncio.wait([self._task])

    async def _live(self) -> None:
        try:
            with self._scope:
                transport = self._http() if self._server.url else self._stdio()
                async with Client(
                    transport, cache=None, validate_tool_results=False, message_handler=self._heard
                ) as client:
                    self.tools, self._client = await _listed(client), client
                    self.settled.set()
                    while await self._changed.wait():
                        self._changed.clear()
                        with contextlib.suppress(MCPError, ChimeraError, ValueError):
                            self.tools = await _listed(client)
        except Exception as error:  # A stranger's server can make the library raise anything.
            _log.debug("an MCP server failed", exc_info=True)
            self.problem = self._explained(error)
        finally:
            self.problem = self.problem or self._explained(None)
            self.settled.set()

    async def _heard(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._changed.set()

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        (command, *arguments), server = self._server.argv, self._server
        given = StdioServerParameters(
            command=command, args=arguments, env=server.env, cwd=server.cwd
        )
        relay, relayed = anyio.create_memory_object_stream[Any]()

        async def watch(messages: Any) -> None:
            """Notice an exit between calls, so that the next one goes to a new process."""
            with relay, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await relay.send(message)
                self.problem = self._explained(None)

        async with (
            self._errors() as errors,
            stdio_client(given, errors) as (read, write),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(watch, read)
            yield relayed, write
            tasks.cancel_scope.cancel()

    @contextlib.asynccontextmanager
    async def _errors(self) -> AsyncIterator[Any]:
        """Yield a standard error whose end is kept, off the user's screen and off the disk."""
        reading, writing = os.pipe()

        def keep() -> None:
            with open(reading, "rb", buffering=0) as pipe:
                while chunk := pipe.read(65536):
                    self._said = (self._said + chunk)[-_KEPT_BYTES:]

        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            with open(writing, "w") as errors:
                yield errors
        finally:
            await asyncio.to_thread(keeper.join, 0.5)  # A child of the server may hold the pipe.

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._status = response.status_code

        url = self._server.url
        async with (
            httpx2.AsyncClient(
                headers=self._server.headers,
                timeout=httpx2.Timeout(30, read=None),
                trust_env=urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"),
                event_hooks={"response": [note]},
            ) as http,
            streamable_http_client(url, http_client=http, keep_open_on_network_error=True) as pair,
        ):
            yield pair

    def _explained(self, error: BaseException | None) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._status >= 400:
            advice = "Check its `headers`." if self._status in (401, 403) else "Check its `url`."
            return f"It answered HTTP {self._status}. {advice}"
        if isinstance(error, OSError) and self._server.argv:
            return f"Cannot run {self._server.argv[0]}: {error.strerror}."
        if error is not None and not isinstance(error, ConnectionClosedError):
            return f"{str(error).rstrip('.') or type(error).__name__}."
        if self._server.url:
            cause = error and error.__cause__
            return f"The connection failed{f' ({cause})' if cause else ''}."
        lines = [line.strip() for line in self._said.decode(errors="replace").splitlines()]
        last = " | ".join([line for line in lines if line][-3:])[-400:]
        return f"It stopped, saying: {last.rstrip('.')}." if last else "It stopped."


async def _listed(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    found: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        found = {tool.name: tool for tool in page.tools} | found
        if len(found) > _MAX_TOOLS:
            raise ChimeraError(f"It has more than the limit of {_MAX_TOOLS:,} tools.")
        if page.next_cursor in (None, "", cursor):
            return [found[name] for name in sorted(found)]  # A stable order keeps prompt caches.
        cursor = page.next_cursor
    raise ChimeraError(f"Its list of tools has more than the limit of {_MAX_PAGES} pages.")


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"[{block.name}: {block.uri}]"
    if not isinstance(block, types.EmbeddedResource):
        return f"[{len(block.data) * 3 // 4:,} bytes of {block.mime_type}, not shown]"
    if isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return f"[{block.resource.uri}: binary data, not shown]"
