"""Routing: each chat's own thread and memory, and its messages in order. It knows no platform."""

from __future__ import annotations

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from chimera.conversation import Conversation, Options
from chimera.errors import ChimeraError
from chimera.events import Notice, TurnFinished
from chimera.governance import Approver
from chimera.prompts import NOT_CHECKED
from chimera.runtime import Runtime, Sink
from chimera_server import _chat_commands, _documents, _options, _sent
from chimera_server._limits import Rates, Turns, cancel_once
from chimera_server._questions import ChatApprover, Questions, Show
from chimera_server._sending import reply_places
from chimera_server._shared_facts import SharedFacts
from chimera_server._store import Store

_T = TypeVar("_T")

LONGEST_ID = 150
LONG_THREAD = 50
_KEPT_TURNS = 5000

_log = logging.getLogger(__name__)


def chat_key(platform: str, chat_id: str) -> str:
    """Return the name of a chat among all platforms. It is its memory's scope, too."""
    if len(chat_id) > LONGEST_ID or not chat_id.isprintable():
        return f"{platform}#{hashlib.sha256(chat_id.encode(errors='surrogatepass')).hexdigest()}"
    return f"{platform}:{chat_id}"


def reply_of(turn: TurnFinished) -> str:
    """Return the model's answer, and under it what really happened."""
    return "\n\n".join(filter(None, (turn.text.strip(), "\n".join(turn.summary()))))


def explain(runtime: Runtime, error: Exception) -> str:
    """Say what went wrong, in words that may leave this machine."""
    if isinstance(error, ChimeraError):
        return runtime.settings.redact(str(error))
    _log.debug("unexpected failure", exc_info=error)
    runtime.emit(Notice(runtime.settings.redact(f"{type(error).__name__}: {error}"), "failure"))
    return "Something went wrong in the gateway. Its log says what."


@dataclass(frozen=True)
class Said:
    """A message as the conversation takes it."""

    text: str
    images: Sequence[str] = ()
    documents: Sequence[Path] = ()
    data: str = ""
    data_has_documents: bool = False

    async def answered_by(self, conversation: Conversation) -> str:
        """Take a turn or run a command, and return the reply. Raises `ChimeraError`."""
        result = await conversation.handle(
            _chat_commands.with_slash(self.text),
            images=self.images,
            documents=self.documents,
            data=self.data,
        )
        if isinstance(result, str):
            return result
        marked = any(report.topic == "unchecked" for report in conversation.turns[-1].reports)
        if _documents.is_unchecked(result, drew_on_them=self.data_has_documents or marked):
            return f"{reply_of(result)}\n\n{NOT_CHECKED}"
        return reply_of(result)


@dataclass(frozen=True)
class Place:
    """Where on a platform a turn happens."""

    reply_to: str
    owners_own: bool
    """The owner is alone with the bot, so the turn has what the terminal has."""


@dataclass
class _Lane:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)


class Chats:
    """Holds only a few long threads between turns, so memory does not grow with the chats."""

    def __init__(self, runtime: Runtime, options: Options) -> None:
        self.runtime = runtime
        self.options = replace(
            options, commands=_chat_commands.SHARED, own_commands=_chat_commands.OWN
        )
        self.turns = Turns(runtime.settings)
        self.rates = Rates(runtime.settings[_options.RATE])
        self._store = Store.of(runtime)
        self._questions = Questions(self._store)
        self._facts = SharedFacts(runtime)
        self._lanes: dict[str, _Lane] = {}
        self._running: set[str] = set()
        self._kept: dict[str, Conversation] = {}

    @property
    def active(self) -> int:
        """How many chats have a turn in hand, or had a message in the last five minutes."""
        recent = self.rates.recent()
        return len(recent) + sum(chat not in recent for chat in self._running)

    def admit(self, chat: str) -> None:
        """Raise a `Refusal` if the gateway is full or the chat is too fast."""
        self.turns.require_room()
        self.rates.take(chat)

    def enqueue(self, chat: str, work: Callable[[], Awaitable[_T]]) -> asyncio.Task[_T]:
        """Run `work` after all that the chat was given before. `stop` cancels the task."""
        lane = self._lanes.setdefault(chat, _Lane())

        async def in_turn() -> _T:
            async with lane.lock:
                return await work()

        def leave(task: asyncio.Task[_T]) -> None:
            lane.tasks.discard(task)
            if not lane.tasks:
                del self._lanes[chat]

        task = self.turns.start(in_turn())
        lane.tasks.add(task)
        task.add_done_callback(leave)
        return task

    async def stop(self, chat: str) -> bool:
        """Cancel a chat's turns, and say whether it had any."""
        tasks = list(self._lanes[chat].tasks) if chat in self._lanes else []
        cancel_once(tasks)
        if tasks:
            await asyncio.wait(tasks)
        return bool(tasks)

    async def urgent(self, chat: str, name: str, argument: str, *, owner: bool) -> str:
        """Run what `urgent_command` found, and return the reply."""
        if name == "stop":
            return "Stopped." if await self.stop(chat) else "Nothing is running."
        if not owner:
            return "Only an owner can answer that."
        return await self._questions.answer(chat, name, argument)

    async def answer(
        self, chat: str, said: Said, *, sink: Sink | None = None, show: Show | None = None
    ) -> str:
        """Take a turn or run a command, once the chat's last one is over. Raises `ChimeraError`."""
        async with self.opened(chat, sink=sink, show=show) as conversation:
            return await said.answered_by(conversation)

    @asynccontextmanager
    async def opened(
        self,
        chat: str,
        *,
        sink: Sink | None = None,
        show: Show | None = None,
        place: Place | None = None,
    ) -> AsyncIterator[Conversation]:
        """Give a chat's conversation for one message."""
        thread = await _sent.thread_of(self._store, chat)
        approver = ChatApprover(self._questions, chat, show) if show else Approver()
        async with self.view(chat, place, sink=sink, approver=approver) as runtime:
            options = replace(self.options, stream=sink is not None)
            conversation = await self._open(runtime, thread, options)
            self._running.add(chat)
            try:
                if place:
                    reply_places(runtime)[chat] = place.reply_to
                    await _sent.join(self._store, chat, conversation)
                yield conversation
            finally:
                self._running.discard(chat)
                reply_places(runtime).pop(chat, None)
        self._keep(conversation)

    async def _open(self, runtime: Runtime, thread: str, options: Options) -> Conversation:
        if kept := self._kept.pop(thread, None):
            return await kept.reopen(runtime, options)
        return await Conversation.open(runtime, thread, options)

    def _keep(self, conversation: Conversation) -> None:
        """Reading a long thread anew would cost far more than the turn itself."""
        if len(conversation.turns) >= LONG_THREAD:
            kept = self._kept
            kept[conversation.thread] = conversation
            while len(kept) > 1 and sum(len(each.turns) for each in kept.values()) > _KEPT_TURNS:
                del kept[next(iter(kept))]

    @asynccontextmanager
    async def view(
        self, chat: str, place: Place | None = None, **attributes: Any
    ) -> AsyncIterator[Runtime]:
        """Give a runtime for one turn in a chat's scope, and then log the turn's receipt."""
        self.runtime.refresh_settings()  # Here, its warnings go to the log and not to the chat.
        runtime = self.runtime.derive(quiet=True, scope=chat, **attributes)
        if place:
            runtime.chat = chat
            if place.owners_own:
                runtime.scope = None
        try:
            await self._exchange_facts(runtime, chat)
            with runtime.new_run() as run:
                yield run
            await self._exchange_facts(runtime, chat)
        except ChimeraError as error:
            self.runtime.emit(Notice(f"{chat}: {explain(runtime, error)}", "warning"))
            raise
        finally:
            if runtime.budget.total.calls:
                self.runtime.emit(Notice(f"{chat.removesuffix(':')}: {runtime.budget.total}"))

    async def _exchange_facts(self, runtime: Runtime, chat: str) -> None:
        if self._facts.wanted and runtime.memory and runtime.scope is not None:
            try:
                await self._facts.exchange(chat)
            except ChimeraError as error:  # The next exchange makes up for it.
                text = f"{chat}: its facts are not shared yet: {explain(runtime, error)}"
                self.runtime.emit(Notice(text, "warning"))
