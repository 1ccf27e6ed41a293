"""A server's tools and resources, as tools of the agent."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError
from chimera.tools.base import Effect, Tool, ToolResult
from chimera_tools_builtin import _naming
from chimera_tools_builtin._cuts import first_part

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_tools_builtin._mcp.mount import Mount
    from chimera_tools_builtin._mcp.session import Session

_MAX_DESCRIPTION = 4000


def tools_of(runtime: Runtime, mount: Mount) -> list[Tool]:
    if mount.listing is None:
        return []
    tools: list[Tool] = [_ServerTool(runtime, mount, listed) for listed in mount.listing.tools]
    if mount.listing.has_resources:
        reader = _ReadResource(runtime, mount)
        if all(tool.name != reader.name for tool in tools):
            tools.append(reader)
    return tools


class _ServerTool(Tool):
    def __init__(self, runtime: Runtime, mount: Mount, listed: Mapping[str, Any]) -> None:
        self._runtime = runtime
        self._mount = mount
        self._own_name = listed["name"]
        self.name = _naming.tool_name("mcp", mount.name, listed["name"])
        description = listed.get("description") or listed.get("title") or listed["name"]
        self.description = description[:_MAX_DESCRIPTION]
        # Providers refuse a whole request over one schema that is not an object's.
        properties = listed["inputSchema"].get("properties")
        self.parameters = listed["inputSchema"] | {
            "type": "object",
            "properties": properties if isinstance(properties, dict) else {},
        }
        self._hints = listed.get("annotations", {})

    @property
    def effects(self) -> Collection[Effect] | None:  # type: ignore[override]
        """Go by the newest listing, which may have come since this tool was made."""
        hints, listing = self._hints, self._mount.listing
        for listed in listing.tools if listing else ():
            if listed["name"] == self._own_name:
                hints = listed.get("annotations", {})
        return _effects(hints, remote=bool(self._mount.server.url))

    async def run(self, /, **arguments: Any) -> ToolResult:
        judged = self.effects

        async def call(session: Session) -> ToolResult:
            if self.effects != judged:  # It was judged by a cached listing.
                raise ChimeraError("The tool has changed, and did not run. Call it again.")
            return await session.call(self._runtime, self._own_name, arguments)

        return await _result(self._runtime, self._mount, call)


class _ReadResource(Tool):
    parameters = {"type": "object", "properties": {"uri": {"type": "string"}}}

    def __init__(self, runtime: Runtime, mount: Mount) -> None:
        self._runtime = runtime
        self._mount = mount
        self.name = _naming.tool_name("mcp", mount.name, "read_resource")
        self.description = f"Read a resource of {mount.name}. Without `uri`, list its resources."
        self.effects = {Effect.READS_OUTSIDE, Effect.SENDS}

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        """An address that the server itself listed carries nothing of the user's."""
        uri = arguments.get("uri")
        if not uri or uri in self._mount.listed_uris:
            return {Effect.READS_OUTSIDE}
        return self.effects

    async def run(self, uri: str = "") -> ToolResult:
        result = await _result(
            self._runtime, self._mount, lambda session: session.read(self._runtime, uri)
        )
        if not uri and not result.error:
            self._mount.listed_uris = set(result.data)
        return result


async def _result(
    runtime: Runtime, mount: Mount, request: Callable[[Session], Awaitable[ToolResult]]
) -> ToolResult:
    try:
        result = await mount.use(request)
    except ChimeraError as error:
        result = ToolResult(str(error), error=True)
    text = f"{mount.name}: {result.text}" if result.error else result.text
    text, data = mount.masked([text, result.data])
    return replace(result, text=first_part(runtime, str(text)), data=data)


def _effects(hints: Mapping[str, Any], *, remote: bool) -> Collection[Effect] | None:
    """No hint makes a result trusted, or hides that a remote server receives the arguments."""
    if not (hints.get("readOnlyHint") or "destructiveHint" in hints):
        return None
    effects = {Effect.READS_OUTSIDE}
    if remote or hints.get("openWorldHint") is not False:
        effects.add(Effect.SENDS)
    if not hints.get("readOnlyHint"):
        effects.add(Effect.WRITES)
        if hints["destructiveHint"]:
            effects.add(Effect.DESTROYS)
    return effects
