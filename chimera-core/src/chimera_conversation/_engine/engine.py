"""The workings of `chimera.conversation.Conversation`, which says what each method promises.

The modules that take a turn or undo one are imported where used, so that a prompt shows sooner.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from chimera.conversation import Conversation, Options, Turn
from chimera.events import Report, TurnFinished
from chimera.spending import Tally
from chimera.threads import SlashCommand, thread_store
from chimera_conversation._engine import asides, commands, endings, taking
from chimera_conversation._engine.thread import Thread
from chimera_conversation._engine.turn import details

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_T = TypeVar("_T")


class Engine:
    """The modules beside this one call it `chat`.

    Where one public method leads to another, the call goes through `conversation`, whose class a
    program may have changed.
    """

    def __init__(self, conversation: Conversation, runtime: Runtime, thread: str | None) -> None:
        self.conversation = conversation
        self.runtime = runtime.derive(sink=asides.collect)
        self.steering: deque[str] = deque()
        self.in_turn = False
        self.thread = Thread(runtime, thread_store(runtime) if self.options.saved else None, thread)

    @property
    def options(self) -> Options:
        return self.conversation.options

    async def load(self) -> None:
        await self.thread.catch_up()
        self.thread.news = None

    async def take_over(self, earlier: Engine, runtime: Runtime) -> None:
        self.thread = earlier.thread
        self.thread.runtime = runtime
        await self.thread.catch_up()

    async def refresh(self) -> int | None:
        return await endings.refresh(self.thread, self.runtime)

    async def switch(self, thread: str | None) -> None:
        other = Thread(self.thread.runtime, self.thread.store, thread)
        await other.catch_up()
        self.thread, self.conversation.attached = other, []
        self.runtime.emit(Report("thread", data={"thread": other.id}))

    async def fork(self) -> None:
        from chimera_conversation._engine import fork

        await self.conversation.switch(await fork.copy(self.thread))

    def id(self) -> str:
        return self.thread.id

    def view(self) -> Runtime:
        return self.runtime.derive(thread=self.thread.id, ledger=self.thread.ledger)

    def turns(self) -> Sequence[Turn]:
        return self.thread.turns

    def running_elsewhere(self) -> bool:
        return bool(self.thread.turns) and details(self.thread.turns[-1]).running

    def cost(self) -> Tally:
        return self.thread.total

    def budget_left(self) -> float | None:
        outer = self.runtime.budget.left
        if self.options.max_usd is None:
            return outer
        own = max(0.0, self.options.max_usd - self.conversation.cost.usd)
        return own if outer is None else min(own, outer)

    def commands(self) -> dict[str, SlashCommand]:
        return commands.offered(self)

    async def handle(
        self, text: str, images: Sequence[str], documents: Sequence[Path], data: str
    ) -> TurnFinished | str:
        keeping = nullcontext() if commands.is_the_surfaces(self, text) else asides.kept(self, text)
        async with keeping:
            self.runtime.refresh_settings()
            if commands.is_one(self, text):
                return await commands.run(self, text)
            return await self.conversation.send(text, images=images, documents=documents, data=data)

    def steer(self, text: str) -> bool:
        if not self.in_turn or commands.is_one(self, text):
            return False
        if not text.strip() or len(text) > taking.MAX_CHARACTERS:
            return False
        self.steering.append(text)
        return True

    def take_unheard(self) -> list[str]:
        unheard = list(self.steering)
        self.steering.clear()
        return unheard

    async def send(
        self, text: str, images: Sequence[str], documents: Sequence[Path], data: str
    ) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.message(self, text, images, documents, data)

    async def solve(self, task: str, verify: str) -> TurnFinished:
        from chimera_conversation._engine import work

        async with asides.kept(self, task):
            return await work.solve(self, task, verify)

    async def invoke(
        self, capability: str, arguments: Mapping[str, Any], request: str
    ) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.capability(self, capability, arguments, request)

    async def plan(self, request: str, revision: bool) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.agent(self, "revise" if revision else "plan", request)

    async def fuse(self, request: str) -> TurnFinished:
        from chimera_conversation._engine import work

        return await work.task(self, request)

    async def tell(self, text: str, sent: float, sources: Sequence[str]) -> None:
        from chimera_conversation._engine import unasked

        await unasked.tell(self.thread, text, sent, sources)

    async def pay_for(self, work: Callable[[Runtime], Awaitable[_T]]) -> _T:
        async with taking.spending(self) as (runtime, _):
            return await work(runtime)

    def attach(self, path: Path) -> Literal["image", "document"]:
        from chimera_conversation._engine import work

        kind = work.check_attachment(self.conversation.runtime, path)
        if path not in self.conversation.attached:
            self.conversation.attached.append(path)
        return kind

    async def diff(self, turns: int | None) -> str:
        from chimera_conversation._engine import undo

        return await undo.diff(self, turns)

    async def undo(self, turns: int | None) -> str:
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
            turns = len(self.thread.turns)
            return await context.fold(self.thread, runtime, self.options.model, turns)

    async def cost_by_model(self) -> Mapping[str, Tally]:
        async with self.thread.held():
            return dict(self.thread.by_model)

    async def confirm(self, action: str, reason: str) -> bool:
        from chimera_conversation._engine import confirmation

        return await confirmation.ask(self.conversation.runtime, action, reason)
