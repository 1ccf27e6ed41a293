"""One open thread: its conversation, its items, and the turn that may be running in it."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, Self

from chimera.conversation import Conversation, Options
from chimera.display import Handled, Typed
from chimera.errors import ChimeraError, UsageError
from chimera.events import Event, Report
from chimera.runtime import Runtime
from chimera.text import one_line
from chimera_server._app.items import Items
from chimera_server._app.questions import Questions
from chimera_server._app.uploads import Uploads
from chimera_server._web import Refusal

# Each would take the conversation to another thread, which is the page's business.
_PAGES_OWN = ("new", "exit", "fork", "threads")
_SECONDS_TO_FINISH = 2

_log = logging.getLogger(__name__)


class Session:
    """It outlives any page. `changed` is called whenever there is something new to draw."""

    conversation: Conversation

    def __init__(self, runtime: Runtime, changed: Callable[[], None]) -> None:
        self.items = Items()
        self.questions = Questions(changed)
        self._runtime = runtime.derive(sink=self._receive, quiet=True, approver=self.questions)
        self._changed = changed
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        self._task: asyncio.Task[None] | None = None
        """It has the conversation, from a line's arrival until all is up to date again."""
        self._line: asyncio.Task[Handled] | None = None
        """The part of `_task` that the person can stop."""
        self._stopping = False
        self._unheard: list[str] = []
        """What was typed during the turn, and the model has not read yet."""
        self._can_undo = False
        self._uploads = Uploads()
        self._reading = asyncio.Lock()

    @classmethod
    async def open(
        cls, runtime: Runtime, thread: str | None, options: Options, changed: Callable[[], None]
    ) -> Self:
        session = cls(runtime, changed)
        chat = session.conversation = await Conversation.open(session._runtime, thread, options)
        chat.options.commands = {c.name for c in chat.commands().values()}.difference(_PAGES_OWN)
        await chat.refresh()
        session.items = Items(chat.turns)
        session._can_undo = await chat.can_undo()
        return session

    @property
    def activity(self) -> str:
        if question := self.questions.first:
            return "inquiring" if "choices" in question else "asking"
        return "running" if self._task else ""

    @property
    def title(self) -> str:
        if self.conversation.turns:
            return title_of(self.conversation)
        requests = (item.text for item in self.items.since(0) if item.type == "request")
        return one_line(next(requests, ""), 80)

    def state(self) -> dict[str, Any]:
        chat, progress = self.conversation, self.items.display.progress
        turns = list(enumerate(chat.turns))
        return {
            "title": self.title,
            "running": bool(self._task),
            "elsewhere": chat.running_elsewhere,
            "stopping": self._stopping,
            "progress": progress and asdict(progress),
            "question": self.questions.first,
            "unheard": list(self._unheard),
            "attached": [path.name for path in chat.attached],
            "model": chat.options.model,
            "router": chat.options.router or "",
            "cost": chat.cost.cost if chat.cost.calls else "",
            "budget_left": chat.budget_left,
            "last_workspace": chat.turns[-1].workspace if turns else "",
            "can_undo": self._can_undo,
            "undone": [number for number, turn in turns if turn.undone],
            "put_back": {str(number): turn.put_back for number, turn in turns if turn.put_back},
        }

    async def catch_up(self) -> None:
        """Take in what another process, such as `chimera chat`, did to the thread meanwhile."""
        async with self._reading:
            if not self._task and await self._take_news():
                self._can_undo = await self.conversation.can_undo()
                self._changed()

    async def send(self, text: str, *, verify: str | None, router: str | None) -> None:
        """Begin a turn or a command, or with `verify` a solve, and return without waiting."""
        chat = self.conversation
        # A command is meant for the thread as it is on the page: /undo asks about any later turn.
        if chat.running_elsewhere or not text.lstrip().startswith("/"):
            await self.catch_up()
        async with self._reading:
            self.require_idle()
            if chat.running_elsewhere:
                raise Refusal(409, "A turn is running in this thread, in another window.")
            if not text.strip():
                raise UsageError("The message is empty. Say what to do.")
            if verify is not None and chat.attached:
                raise UsageError("A solve takes no attachments. Remove them, or send a chat turn.")
            chat.options = replace(chat.options, router=router)
            self._begin(text, verify)
            self._task = asyncio.create_task(self._run())
        self._changed()
        await asyncio.sleep(0)  # A task that is cancelled before it begins would not clean up.

    async def steer(self, text: str) -> bool:
        """Pass words to the running turn. False means that none is running."""
        if self._task and self._line and self._line.done():
            await asyncio.wait([self._task], timeout=_SECONDS_TO_FINISH)
        if not self._task:
            return False
        if self._stopping or not self.conversation.steer(text):
            raise Refusal(409, "That has to wait until the turn is over.")
        self._unheard.append(text)
        self._changed()
        return True

    def require_idle(self) -> None:
        if self._task:
            raise Refusal(409, "A turn is running in this thread. Stop it, or wait for its end.")

    async def stop(self) -> list[str]:
        """Stop the turn and wait for its end. Return what was typed for it and never read."""
        if not (self._task and self._line):
            return []
        unheard, self._unheard = self.conversation.take_unheard(), []
        if not self._stopping:  # Only once, so that a revert is not cut short.
            self._stopping = True
            self._line.cancel()
            self._changed()
        await asyncio.wait([self._task])
        return unheard

    async def close(self) -> None:
        await self.stop()
        self.conversation.attached = []
        self._sweep()

    async def attach(self, name: str, content: bytes) -> None:
        async with self._reading:
            self.require_idle()
            try:
                await self._uploads.attach(self.conversation, name, content)
            finally:
                self._sweep()
                self._changed()

    def detach(self, place: int) -> None:
        self.require_idle()
        del self.conversation.attached[place : place + 1]
        self._sweep()
        self._changed()

    def _begin(self, text: str, verify: str | None = None) -> None:
        self._receive(Typed(text))
        self._line = asyncio.create_task(self._handle(text, verify))

    async def _handle(self, text: str, verify: str | None) -> Handled:
        chat = self.conversation
        attached, turns = list(chat.attached), len(chat.turns)
        try:
            if verify is None:
                await chat.handle(text)
            else:
                await chat.solve(text, verify=verify)
        except asyncio.CancelledError:
            return Handled(stopped=True)
        except Exception as error:
            _log.debug("the turn failed", exc_info=True)
            if len(chat.turns) == turns:  # The message was not sent, so neither were its files.
                chat.attached = attached
            return Handled.failing(error, self._runtime.settings)
        return Handled()

    async def _run(self) -> None:
        """See a line through, and then any steering that came too late for it."""
        assert self._line
        chat = self.conversation
        try:
            while True:
                await asyncio.wait([self._line])
                stopped = self._line.cancelled()
                self._receive(Handled(stopped=True) if stopped else self._line.result())
                late, self._unheard = chat.take_unheard(), []
                if not late:
                    break
                self._begin("\n\n".join(late))
            await self._take_news()
            self._can_undo = await chat.can_undo()
        except (ChimeraError, OSError):
            _log.debug("the thread could not be read", exc_info=True)
        finally:
            self._task, self._line, self._stopping = None, None, False
            self._sweep()
            self._changed()

    async def _take_news(self) -> bool:
        if await self.conversation.refresh() is None:
            return False
        self.items.redraw(self.conversation.turns)
        return True

    def _receive(self, event: Event) -> None:
        if threading.current_thread() is not self._loop_thread:
            self._loop.call_soon_threadsafe(self._receive, event)
            return
        if isinstance(event, Report) and event.topic == "steering":
            del self._unheard[:1]
        self.items.display(event)
        self._changed()

    def _sweep(self) -> None:
        if not self._task:
            self._uploads.sweep(self.conversation.attached)


def title_of(conversation: Conversation) -> str:
    return "".join(one_line(turn.request, 80) for turn in conversation.turns[:1])
