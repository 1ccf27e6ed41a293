"""One open thread: its conversation, its items, and the turn that may be running in it."""

from __future__ import annotations

import asyncio
import logging
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from chimera import blocking
from chimera.cli import one_line, printable
from chimera.conversation import Conversation, Options
from chimera.display import Handled, Typed
from chimera.errors import UsageError
from chimera.events import Event
from chimera.governance import Answer, Approver, Question
from chimera.runtime import Runtime
from chimera.threads import Confirmation
from chimera_server._app.items import Items
from chimera_server._web import Refusal

_MAX_FILES = 10
_PAGES_OWN = ("new", "exit")

_log = logging.getLogger(__name__)


class Session(Approver):
    """It outlives any page. `changed` is called whenever there is something new to draw."""

    conversation: Conversation

    def __init__(self, runtime: Runtime, changed: Callable[[], None]) -> None:
        self.items = Items()
        self._runtime = runtime.derive(sink=self._receive, quiet=True, approver=self)
        self._changed = changed
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        self._task: asyncio.Task[None] | None = None
        self._questions: dict[str, tuple[dict[str, Any], asyncio.Future[Answer]]] = {}
        self._uploads: list[Path] = []
        self._reloading = asyncio.Lock()

    @classmethod
    async def open(
        cls, runtime: Runtime, thread: str | None, options: Options, changed: Callable[[], None]
    ) -> Self:
        session = cls(runtime, changed)
        chat = session.conversation = await Conversation.open(session._runtime, thread, options)
        chat.options.commands = {c.name for c in chat.commands().values()}.difference(_PAGES_OWN)
        session.items = Items(chat.turns)
        return session

    @property
    def activity(self) -> str:
        return "asking" if self._questions else "running" if self._task else ""

    @property
    def title(self) -> str:
        if self.conversation.turns:
            return title_of(self.conversation)
        requests = (item.text for item in self.items.since(0) if item.type == "request")
        return one_line(next(requests, ""), 80)

    def state(self) -> dict[str, Any]:
        chat, progress = self.conversation, self.items.display.progress
        changing = (t for t in chat.turns if t.journal or any(c.changed for c in t.calls.values()))
        return {
            "title": self.title,
            "running": bool(self._task),
            "stopping": bool(self._task and self._task.cancelling()),
            "progress": progress and asdict(progress),
            "question": next((question for question, _ in self._questions.values()), None),
            "attached": [path.name for path in chat.attached],
            "model": chat.options.model,
            "router": chat.options.router or "",
            "cost": chat.cost.cost if chat.cost.calls else "",
            "budget_left": chat.budget_left,
            "can_undo": any(not turn.undone for turn in changing),
            "undone": [number for number, turn in enumerate(chat.turns) if turn.undone],
        }

    async def catch_up(self) -> None:
        """Take in what another process, such as `chimera chat`, did to the thread meanwhile."""
        async with self._reloading:
            if self._task:
                return
            old, revision = self.conversation, self.items.revision
            new = await Conversation.open(self._runtime, old.thread, old.options)
            if revision == self.items.revision and _outline(new) != _outline(old):
                new.attached = old.attached
                self.conversation, self.items = new, Items(new.turns)
                self._changed()

    async def send(self, text: str, *, verify: str | None, router: str | None) -> None:
        """Begin a turn or a command, or with `verify` a solve, and return without waiting."""
        await self.catch_up()
        self.require_idle()
        chat = self.conversation
        if not text.strip():
            raise UsageError("The message is empty. Say what to do.")
        if verify is not None and chat.attached:
            raise UsageError("A solve takes no attachments. Remove them, or send a chat turn.")
        chat.options = replace(chat.options, router=router)
        self._receive(Typed(text))
        if verify is None:
            self._task = asyncio.create_task(self._run(lambda: chat.handle(text)))
        else:
            self._task = asyncio.create_task(self._run(lambda: chat.solve(text, verify=verify)))
        self._changed()
        await asyncio.sleep(0)  # A task that is cancelled before it begins would not clean up.

    def require_idle(self) -> None:
        if self._task:
            raise Refusal(409, "A turn is running in this thread. Stop it, or wait for its end.")

    async def stop(self) -> None:
        """Cancel the turn, once, so that its revert is not cut short, and wait for its end."""
        if task := self._task:
            if not task.cancelling():
                task.cancel()
                self._changed()
            await asyncio.wait([task])

    async def close(self) -> None:
        await self.stop()
        self.conversation.attached = []
        self._sweep()

    async def attach(self, name: str, content: bytes) -> None:
        self.require_idle()
        if len(self.conversation.attached) >= _MAX_FILES:
            raise UsageError(f"A message can bring up to {_MAX_FILES} files.")
        path = Path(tempfile.mkdtemp(prefix="incoming-", dir=self._runtime.home), name)
        try:
            await blocking.in_thread(lambda: path.write_bytes(content))
            await self.conversation.commands()["attach"].run(self.conversation, str(path))
        finally:
            self._uploads.append(path)
            self._sweep()
            self._changed()

    def detach(self, place: int) -> None:
        self.require_idle()
        del self.conversation.attached[place : place + 1]
        self._sweep()
        self._changed()

    async def ask(self, question: Question) -> Answer:
        id, answer = secrets.token_hex(8), self._loop.create_future()
        shown = {
            "id": id,
            "action": printable(question.action),
            "reason": printable(question.reason),
            "deadline": time.time() + question.timeout,
            "plain": isinstance(question, Confirmation),
        }
        self._questions[id] = shown, answer
        self._changed()
        try:
            return Answer(await answer)
        finally:
            del self._questions[id]
            self._changed()

    def answer(self, id: str, answer: Answer) -> None:
        if id not in self._questions or self._questions[id][1].done():
            raise Refusal(409, "That question is no longer open.")
        self._questions[id][1].set_result(answer)

    async def _run(self, work: Callable[[], Awaitable[object]]) -> None:
        handled = Handled()
        try:
            await work()
        except asyncio.CancelledError:
            handled = Handled(stopped=True)
        except Exception as error:
            _log.debug("the turn failed", exc_info=True)
            handled = Handled.failing(error, self._runtime.settings)
        finally:
            self._task = None
            self.items.display(handled)
            self._sweep()
            self._changed()

    def _receive(self, event: Event) -> None:
        if threading.current_thread() is not self._loop_thread:
            self._loop.call_soon_threadsafe(self._receive, event)
            return
        self.items.display(event)
        self._changed()

    def _sweep(self) -> None:
        """Remove the uploads that no message is waiting to take."""
        if self._task:
            return
        for path in [path for path in self._uploads if path not in self.conversation.attached]:
            shutil.rmtree(path.parent, ignore_errors=True)
            self._uploads.remove(path)


def title_of(conversation: Conversation) -> str:
    return "".join(one_line(turn.request, 80) for turn in conversation.turns[:1])


def _outline(conversation: Conversation) -> list[tuple[str, bool, int]]:
    return [(turn.stop, turn.undone, len(turn.messages)) for turn in conversation.turns]
