"""One connection to one server, from its start to its end."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import anyio
from mcp import Client, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)

from chimera.errors import ChimeraError
from chimera.tools.base import ToolResult
from chimera.tools.base import progress as show_progress
from chimera_tools_builtin import _options
from chimera_tools_builtin._mcp import content, elicitation
from chimera_tools_builtin._mcp.listing import Listing
from chimera_tools_builtin._mcp.transport import Transport

if TYPE_CHECKING:
    from chimera.models import Message
    from chimera.runtime import Runtime

_MAX_ITEMS = 2000
_MAX_PAGES = 200
_UNSURE = "The call may have taken effect."
_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)

_log = logging.getLogger("chimera.mcp")


class SessionExpiredError(ChimeraError):
    """The server has forgotten the session, and so did not run the call."""


@dataclass(eq=False)
class _Caller:
    """A request in flight: whose it is, and its time limit."""

    runtime: Runtime
    limit: asyncio.Timeout

    def set_clock(self, *, running: bool) -> None:
        seconds = self.runtime.settings[_options.MCP_TIMEOUT]
        if seconds and not self.limit.expired():
            self.limit.reschedule(asyncio.get_running_loop().time() + seconds if running else None)


class Session:
    """It lives in a task of its own, because the library's task groups cannot change task."""

    def __init__(
        self, name: str, transport: Transport, on_listing: Callable[[Listing], None]
    ) -> None:
        self.problem = ""
        """Why it ended, in a sentence."""
        self.settled = asyncio.Event()
        """Set once it has listed what it offers, or has ended."""
        self.current = asyncio.Event()
        """Clear while it is fetching a listing."""
        self._name = name
        self._transport = transport
        self._on_listing = on_listing
        self._client: Client | None = None
        self._scope = anyio.CancelScope()
        self._changed = asyncio.Event()
        self._callers: list[_Caller] = []
        self._asking = asyncio.Lock()
        # The library logs a traceback for each stray line that a server prints.
        if not _log.isEnabledFor(logging.DEBUG):
            for logger in ("mcp.client", "client"):
                logging.getLogger(logger).setLevel(logging.CRITICAL)
        self._task = asyncio.create_task(self._live())

    async def call(self, runtime: Runtime, tool: str, arguments: dict[str, Any]) -> ToolResult:
        context = contextvars.copy_context()  # The library reports from a task of its own.

        async def report(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            context.run(show_progress, f"{message or count}\n")

        async with self._request(runtime) as client:
            result = await client.call_tool(tool, arguments, progress_callback=report)
        return content.of_call(runtime, result)

    async def read(self, runtime: Runtime, uri: str) -> ToolResult:
        """Read a resource, or with no `uri`, list them."""
        async with self._request(runtime) as client:
            if uri:
                return content.of_resource(runtime, await client.read_resource(uri))
            return content.of_resource_list(await _resources(client))

    async def prompt(self, runtime: Runtime, name: str, arguments: dict[str, str]) -> Message:
        async with self._request(runtime) as client:
            return content.of_prompt(runtime, await client.get_prompt(name, arguments))

    async def close(self) -> None:
        # Not `Task.cancel`, which would cut short the library's ending of the process.
        self._scope.cancel()
        await asyncio.wait([self._task])

    @contextlib.asynccontextmanager
    async def _request(self, runtime: Runtime) -> AsyncIterator[Client]:
        """Give the client for a bounded time, and word whatever goes wrong."""
        if self._client is None or self.problem:
            raise ChimeraError(self.problem or "It has not finished starting.")
        seconds = runtime.settings[_options.MCP_TIMEOUT]
        caller = _Caller(runtime, asyncio.timeout(seconds or None))
        self._callers.append(caller)
        try:
            async with caller.limit:
                yield self._client
        except SessionNotFoundError:
            self.problem = "It ended the session."
            raise SessionExpiredError(self.problem) from None
        except (TimeoutError, RequestTimeoutError):
            raise ChimeraError(
                f"No answer in {seconds:g} s (CHIMERA_MCP_TIMEOUT). {_UNSURE}"
            ) from None
        except (MCPError, ValueError, ChimeraError) as error:
            if self._transport.wants_login:
                await self.close()
                raise ChimeraError(self._transport.explain(None)) from None
            if isinstance(error, ConnectionClosedError):
                await self.close()
                raise ChimeraError(f"{self._transport.explain(error)} {_UNSURE}") from None
            raise ChimeraError(str(error)) from None
        finally:
            self._callers.remove(caller)

    async def _live(self) -> None:
        try:
            with self._scope:
                try:
                    await self._serve()
                except Exception:
                    if self.settled.is_set() or not self._transport.fall_back():
                        raise
                    await self._serve()
        except Exception as error:  # A stranger's server can make the library raise anything.
            _log.debug("an MCP server failed", exc_info=True)
            self.problem = self._transport.explain(error)
        finally:
            self.problem = self.problem or self._transport.explain(None)
            self.settled.set()
            self.current.set()

    async def _serve(self) -> None:
        async with (
            Client(
                self._transport.open(self._ended),
                cache=None,
                validate_tool_results=False,
                message_handler=self._heard,
                elicitation_callback=self._elicit,
            ) as client,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(self._listen, client)
            self._on_listing(await _listing(client))
            self._client = client
            self.settled.set()
            while True:
                if not self._changed.is_set():
                    self.current.set()
                await self._changed.wait()
                self._changed.clear()
                with contextlib.suppress(MCPError, ChimeraError, ValueError):
                    self._on_listing(await _listing(client))

    def _ended(self) -> None:
        """Notice an exit between calls, so that the next one goes to a new session."""
        if self.settled.is_set():
            self.problem = self._transport.explain(None)

    async def _heard(self, message: object) -> None:
        if isinstance(message, _CHANGES):
            self._note_change()

    async def _listen(self, client: Client) -> None:
        """From protocol version 2026-07-28 on, a server announces changes only if asked to."""
        with contextlib.suppress(ListenNotSupportedError, SubscriptionLost, MCPError, TimeoutError):
            async with client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                async for _ in changes:
                    self._note_change()

    def _note_change(self) -> None:
        self.current.clear()
        self._changed.set()

    async def _elicit(self, context: object, params: Any) -> types.ElicitResult:
        """Put the server's question to the person whose call is running."""
        async with self._asking:
            people = {id(caller.runtime.approver): caller.runtime for caller in self._callers}
            if len(people) != 1:  # The question does not say which call it is for.
                return types.ElicitResult(action="cancel")
            self._set_clocks(running=False)
            try:
                return await elicitation.ask(people.popitem()[1], self._name, params)
            finally:
                self._set_clocks(running=True)

    def _set_clocks(self, *, running: bool) -> None:
        for caller in self._callers:
            caller.set_clock(running=running)


async def _listing(client: Client) -> Listing:
    offers = client.server_capabilities
    tools, prompts, has_resources = [], [], False
    if offers.tools:
        tools = await _pages(client.list_tools, "tools")
    # Servers claim these and then fail to list them. Their tools still work.
    with contextlib.suppress(MCPError, ValueError):
        if offers.prompts:
            prompts = await _pages(client.list_prompts, "prompts")
    with contextlib.suppress(MCPError, ValueError):
        if offers.resources:
            has_resources = bool((await client.list_resources()).resources)
            has_resources = has_resources or bool(await _resources(client))
    return Listing(_by_name(tools), _by_name(prompts), has_resources)


async def _resources(client: Client) -> list[dict[str, Any]]:
    found = await _pages(client.list_resources, "resources")
    with contextlib.suppress(MCPError):
        found += await _pages(client.list_resource_templates, "resource_templates")
    return found


async def _pages(fetch: Callable[..., Awaitable[Any]], kind: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await fetch(cursor=cursor)
        for item in getattr(page, kind):
            found.append(item.model_dump(mode="json", by_alias=True, exclude_none=True))
        if len(found) > _MAX_ITEMS:
            raise ChimeraError(f"It has more than the limit of {_MAX_ITEMS:,} {kind}.")
        if page.next_cursor in (None, "", cursor):
            return found
        cursor = page.next_cursor
    raise ChimeraError(f"Its list of {kind} has more than the limit of {_MAX_PAGES} pages.")


def _by_name(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep the first of each name, in a stable order, which keeps prompt caches."""
    first = {item["name"]: item for item in reversed(items)}
    return [first[name] for name in sorted(first)]
