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

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from chimera._entry_points import driver
from chimera.events import Event, Report, ToolFinished, TurnFinished
from chimera.models import Message
from chimera.spending import Tally
from chimera.threads import SlashCommand, thread_store

if TYPE_CHECKING:
    from chimera import _workings
    from chimera.runtime import Runtime

__all__ = ["Conversation", "Options", "Turn", "delete_thread", "newest_thread"]

_T = TypeVar("_T")


@dataclass(kw_only=True)
class Options:
    """How a conversation runs. A change applies from the next turn."""

    model: str = ""
    router: str | None = None
    max_steps: int | None = None
    max_usd: float | None = None
    """The ceiling for the whole thread, across restarts."""
    compact: bool = True
    """Near the context window, fold earlier turns into a note instead of leaving them out."""
    stream: bool = True
    saved: bool = True
    """False keeps the thread in memory only."""
    suggest: bool = False
    """After each turn, report the facts that seem worth remembering."""
    role: str = ""
    tools: Collection[str] | None = None
    commands: Collection[str] | None = None
    """The only slash commands to allow, by name. `/attach` and `/solve` reach this machine."""
    own_commands: Sequence[SlashCommand] = ()
    """Commands that only this surface has."""
    shortcuts: bool = False
    """`!command` runs a command and `@path` brings a file. Only for this machine's owner."""


@dataclass(kw_only=True)
class Turn:
    """A request and what came of it."""

    request: str
    kind: str = "chat"
    """"chat", "plan", "revise", "solve", "task", "documents" or "sent"."""
    time: float = 0.0
    workspace: str = ""
    attached: Sequence[str] = ()
    """The names of the files that came with the request."""
    verify: str | None = None
    """The check of a solve, which may be empty. None for any other kind."""
    stop: str = "unfinished"
    """A `Stop`, "interrupted" or "failed". "unfinished" is still running, or was killed."""
    note: str = ""
    messages: list[Message] = field(default_factory=list)
    calls: dict[int, ToolFinished] = field(default_factory=dict)
    """What each call did, by the place of its result in `messages`."""
    reports: list[Report] = field(default_factory=list)
    """The detail that plugins gave, such as a verdict or a panel."""
    cost: Tally = field(default_factory=Tally)
    journal: str | None = None
    undone: bool = False
    known: bool = True
    """False when the thread does not record where this turn's text came from."""
    put_back: Sequence[str] = ()
    """The files whose change is taken back, while the turn is undone only in part."""

    @property
    def typed(self) -> str:
        """The request as a person would have typed it."""
        if self.kind in ("chat", "documents", "sent"):
            return self.request
        return f"/{self.kind} {self.request}"

    @property
    def reply(self) -> str:
        return next((m.content for m in reversed(self.messages) if m.role == "assistant"), "")

    def replay(self) -> Iterator[Event]:
        """Yield the events that draw this turn again, after `typed`."""
        yield from driver("conversation").replay(self)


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
        self._workings: _workings.Engine = driver("conversation").Engine(self, runtime, thread)

    @classmethod
    async def open(
        cls, runtime: Runtime, thread: str | None = None, options: Options | None = None
    ) -> Self:
        """Continue the thread with this id, or begin one. Nothing is stored until a turn is."""
        conversation = cls(runtime, thread, replace(options) if options else Options())
        await conversation._workings.load()
        return conversation

    async def reopen(self, runtime: Runtime, options: Options) -> Self:
        """Like `open` for this thread, but read only what was added. Use only the result."""
        conversation = type(self)(runtime, self.thread, replace(options))
        await conversation._workings.take_over(self._workings, runtime)
        return conversation

    async def refresh(self) -> int | None:
        """Take in what other processes did to the thread. Call it only between this one's lines.

        A turn that was killed is ended, with the changes that it left. Return the number of the
        turn to draw again from, or None if nothing is new.
        """
        return await self._workings.refresh()

    async def switch(self, thread: str | None = None) -> None:
        """Go to another thread, or to a fresh one. The present one stays in the store."""
        await self._workings.switch(thread)

    async def fork(self) -> None:
        """Go on in a copy of this thread. Its costs, approvals and undo stay with the original."""
        await self._workings.fork()

    @property
    def thread(self) -> str:
        """The thread's id."""
        return self._workings.id()

    @property
    def runtime(self) -> Runtime:
        """A view that has this thread's id and ledger."""
        return self._workings.view()

    @property
    def turns(self) -> Sequence[Turn]:
        """Every turn, the folded ones too."""
        return self._workings.turns()

    @property
    def running_elsewhere(self) -> bool:
        """At the last `refresh`, another process was taking a turn in this thread."""
        return self._workings.running_elsewhere()

    @property
    def cost(self) -> Tally:
        """The sum of the thread's receipts."""
        return self._workings.cost()

    @property
    def budget_left(self) -> float | None:
        """What the thread's ceiling leaves, or the runtime's if that is less. None is no limit."""
        return self._workings.budget_left()

    def commands(self) -> dict[str, SlashCommand]:
        """Return the slash commands on offer, by name and by alias."""
        return self._workings.commands()

    async def handle(
        self,
        text: str,
        *,
        images: Sequence[str] = (),
        documents: Sequence[Path] = (),
        data: str = "",
    ) -> TurnFinished | str:
        """Take what a person typed: `send` a message, or run a command and return its output."""
        return await self._workings.handle(text, images, documents, data)

    def steer(self, text: str) -> bool:
        """Have the running turn's model read this at its next step, as the person's own words.

        False means that no turn is running, or that it is a command: `handle` it afterwards.
        """
        return self._workings.steer(text)

    def take_unheard(self) -> list[str]:
        """Take back what `steer` was given and no model read. Call it when a turn has ended."""
        return self._workings.take_unheard()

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
        return await self._workings.send(text, images, documents, data)

    async def solve(self, task: str, *, verify: str = "") -> TurnFinished:
        """Run the `solve` capability as a turn, under the thread's ceiling."""
        return await self._workings.solve(task, verify)

    async def invoke(
        self, capability: str, arguments: Mapping[str, Any], *, request: str
    ) -> TurnFinished:
        """Run a capability as a turn, under the thread's ceiling. Its output is the reply.

        `request` is what the thread remembers as asked, such as "/review".
        """
        return await self._workings.invoke(capability, arguments, request)

    async def plan(self, request: str, *, revision: bool = False) -> TurnFinished:
        """Take a turn that can only read, and answers with a plan or a `revision` of the last."""
        return await self._workings.plan(request, revision)

    async def fuse(self, request: str) -> TurnFinished:
        """Take a turn in which the whole panel answers this request alone, with no tools."""
        return await self._workings.fuse(request)

    async def tell(self, text: str, *, sent: float, sources: Sequence[str] = ()) -> None:
        """Add what Chimera said unasked at the time `sent`. Telling it again adds nothing.

        With `sources`, where its untrusted parts came from, it is fenced and taints the thread.
        """
        await self._workings.tell(text, sent, sources)

    async def pay_for(self, work: Callable[[Runtime], Awaitable[_T]]) -> _T:
        """Do work that is no turn, such as a transcription, on this thread's bill and ceiling."""
        return await self._workings.pay_for(work)

    def attach(self, path: Path) -> Literal["image", "document"]:
        """Add a file to `attached` and say what it is, or raise if no message could use it."""
        return self._workings.attach(path)

    async def diff(self, turns: int | None = None) -> str:
        """Emit the diffs that `undo` would take back. With none, return a line that says so."""
        return await self._workings.diff(turns)

    async def undo(self, turns: int | None = None) -> str:
        """Put back the last turn's changes, or ask about the last `turns`. Say what was done."""
        return await self._workings.undo(turns)

    async def can_undo(self) -> bool:
        """Say whether any turn has changes left to put back."""
        return await self._workings.can_undo()

    async def redo(self) -> str:
        """Reverse the latest `undo`. Say what was done."""
        return await self._workings.redo()

    async def compact(self) -> int:
        """Fold the earlier turns into a note for the model. Return how many."""
        return await self._workings.compact()

    async def cost_by_model(self) -> Mapping[str, Tally]:
        """Add up the thread's receipts, with those that other processes have added."""
        return await self._workings.cost_by_model()

    async def confirm(self, action: str, reason: str) -> bool:
        """Put a yes-or-no question to the person. The answer is recorded like any approval."""
        return await self._workings.confirm(action, reason)


async def newest_thread(runtime: Runtime) -> str | None:
    """Return the id of the thread last used in `runtime.scope`, if there is one."""
    async for thread in thread_store(runtime).threads():
        if thread.first.get("scope") == runtime.scope:
            return thread.id
    return None


async def delete_thread(runtime: Runtime, thread: str) -> None:
    """Remove a thread, with its snapshots and its rows in the history."""
    await driver("conversation").delete_thread(runtime, thread)
