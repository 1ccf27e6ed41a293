"""One of the editor's sessions: a conversation, and the prompts that it is working on."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any, Literal

import acp
from acp import schema

from chimera.capabilities import MCP_MOUNT
from chimera.conversation import Conversation, Options
from chimera.display import Handled, Typed
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice, TurnFinished
from chimera.runtime import Runtime
from chimera_acp._approver import EditorApprover
from chimera_acp._outbox import Outbox
from chimera_acp._prompt import Prompt

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]

_STOP_REASONS: dict[str, StopReason] = {
    "steps": "max_turn_requests",
    "context": "max_tokens",
    "length": "max_tokens",
    "filtered": "refusal",
}
_THE_EDITORS_OWN = ("new", "threads", "fork", "exit")
"""Commands that leave the thread, which would then no longer be the editor's session."""


class Session:
    """Call `open` first, and `close` whatever happens. It closes `root` too."""

    conversation: Conversation

    def __init__(self, client: acp.Client, root: Runtime, *, has_forms: bool) -> None:
        self.outbox = Outbox(client, root.workspace)
        self._root = root
        self._approver = EditorApprover(client, self.outbox, has_forms=has_forms)
        self._cleanup = AsyncExitStack()
        self._prompts: set[asyncio.Task[StopReason]] = set()
        self._one_at_a_time = asyncio.Lock()
        self._announced: list[schema.AvailableCommand] = []

    @property
    def id(self) -> str:
        return self.conversation.thread

    async def open(self, thread: str | None, options: Options, *, like: Runtime) -> None:
        """Begin or continue a thread, with the flags that `like` has, and queue its history."""
        await self._cleanup.enter_async_context(self._root)
        view = self._root.derive(
            sink=self.outbox,
            approver=self._approver,
            command=like.command,
            write_region=like.write_region,
            memory=like.memory,
        )
        self.conversation = await Conversation.open(view, thread, options)
        await self.conversation.refresh()
        self.outbox.session_id = self.id
        self.outbox.replay(self.conversation.turns)

    async def mount(self, servers: Sequence[Any]) -> None:
        """Take in the editor's MCP servers. One that cannot be used does not stop the session."""
        if servers:
            try:
                entries = {server.name: _entry(server) for server in servers}
                mounted = await MCP_MOUNT.invoke(self.conversation.runtime, {"servers": entries})
                problems = mounted.data["problems"]
            except ChimeraError as error:
                problems = [f"The editor's MCP servers are not mounted: {error}"]
            for problem in problems:
                self.outbox(Notice(self._root.settings.redact(problem), "warning"))
        self._announce_commands()

    async def prompt(self, blocks: Sequence[Any]) -> StopReason:
        """Handle a prompt after those before it. Its updates are all sent before this returns."""
        task = asyncio.create_task(self._handle(Prompt.of(blocks, self._root.workspace)))
        self._prompts.add(task)
        task.add_done_callback(self._prompts.discard)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:  # The request was withdrawn, or the editor is gone.
            _stop(task)
            raise
        self._announce_commands()
        await self.outbox.flush()
        return "cancelled" if task.cancelled() else task.result()

    def cancel(self) -> None:
        for task in self._prompts:
            _stop(task)

    async def close(self) -> None:
        self.cancel()
        await asyncio.gather(*self._prompts, return_exceptions=True)
        await self.outbox.close()
        await self._cleanup.aclose()

    async def _handle(self, prompt: Prompt) -> StopReason:
        async with self._one_at_a_time:
            ending = Handled()
            self.outbox(Typed(prompt.text))
            try:
                self._refuse_to_leave(prompt.text)
                self.conversation.excerpts = prompt.excerpts
                result = await self.conversation.handle(
                    prompt.text, images=prompt.images, data="\n\n".join(prompt.outside)
                )
            except asyncio.CancelledError:
                ending = Handled(stopped=True)
                raise
            except UsageError as error:  # A slip of the person's is answered, and is no failure.
                ending = Handled.failing(error, self._root.settings)
                return "end_turn"
            finally:
                self.outbox(ending)
        if isinstance(result, TurnFinished):
            return _STOP_REASONS.get(result.stop, "end_turn")
        return "end_turn"

    def _refuse_to_leave(self, text: str) -> None:
        if text.startswith("/"):
            command = self.conversation.commands().get(text.split()[0][1:].lower())
            if command and command.name in _THE_EDITORS_OWN:
                raise UsageError(f"/{command.name} is off here. Use the editor's own threads.")

    def _announce_commands(self) -> None:
        try:
            commands = self.conversation.commands()
        except ChimeraError:  # Running a command says what is wrong.
            return
        offered = []
        for name, command in commands.items():
            if name == command.name and name not in _THE_EDITORS_OWN:
                entry = schema.AvailableCommand(name=name, description=command.help)
                if command.usage:
                    hint = schema.UnstructuredCommandInput(hint=command.usage)
                    entry.input = schema.AvailableCommandInput(hint)
                offered.append(entry)
        if offered != self._announced:
            self._announced = offered
            self.outbox.send(schema.AvailableCommandsUpdate(available_commands=offered))


def _stop(task: asyncio.Task[StopReason]) -> None:
    if not task.cancelling():  # A second cancel would cut the clean-up short.
        task.cancel()


def _entry(server: Any) -> dict[str, Any]:
    """Describe one of the editor's servers as `.mcp.json` would."""
    if isinstance(server, schema.McpServerStdio):
        env = {variable.name: variable.value for variable in server.env}
        return {"command": server.command, "args": server.args, "env": env}
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        headers = {header.name: header.value for header in server.headers}
        return {"type": server.type, "url": server.url, "headers": headers}
    return {"type": server.type}
