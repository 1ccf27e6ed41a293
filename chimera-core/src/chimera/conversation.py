"""The one conversation engine, behind `chat`, `assist`, the TUI, the gateway and the app.

    conversation = await Conversation.open(runtime.derive(sink=draw, approver=ask), "my-thread")
    await conversation.handle("Rename foo to bar")
    await conversation.handle("/undo")

It prints nothing: it emits events, which `chimera.display` folds into what a screen shows, and
asks through the approver. A reply arrives as `TextDelta`s and then, whole, as `MessageAdded`.
Its own `Report` topics are "receipt" (after each turn), "command" (a slash command's output),
"diff" (the text is a diff), "solve" (that capability's data), "suggestion" and "thread" (another
thread is now open). To stop a turn, cancel the task that awaits it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from chimera._conversation import asides, commands, confirmation, endings, taking
from chimera._conversation.options import Options
from chimera._conversation.stored import delete_thread, newest_thread
from chimera._conversation.thread import Thread
from chimera._conversation.turn import Turn
from chimera.events import Report, TurnFinished
from chimera.spending import Tally
from chimera.threads import SlashCommand, thread_store

if TYPE_CHECKING:
    from chimera.runtime import Runtime

__all__ = ["Conversation", "Options", "Turn", "delete_thread", "newest_thread"]

_T = TypeVar("_T")


class Conversation:
    """A thread, and the means to continue it. Get one from `open`; it needs no closing."""

    def __init__(self, runtime: Runtime, thread: str | None, options: Options) -> None:
        self.options = options
        self.ended = False
        """The user typed `/exit`."""
        self.attached: list[Path] = []
        """Files that go with the next message."""
        self.excerpts: list[str] = []
        """Text from the owner's files for the next message: not their words, but not untrusted."""
        self._runtime = runtime.derive(sink=asides.collect)
        self._steering: deque[str] = deque()
        self._in_turn = False
        self._thread = Thread(runtime, thread_store(runtime) if options.saved else None, thread)

    @classmethod
    async def open(
        cls, runtime: Runtime, thread: str | None = None, options: Options | None = None
    ) -> Self:
        """Continue the thread with this id, or begin one. Nothing is stored until a turn is."""
        conversation = cls(runtime, thread, replace(options) if options else Options())
        await conversation._thread.catch_up()
        conversation._thread.news = None
        return conversation

    async def reopen(self, runtime: Runtime, options: Options) -> Self:
        """Like `open` for this thread, but read only what was added. Use only the result."""
        conversation = type(self)(runtime, self.thread, replace(options))
        conversation._thread = self._thread
        self._thread.runtime = runtime
        await self._thread.catch_up()
        return conversation

    async def refresh(self) -> int | None:
        """Take in what other processes did to the thread. Call it only between this one's lines.

        A turn that was killed is ended, with the changes that it left. Return the number of the
        turn to draw again from, or None if nothing is new.
        """
        return await endings.refresh(self._thread, self._runtime)

    async def switch(self, thread: str | None = None) -> None:
        """Go to another thread, or to a fresh one. The present one stays in the store."""
        other = Thread(self._thread.runtime, self._thread.store, thread)
        await other.catch_up()
        self._thread, self.attached = other, []
        self._runtime.emit(Report("thread", data={"thread": other.id}))

    async def fork(self) -> None:
        """Go on in a copy of this thread. Its costs, approvals and undo stay with the original."""
        from chimera._conversation import fork

        await self.switch(await fork.copy(self._thread))

    @property
    def thread(self) -> str:
        return self._thread.id

    @property
    def runtime(self) -> Runtime:
        """A view that has this thread's id and ledger."""
        return self._runtime.derive(thread=self.thread, ledger=self._thread.ledger)

    @property
    def turns(self) -> Sequence[Turn]:
        """Every turn, the folded ones too."""
        return self._thread.turns

    @property
    def running_elsewhere(self) -> bool:
        """At the last `refresh`, another process was taking a turn in this thread."""
        return bool(self.turns) and self.turns[-1]._running

    @property
    def cost(self) -> Tally:
        """The sum of the thread's receipts."""
        return self._thread.total

    @property
    def budget_left(self) -> float | None:
        """What the thread's ceiling leaves, or the runtime's if that is less. None is no limit."""
        outer = self._runtime.budget.left
        if self.options.max_usd is None:
            return outer
        own = max(0.0, self.options.max_usd - self.cost.usd)
        return own if outer is None else min(own, outer)

    def commands(self) -> dict[str, SlashCommand]:
        """Return the slash commands on offer, by name and by alias."""
        return commands.offered(self)

    async def handle(
        self,
        text: str,
        *,
        images: Sequence[str] = (),
        documents: Sequence[Path] = (),
        data: str = "",
    ) -> TurnFinished | str:
        """Take what a person typed: `send` a message, or run a command and return its output."""
        keeping = nullcontext() if commands.is_the_surfaces(self, text) else asides.kept(self, text)
        async with keeping:
            self._runtime.refresh_settings()
            if commands.is_one(self, text):
                return await commands.run(self, text)
            return await self.send(text, images=images, documents=documents, data=data)

    def steer(self, text: str) -> bool:
        """Have the running turn's model read this at its next step, as the person's own words.

        False means that no turn is running, or that it is a command: `handle` it afterwards.
        """
        if not self._in_turn or commands.is_one(self, text):
            return False
        if not text.strip() or len(text) > taking.MAX_CHARACTERS:
            return False
        self._steering.append(text)
        return True

    def take_unheard(self) -> list[str]:
        """Take back what `steer` was given and no model read. Call it when a turn has ended."""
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
        """Take one turn, after any that is running in this thread. Raises `ChimeraError`.

        `images` are URLs from `chimera.images.image_url`. With `documents`, the answer is written
        from them and verified. `data` is untrusted text, which is fenced and taints the thread.
        """
        from chimera._conversation import work

        return await work.message(self, text, images, documents, data)

    async def solve(self, task: str, *, verify: str = "") -> TurnFinished:
        """Run the `solve` capability as a turn, under the thread's ceiling."""
        from chimera._conversation import work

        async with asides.kept(self, task):
            return await work.solve(self, task, verify)

    async def invoke(
        self, capability: str, arguments: Mapping[str, Any], *, request: str
    ) -> TurnFinished:
        """Run a capability as a turn, under the thread's ceiling. Its output is the reply.

        `request` is what the thread remembers as asked, such as "/review".
        """
        from chimera._conversation import work

        return await work.capability(self, capability, arguments, request)

    async def plan(self, request: str, *, revision: bool = False) -> TurnFinished:
        """Take a turn that can only read, and answers with a plan or a `revision` of the last."""
        from chimera._conversation import work

        return await work.agent(self, "revise" if revision else "plan", request)

    async def fuse(self, request: str) -> TurnFinished:
        """Take a turn in which the whole panel answers this request alone, with no tools."""
        from chimera._conversation import work

        return await work.task(self, request)

    async def tell(self, text: str, *, sent: float, sources: Sequence[str] = ()) -> None:
        """Add what Chimera said unasked at the time `sent`. Telling it again adds nothing.

        With `sources`, where its untrusted parts came from, it is fenced and taints the thread.
        """
        from chimera._conversation import unasked

        await unasked.tell(self._thread, text, sent, sources)

    async def pay_for(self, work: Callable[[Runtime], Awaitable[_T]]) -> _T:
        """Do work that is no turn, such as a transcription, on this thread's bill and ceiling."""
        async with taking.spending(self) as (runtime, _):
            return await work(runtime)

    def attach(self, path: Path) -> Literal["image", "document"]:
        """Add a file to `attached` and say what it is, or raise if no message could use it."""
        from chimera._conversation import work

        kind = work.check_attachment(self.runtime, path)
        if path not in self.attached:
            self.attached.append(path)
        return kind

    async def diff(self, turns: int | None = None) -> str:
        """Emit the diffs that `undo` would take back. With none, return a line that says so."""
        from chimera._conversation import undo

        return await undo.diff(self, turns)

    async def undo(self, turns: int | None = None) -> str:
        """Put back the last turn's changes, or ask about the last `turns`. Say what was done."""
        from chimera._conversation import undo

        return await undo.undo(self, turns)

    async def can_undo(self) -> bool:
        """Say whether any turn has changes left to put back."""
        from chimera._conversation import undo

        return await undo.can_undo(self)

    async def redo(self) -> str:
        """Reverse the latest `undo`. Say what was done."""
        from chimera._conversation import undo

        return await undo.redo(self)

    async def compact(self) -> int:
        """Fold the earlier turns into a note for the model. Return how many."""
        from chimera._conversation import context

        async with taking.spending(self) as (runtime, _):
            return await context.fold(self._thread, runtime, self.options.model, len(self.turns))

    async def cost_by_model(self) -> Mapping[str, Tally]:
        """Add up the thread's receipts, with those that other processes have added."""
        async with self._thread.held():
            return dict(self._thread.by_model)

    async def confirm(self, action: str, reason: str) -> bool:
        """Put a yes-or-no question to the person. The answer is recorded like any approval."""
        return await confirmation.ask(self.runtime, action, reason)
