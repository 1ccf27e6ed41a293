"""Which servers a turn has, and why it lacks the others."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from chimera.contracts import Capability, Outcome, ToolSource, TurnHook
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice, ToolFinished
from chimera_tools_builtin import _options
from chimera_tools_builtin._mcp.config import MAX_SERVERS, Configured
from chimera_tools_builtin._mcp.entries import Entry

if TYPE_CHECKING:
    from chimera.capabilities import McpMountData
    from chimera.models import ToolSpec
    from chimera.runtime import Runtime
    from chimera.settings import Settings
    from chimera.tools.base import Tool
    from chimera.turn import Turn
    from chimera_tools_builtin._mcp.mount import Mount

AUTOLOAD = "Set CHIMERA_MCP_AUTOLOAD=1 to give the agent the servers' tools."


def is_switched_off(settings: Settings) -> bool:
    """Say whether autoload is set to off, which stops a project's servers too, and is silent."""
    return bool(settings.origin(_options.MCP_AUTOLOAD)) and not settings[_options.MCP_AUTOLOAD]


def lacks_autoload(settings: Settings, entries: Iterable[Entry]) -> bool:
    """Say whether any of these waits for it. For a project's, `chimera trust` is consent enough."""
    if settings[_options.MCP_AUTOLOAD]:
        return False
    return is_switched_off(settings) or any(entry.project_text is None for entry in entries)


class _Pool:
    """What one process has mounted, and has said about it."""

    def __init__(self) -> None:
        self.mounts: dict[str, Mount] = {}
        self.given: dict[str | None, dict[str, Entry]] = defaultdict(dict)
        """The servers that a program mounted, by thread."""
        self.said: set[str] = set()
        self.listing = asyncio.Lock()

    @classmethod
    def of(cls, runtime: Runtime) -> _Pool:
        return runtime.shared("builtin.mcp", cls, cls.close)

    def mount(self, runtime: Runtime, entry: Entry) -> Mount:
        from chimera_tools_builtin._mcp.mount import Mount

        server = entry.server(runtime)
        key = repr((entry.name, server))
        if key not in self.mounts:
            self.mounts[key] = Mount(runtime.derive(quiet=True), entry, server)
        self.mounts[key].entry = entry
        return self.mounts[key]

    async def close(self) -> None:
        await asyncio.gather(*(mount.close() for mount in self.mounts.values()))


class Servers:
    """The servers of one view, as the files now are. Making this starts none."""

    def __init__(self, runtime: Runtime) -> None:
        self.mounts: list[Mount] = []
        self._runtime = runtime
        self._pool = pool = _Pool.of(runtime)
        self._problems: list[str] = []
        self._unmounted: dict[str, list[str]] = defaultdict(list)
        """The names of servers, by the reason that they share."""
        entries = pool.given.get(None, {}) | pool.given.get(runtime.thread, {})
        self._settings = runtime.settings
        if not is_switched_off(self._settings):
            configured = Configured(runtime)
            entries = configured.entries | entries
            self._problems = configured.problems
        for entry in entries.values():
            try:
                self._add(entry)
            except ChimeraError as error:
                self._unmounted[str(error)].append(entry.name)

    async def ensure_listed(self) -> None:
        async with self._pool.listing:
            await asyncio.gather(*(mount.ensure_listed() for mount in self.mounts))

    def notes(self) -> list[str]:
        """Name each server that is not mounted, with the remedy."""
        notes = list(self._problems)
        down = [(m.problem, [m.name]) for m in self.mounts if m.problem and m.listing is None]
        for reason, names in [*self._unmounted.items(), *down]:
            if len(names) == 1:
                notes.append(f"The MCP server {names[0]} is not mounted. {reason}")
            else:
                notes.append(f"The MCP servers {', '.join(names)} are not mounted. {reason}")
        return notes

    def tools(self) -> list[Tool]:
        if not self.mounts:
            return []
        from chimera_tools_builtin._mcp.tools import tools_of

        return [tool for mount in self.mounts for tool in tools_of(self._runtime, mount)]

    def _add(self, entry: Entry) -> None:
        if not entry.enabled:
            return
        reason = entry.distrust(self._runtime)
        if entry.file and lacks_autoload(self._settings, [entry]):
            reason = f"{reason} {AUTOLOAD}".strip()
        if reason:
            raise UsageError(reason)
        self.mounts.append(self._pool.mount(self._runtime, entry))


class McpSource(ToolSource):
    name = "mcp"

    async def tools(self, runtime: Runtime) -> Sequence[Tool]:
        servers, said = Servers(runtime), _Pool.of(runtime).said
        await servers.ensure_listed()
        for note in servers.notes():
            if note not in said:
                said.add(note)
                runtime.emit(Notice(note, "warning"))
        return servers.tools()


class ChangedLists(TurnHook):
    """Takes up, within a turn, the tools that a server adds or withdraws."""

    name = "mcp lists"

    async def after_tool(self, turn: Turn, result: ToolFinished) -> str:
        if result.tool.startswith("mcp_") and turn.agent.tools is None:
            turn.state.setdefault(self.name, set())
        return ""

    async def before_step(self, turn: Turn) -> None:
        if self.name not in turn.state:  # No server has been called yet.
            return
        servers = Servers(turn.runtime)
        await asyncio.gather(*(mount.catch_up() for mount in servers.mounts))
        tools = servers.tools()
        for tool in tools:
            turn.executor.add(tool)
        families = tuple({tool.name.partition("__")[0] + "__" for tool in tools})
        known = {spec.name for spec in turn.executor.specs() if spec.name.startswith(families)}
        turn.state[self.name] = known - {tool.name for tool in tools}

    async def offer_tools(self, turn: Turn, tools: Sequence[ToolSpec]) -> Sequence[ToolSpec]:
        withdrawn = turn.state.get(self.name, ())
        return [tool for tool in tools if tool.name not in withdrawn]


class MountServers(Capability):
    """For a program, such as an editor, whose user has configured servers in it."""

    name = "mcp_mount"
    description = "Mount MCP servers for this thread, until the process ends."
    parameters = {
        "type": "object",
        "properties": {"servers": {"type": "object", "maxProperties": MAX_SERVERS}},
        "required": ["servers"],
    }

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        # A workflow's file can name any capability, and must not start programs unsandboxed.
        if runtime.scope is not None or runtime.command not in ("", "acp"):
            raise UsageError("Only an editor or a Python program can mount MCP servers this way.")
        settings = runtime.settings
        if _options.MCP_AUTOLOAD.name in settings.managed.fixed and is_switched_off(settings):
            raise UsageError(f"The managed rules in {settings.managed.path} allow no MCP servers.")
        pool = _Pool.of(runtime)
        mounted, problems = [], []
        for name, given in arguments["servers"].items():
            entry = Entry(name, given)
            try:
                pool.mount(runtime, entry)
            except ChimeraError as error:
                problems.append(f"The MCP server {name} is not mounted. {error}")
            else:
                pool.given[runtime.thread][name] = entry
                mounted.append(name)
        data: McpMountData = {"mounted": mounted, "problems": problems}
        return Outcome(not problems, ", ".join(mounted), reason=" ".join(problems), data=data)
