"""`/mcp`, and each server's prompts as slash commands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError, UsageError
from chimera.text import one_line
from chimera.threads import SlashCommand
from chimera_tools_builtin import _naming
from chimera_tools_builtin._base import clipped
from chimera_tools_builtin._custom.prompt_command import PromptCommand, words_of
from chimera_tools_builtin._mcp.source import Servers
from chimera_tools_builtin._mcp.tools import tools_of

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.models import Message
    from chimera.runtime import Runtime
    from chimera.turn import Turn
    from chimera_tools_builtin._mcp.mount import Mount


class McpCommand(SlashCommand):
    name = "mcp"
    help = "List the MCP servers and their prompts."

    async def run(self, conversation: Conversation, argument: str) -> str:
        runtime = conversation.runtime
        servers = Servers(runtime)
        await servers.ensure_listed()
        lines = []
        for mount in servers.mounts:
            if mount.listing is not None:
                lines.append(f"{mount.name}: {len(tools_of(runtime, mount))} tools")
                lines += [f"  {prompt.line()}" for prompt in prompts_of(mount)]
        lines += servers.notes()
        return "\n".join(lines) or "No MCP server is mounted. See `chimera mcp list`."

    def discover(self, runtime: Runtime) -> Sequence[PromptCommand]:
        return [prompt for mount in Servers(runtime).mounts for prompt in prompts_of(mount)]

    async def discover_all(self, runtime: Runtime) -> None:
        await Servers(runtime).ensure_listed()


def prompts_of(mount: Mount) -> list[PromptCommand]:
    if mount.listing is None:
        return []
    return [_Prompt(mount, listed) for listed in mount.listing.prompts]


class _Prompt(PromptCommand):
    def __init__(self, mount: Mount, listed: Mapping[str, Any]) -> None:
        self._mount = mount
        self._own_name = listed["name"]
        self._required = {a["name"]: a.get("required") for a in listed.get("arguments", ())}
        server, prompt = (_naming.plain(word).lower() for word in (mount.name, listed["name"]))
        self.name = f"{server}:{prompt}"
        self.aliases = [f"mcp__{server}__{prompt}"]  # As Claude Code spells it.
        self.help = one_line(listed.get("description") or listed.get("title") or "", 100)
        words = [name if needed else f"[{name}]" for name, needed in self._required.items()]
        self.usage = one_line(" ".join(words), 100)

    async def expand(self, turn: Turn, argument: str) -> Message:
        mount, runtime = self._mount, turn.runtime
        values = self._values(argument)
        try:
            message = await mount.use(lambda s: s.prompt(runtime, self._own_name, values))
        except ChimeraError as error:
            raise ChimeraError(mount.masked(f"{mount.name}: {error}")) from None
        runtime.ledger.taint(f"/{self.name}")
        return replace(message, content=clipped(mount.masked(message.content)))

    def _values(self, argument: str) -> dict[str, str]:
        """Take `NAME=VALUE` words by name, and the others in order. The last takes the rest."""
        values, rest = {}, []
        for word in words_of(argument):
            name, equals, value = word.partition("=")
            if equals and name in self._required:
                values[name] = value
            else:
                rest.append(word)
        unfilled = [name for name in self._required if name not in values]
        while unfilled[1:] and rest:
            values[unfilled.pop(0)] = rest.pop(0)
        if unfilled and rest:
            values[unfilled.pop(0)] = " ".join(rest)
            rest = []
        if rest or any(self._required[name] for name in unfilled):
            raise UsageError(f"Usage: /{self.name} {self.usage}".strip())
        return values
