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

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from chimera import _options
from chimera._conversation import asides
from chimera._conversation.recorder import Recorder
from chimera._conversation.thread import Thread
from chimera._conversation.turn import FAILED, Turn, explain, receipt
from chimera.errors import BudgetError, ChimeraError, UsageError, did_you_mean
from chimera.events import Judged, Notice, Report, TurnFinished
from chimera.governance import Answer
from chimera.spending import Tally, dollars
from chimera.threads import Confirmation, SlashCommand, thread_store

if TYPE_CHECKING:
    from chimera.runtime import Runtime

__all__ = ["Conversation", "Options", "Turn", "delete_thread", "newest_thread"]

_T = TypeVar("_T")

_MAX_CHARACTERS = 1_000_000
# A path such as /etc/hosts begins a message, not a command.
_COMMAND = re.compile(r"/([A-Za-z][\w-]*(?::[\w-]+)*)(?:\s+(.*))?", re.DOTALL)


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
        from chimera._conversation import endings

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
        allowed, found = self.options.commands, dict[str, SlashCommand]()
        shared = self._runtime.all(SlashCommand).values()
        offered = [command for command in shared if allowed is None or command.name in allowed]
        for command in (*offered, *self.options.own_commands):
            for name in (command.name, *command.aliases):
                if (first := found.setdefault(name, command)) is not command:
                    rivals = " and ".join(type(c).__module__ for c in (first, command))
                    raise UsageError(f"{rivals} both give the command /{name}. Remove one.")
        for finder in offered:
            for command in finder.discover(self.runtime):
                for name in (command.name, *command.aliases):
                    found.setdefault(name, command)
        return found

    async def handle(
        self,
        text: str,
        *,
        images: Sequence[str] = (),
        documents: Sequence[Path] = (),
        data: str = "",
    ) -> TurnFinished | str:
        """Take what a person typed: `send` a message, or run a command and return its output."""
        typed = _COMMAND.fullmatch(text.strip())
        own = {name for c in self.options.own_commands for name in (c.name, *c.aliases)}
        if typed and typed[1].lower() in own:  # It is about this screen, not the thread.
            return await self._handle(text, images, documents, data)
        async with asides.kept(self, text):
            return await self._handle(text, images, documents, data)

    async def _handle(
        self, text: str, images: Sequence[str], documents: Sequence[Path], data: str
    ) -> TurnFinished | str:
        self._runtime.refresh_settings()
        if self._is_shell_command(text):
            from chimera._conversation import shortcuts

            return await shortcuts.run_command(self, text.strip())
        if not (typed := _COMMAND.fullmatch(text.strip())):
            return await self.send(text, images=images, documents=documents, data=data)
        name, commands = typed[1].lower(), self.commands()
        if name not in commands:
            for finder in commands.values():
                await finder.discover_all(self.runtime)
            commands = self.commands()
        if name not in commands:
            hint = did_you_mean(f"/{name}", (f"/{known}" for known in commands))
            if not hint and "help" in commands:
                hint = " See /help."
            raise UsageError(f"There is no command /{name[:80]} here.{hint}")
        if output := await commands[name].run(self, typed[2] or ""):
            self._runtime.emit(Report("command", output, {"command": commands[name].name}))
        return output

    def steer(self, text: str) -> bool:
        """Have the running turn's model read this at its next step, as the person's own words.

        False means that no turn is running, or that it is a command: `handle` it afterwards.
        """
        if not self._in_turn or self._is_shell_command(text) or _COMMAND.fullmatch(text.strip()):
            return False
        if not text.strip() or len(text) > _MAX_CHARACTERS:
            return False
        self._steering.append(text)
        return True

    def take_unheard(self) -> list[str]:
        """Take back what `steer` was given and no model read. Call it when a turn has ended."""
        unheard = list(self._steering)
        self._steering.clear()
        return unheard

    def _is_shell_command(self, text: str) -> bool:
        return self.options.shortcuts and text.lstrip().startswith("!")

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
        async with self._spending() as (runtime, _):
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

        async with self._spending() as (runtime, _):
            return await context.fold(self._thread, runtime, self.options.model, len(self.turns))

    async def cost_by_model(self) -> Mapping[str, Tally]:
        """Add up the thread's receipts, with those that other processes have added."""
        async with self._thread.held():
            return dict(self._thread.by_model)

    async def confirm(self, action: str, reason: str) -> bool:
        """Put a yes-or-no question to the person. The answer is recorded like any approval."""
        runtime = self.runtime
        timeout = runtime.settings[_options.APPROVAL_TIMEOUT]
        question = Confirmation(action=action, reason=reason, timeout=timeout)
        try:
            answer = await asyncio.wait_for(runtime.approver.ask(question), timeout)
        except TimeoutError:
            answer = Answer.SILENCE
        await runtime.record(
            Judged(
                call_id="",
                tool="confirm",
                arguments={"action": action},
                level="REVIEW",
                reason=reason,
                check="conversation",
                outcome="approved" if answer.approves else "refused",
                answer=answer.value,
            )
        )
        if answer in (Answer.SILENCE, Answer.NOBODY):
            why = "no answer came in time" if answer is Answer.SILENCE else "nobody is there to ask"
            runtime.emit(Notice(f"Refused, because {why}.", "warning"))
        return answer.approves

    @asynccontextmanager
    async def _held(self) -> AsyncIterator[None]:
        """Have the thread alone, with no turn left open in it."""
        async with self._thread.held():
            if self._thread.has_open_turn:
                from chimera._conversation import endings

                await endings.end_killed(self._thread, self._runtime)
            yield

    @asynccontextmanager
    async def _spending(self) -> AsyncIterator[tuple[Runtime, Recorder]]:
        """Hold the thread, and give a view whose calls are charged to it."""
        thread = self._thread
        async with self._held():
            self._runtime.refresh_settings()
            limit, spent = self.options.max_usd, thread.total.usd
            if limit is not None and spent and spent >= limit:
                raise BudgetError(
                    f"Not sent: this thread has spent {dollars(spent)} of its {dollars(limit)} "
                    "ceiling. Raise --max-usd, or start another with /new."
                )
            recorder = Recorder(thread, self._runtime)
            left = None if limit is None else limit - spent
            runtime = self._runtime.derive(
                max_usd=left,
                sink=recorder,
                thread=thread.id,
                ledger=thread.ledger,
                steering=self._steering,
            )
            # `agent` is one turn, which shares the run of the command.
            run = nullcontext(runtime) if runtime.command == "agent" else runtime.new_run()
            try:
                with run as runtime:
                    recorder.run_id = runtime.run_id
                    yield runtime, recorder
            finally:
                if runtime.budget.total.calls:
                    self._runtime.emit(receipt(runtime.budget.total, self.budget_left))

    async def _turn(
        self,
        kind: str,
        request: str,
        work: Callable[[Runtime, Recorder], Awaitable[TurnFinished]],
        *,
        attached: Sequence[str] = (),
        verify: str | None = None,
    ) -> TurnFinished:
        """Store the request, do the work, and store how it ended, whatever happens."""
        if not request.strip():
            raise UsageError("The message is empty. Say what to do.")
        if len(request) > _MAX_CHARACTERS:
            raise UsageError(f"A message holds up to {_MAX_CHARACTERS:,} characters. Use /attach.")
        async with asides.turn(), self._spending() as (runtime, recorder):
            recorder.begin(kind, request, attached, verify)
            self._in_turn = True
            try:
                await self._thread.flush()
                finished = await work(runtime, recorder)
            except asyncio.CancelledError:
                await self._break_off(runtime, recorder, "interrupted", "Stopped by the user.")
                raise
            except Exception as error:
                await self._break_off(runtime, recorder, "failed", FAILED + explain(error))
                raise
            finally:
                self._in_turn = False
            recorder.end(finished.stop, finished.note, finished.journal, self.budget_left)
        return finished

    async def _break_off(self, runtime: Runtime, recorder: Recorder, stop: str, note: str) -> None:
        from chimera._conversation import endings

        found: dict[str, Any] = {}
        try:
            found, report = await endings.leftovers(self._thread, runtime, killed=False)
            if report:
                runtime.emit(report)
        finally:
            recorder.end(stop, note, budget_left=self.budget_left, **found)


async def newest_thread(runtime: Runtime) -> str | None:
    """Return the id of the thread last used in `runtime.scope`, if there is one."""
    async for thread in thread_store(runtime).threads():
        if thread.first.get("scope") == runtime.scope:
            return thread.id
    return None


async def delete_thread(runtime: Runtime, thread: str) -> None:
    """Remove a thread, with its snapshots and its rows in the history."""
    from chimera import blocking
    from chimera._conversation import changes
    from chimera.contracts import Capability

    store = thread_store(runtime)
    loaded = Thread(runtime, store, thread)
    async with loaded.held():
        if not (await store.read(thread))[0]:
            hint = did_you_mean(thread, [known.id async for known in store.threads()])
            raise ChimeraError(f"There is no thread {thread}.{hint or ' See `chimera sessions`.'}")
        if "memory_forget_thread" in runtime.all(Capability):
            await runtime.invoke("memory_forget_thread", {"thread": thread})
        await blocking.in_thread(lambda: changes.delete_snapshots(loaded, runtime))
        await store.delete(thread)
