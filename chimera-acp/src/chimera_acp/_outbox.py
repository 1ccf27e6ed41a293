"""The sink: it turns a display's items into session updates, and sends them in order."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import acp
from acp import schema

from chimera.conversation import Turn
from chimera.display import Display, Item
from chimera.events import Event
from chimera_acp import _calls
from chimera_acp._markdown import code_block, quoted


class Outbox:
    def __init__(self, client: acp.Client, workspace: Path) -> None:
        self.session_id = ""
        self.running: dict[int, Item] = {}
        """The calls that have not finished, by their item's id."""
        self._client = client
        self._workspace = workspace
        self._display = Display(self._draw)
        self._replaying = False
        self._queue: asyncio.Queue[Any] = asyncio.Queue()
        self._sender: asyncio.Task[None] | None = None
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()

    def __call__(self, event: Event) -> None:
        if threading.current_thread() is self._loop_thread:
            self._display(event)
            return
        with suppress(RuntimeError):  # A tool's thread can outlive the loop.
            self._loop.call_soon_threadsafe(self._display, event)

    def replay(self, turns: Sequence[Turn]) -> None:
        self._replaying = True
        self._display.replay(turns)
        self._replaying = False

    def send(self, update: Any) -> None:
        self._queue.put_nowait(update)

    def start(self) -> None:
        """Begin sending. Until now, updates only queue up."""
        self._sender = self._sender or asyncio.create_task(self._send_all())

    async def flush(self) -> None:
        if self._sender and not self._sender.done():
            await self._queue.join()

    async def close(self) -> None:
        await self.flush()
        if self._sender:
            self._sender.cancel()
            await asyncio.wait([self._sender])

    async def _send_all(self) -> None:
        while True:
            update = await self._queue.get()
            with suppress(ConnectionError):  # The editor is gone, and the thread has everything.
                await self._client.session_update(self.session_id, update)
            self._queue.task_done()

    def _draw(self, item: Item, before: Item | None) -> None:
        match item.type:
            case "request" | "steering":
                if self._replaying and before is None:  # Otherwise the editor has it already.
                    self.send(schema.UserMessageChunk(content=_text(item.text)))
            case "reply":
                self._draw_reply(item, before)
            case "gone":
                self._say(quoted("That reply broke off and is void."))
            case "tool":
                self._draw_call(item, before)
            case "steps" if before is None:
                self.send(_plan(item.data["steps"], item.data["done"]))
            case "output":
                self._say(code_block(item.text))
            case "diff":
                self._say(code_block(item.text, "diff"))
            case "ending":
                self._say(quoted(item.data["receipt"] or "\n".join(item.data["lines"])))
            case _ if not (before and before.text):
                self._say(quoted(item.text))

    def _draw_reply(self, item: Item, before: Item | None) -> None:
        """A chunk cannot be taken back, so only what is new is sent."""
        thought, said = "", ""
        if before:
            thought, said = before.data["reasoning"], before.text
        if more := _added(thought, item.data["reasoning"]):
            self.send(schema.AgentThoughtChunk(content=_text(more)))
        if more := _added(said, item.text):
            self.send(schema.AgentMessageChunk(content=_text(more)))

    def _draw_call(self, item: Item, before: Item | None) -> None:
        self.running.pop(item.id, None)
        if item.status == "running":
            self.running[item.id] = item
        if item.data["tool"] == "plan":  # The plan itself is shown.
            return
        if before is None:
            self.send(_calls.started(item, self._workspace))
        else:
            self.send(_calls.changed(item, self._workspace))

    def _say(self, markdown: str) -> None:
        if markdown:
            self.send(schema.AgentMessageChunk(content=_text(f"\n\n{markdown}\n\n")))


def _added(before: str, now: str) -> str:
    return now[len(before) :] if now.startswith(before) else ""


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text.encode(errors="replace").decode())


def _plan(steps: Sequence[str], done: int) -> schema.AgentPlanUpdate:
    entries = [schema.PlanEntry(content=s, priority="medium", status="pending") for s in steps]
    for entry in entries[:done]:
        entry.status = "completed"
    for entry in entries[done : done + 1]:
        entry.status = "in_progress"
    return schema.AgentPlanUpdate(entries=entries)
