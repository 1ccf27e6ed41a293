"""The methods of `chimera.conversation.Conversation`, which says what each one promises.

The modules that take a turn or undo one are imported where used, so that a prompt shows sooner.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from chimera.conversation import Conversation, Options
from chimera.events import Report, TurnFinished
from chimera.spending import Tally
from chimera.threads import SlashCommand, thread_store
from chimera_conversation._engine import asides, commands, endings, taking
from chimera_conversation._engine.thread import Thread
from chimera_conversation._engine.turn import StoredTurn

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_T = TypeVar("_T")


class Engine(Conversation):
    """Its private attributes are shared with the modules beside it, which call it `chat`."""

    def __init__(self, runtime: Runtime, thread: str | None, options: Options) -> None:
        super().__init__(runtime, thread, options)
        self._runtime = runtime.derive(sink=asides.collect)
        self._steering: deque[str] = deque()
        self._in_turn = False
        self._thread = Thread(runtime, thread_store(runtime) if options.saved else None, thread)

    async def _load(self) -> None:
        await self._thread.catch_up()
        self._thread.news = None

    async def reopen(self, runtime: Runtime, options: Options) -> Self:
        conversation = type(self)(runtime, self.thread, replace(options))
        conversation._thread = self._thread
        self._thread.runtime = runtime
        await self._thread.catch_up()
        return conversation

    async def refresh(self) -> int | None:
        return await endings.refresh(self._thread, self._runtime)

    async def switch(self, thread: str | None = None) -> None:
        other = Thread(self._thread.runtime, self._thread.store, thread)
        await other.catch_up()
        self._thread, self.attached = other, []
        self._runtime.emit(Report("thread", data={"thread": other.id}))

    async def fork(self) -> None:
        from chimera_conversation._engine import fork

        await self.switch(await fork.copy(self._thread))

    @property
    def thread(self) -> str:
        return self._thread.id

    @property
    def runtime(self) -> Runtime:
        return self._runtime.derive(thread=self.thread, ledger=self._thread.ledger)

    @property
    def turns(self) -> Sequence[StoredTurn]:
        return self._thread.turns

    @property
    def running_elsewhere(self) -> bool:
        return bool(self.turns) and self.turns[-1].running

    @property
    def cost(self) -> Tally:
        return self._thread.total

    @property
    def budget_left(self) -> float | None:
        outer = self._runtime.budget.left
        if self.options.max_usd is None:
            return outer
        own = max(0.0, self.options.max_usd - self.cost.usd)
        return own if outer is None else min(own, outer)

    def commands(self) -> dict[str, SlashCommand]:
        return commands.offered(self)

    async def handle(
        self,
        text: str,
        *,
        images: Sequence[str] = (),
        documents: Sequence[Path] = (),
        data: str = "",
    ) -> TurnFinished | str:
        keeping = nullcontext() if commands.is_the_surfaces(self, text) else asides.kept(self, text)
        async with keeping:
            self._runtime.refresh_settings()
            if commands.is_one(self, text):
                return await commands.run(self, text)
            return await self.send(text, images=images, documents=documents, data=data)

    def steer(self, text: str) -> bool:
        if not self._in_turn or commands.is_one(self, text):
            return False
        if not text.strip() or len(text) > taking.MAX_CHARACTERS:
            return False
        self._steering.append(text)
        return True

    def take_unheard(self) -> list[str]:
        unheard = list(self._steering)
        self._steering.clear()
        return unheard

    async def send(
        self,
        text: str,
        *,
        images: Sequence[str] = (),
        documents: Sequence[Path] = (),
        data: str = "",
    ) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.message(self, text, images, documents, data)

    async def solve(self, task: str, *, verify: str = "") -> TurnFinished:
        from chimera_conversation._engine import work

        async with asides.kept(self, task):
            return await work.solve(self, task, verify)

    async def invoke(
        self, capability: str, arguments: Mapping[str, Any], *, request: str
    ) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.capability(self, capability, arguments, request)

    async def plan(self, request: str, *, revision: bool = False) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.agent(self, "revise" if revision else "plan", request)

    async def fuse(self, request: str) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.task(self, request)

    async def tell(self, text: str, *, sent: float, sources: Sequence[str] = ()) -> None:
        from chimera_conversation._engine import unasked

        await unasked.tell(self._thread, text, sent, sources)

    async def pay_for(self, work: Callable[[Runtime], Awaitable[_T]]) -> _T:
        async with taking.spending(self) as (runtime, _):
            return await work(runtime)

    def attach(self, path: Path) -> Literal["image", "document"]:
        from chimera_conversation._engine import work

        kind = work.check_attachment(self.runtime, path)
        if path not in self.attached:
            self.attached.append(path)
        return kind

    async def diff(self, turns: int | None = None) -> str:
        from chimera_conversation._engine import undo

        return await undo.diff(self, turns)

    async def undo(self, turns: int | None = None) -> str:
        from chimera_conversation._engine import undo

        return await undo.undo(self, turns)

    async def can_undo(self) -> bool:
        from chimera_conversation._engine import undo

        return await undo.can_undo(self)

    async def redo(self) -> str:
        from chimera_conversation._engine import undo

        return await undo.redo(self)

    async def compact(self) -> int:
        from chimera_conversation._engine import context

        async with taking.spending(self) as (runtime, _):
            return await context.fold(self._thread, runtime, self.options.model, len(self.turns))

    async def cost_by_model(self) -> Mapping[str, Tally]:
        async with self._thread.held():
            return dict(self._thread.by_model)

    async def confirm(self, action: str, reason: str) -> bool:
        from chimera_conversation._engine import confirmation

        return await confirmation.ask(self.runtime, action, reason)
