"""The agent loop: ask the model, run its tool calls through the executor, and repeat."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from chimera import _options, _recovery, prompts
from chimera._window import Window
from chimera.contracts import TurnHook
from chimera.errors import BudgetError, ChimeraError, ContextError
from chimera.events import MessageAdded, Notice, Stop, ToolFinished, TurnFinished
from chimera.executor import Executor
from chimera.models import Completion, Message, Request, ToolCall, ToolSpec

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal
    from chimera.tools.base import Tool

_INTERRUPTED = "error: interrupted; this call may have run in part or not at all."
_WITH_STEPS_FLAG = {"agent", "app", "assist", "chat", "crew", "lifecycle", "serve", "solve", "tui"}

_log = logging.getLogger(__name__)


@dataclass
class Agent:
    """A model with tools."""

    runtime: Runtime
    _: KW_ONLY
    model: str = ""
    router: str | None = None
    max_steps: int | None = None
    """None means CHIMERA_MAX_STEPS."""
    role: str = ""
    """Joins the system prompt."""
    tools: Collection[str | Tool] | None = None
    """All that it may call: plugins' tools by name, and tools of your own. None is every tool."""
    thinking: bool | None = None
    temperature: float | None = None
    journal: Journal | None = None
    """Gathers what the calls change. Without one, each turn begins its own."""
    stream: bool = True
    stage: str = ""
    inner: bool = False
    """It does part of a larger job. Its prompt is not taken for the user's own words, and it
    gathers no context, since the job's owner does both."""
    enough: Callable[[Sequence[ToolFinished]], bool] | None = None
    """Given the calls so far, says that the turn can end without another call to the model."""

    async def run(
        self,
        request: str,
        *,
        history: Sequence[Message] = (),
        images: Sequence[str] = (),
        data: str = "",
    ) -> TurnFinished:
        """Take one turn. Running out of steps, money or context is a result, not an error.

        `data` is untrusted text that comes with the request, such as a webhook's body.
        """
        runtime = self.runtime
        if not self.inner and runtime.scope is None:
            _recovery.revert_killed_attempts(runtime)
        request = runtime.settings.redact(request)
        info = await runtime.model_info(self.model)
        executor = await Executor.create(runtime, only=self.tools, journal=self.journal)
        system, prompt = await prompts._opening(self, request, data, small=info.small)

        turn = Turn(self, request, executor, Window(info), [Message("system", system), *history])
        turn.add(Message("user", prompt, images=tuple(images)))
        stop, note = await turn._loop()

        finished = TurnFinished(
            request=request,
            text=turn.text,
            stop=stop,
            note=note,
            steps=turn.steps,
            messages=turn._added,
            calls=turn.calls,
            tainted=runtime.ledger.tainted,
            journal=executor.journal.id if executor.journal else None,
            inner=self.inner,
        )
        await runtime.record(finished)
        return finished


class Turn:
    """A turn in progress, as a `TurnHook` sees it. Only `Agent.run` makes one."""

    def __init__(
        self,
        agent: Agent,
        request: str,
        executor: Executor,
        window: Window,
        messages: list[Message],
    ) -> None:
        self.agent = agent
        self.runtime = agent.runtime
        self.request = request
        self.executor = executor
        self.messages = messages
        """What the model sees next. Changing it leaves the stored thread whole."""
        self.calls: list[ToolFinished] = []
        self.steps = 0
        self.text = ""
        """The model's latest words."""
        self.state: dict[str, Any] = {}
        """Where a hook keeps what it needs for this turn, under its own name."""
        self._window = window
        self._added: list[Message] = []
        self._hooks = list(self.runtime.all(TurnHook).values())

    def add(self, message: Message) -> None:
        """Add a message for the model to see, and for the thread to keep."""
        self.messages.append(message)
        self._added.append(message)
        self.runtime.emit(MessageAdded(message))

    async def _loop(self) -> tuple[Stop, str]:
        """Take steps until the turn ends. Return why it did, and a note if that was early."""
        while True:
            stop, note = await self._steps()
            objection = await self._at_end(stop)
            if stop != "done" or not objection:
                return stop, note
            self.add(Message("user", objection))

    async def _steps(self) -> tuple[Stop, str]:
        limit = self.agent.max_steps
        if limit is None:
            limit = self.runtime.settings[_options.MAX_STEPS]
        while self.steps < limit:
            try:
                reply = await self._step()
            except BudgetError as error:
                return "budget", f"Stopped at the spending ceiling. {error}"
            except ContextError as error:
                return "context", f"Stopped: the context window is full ({str(error).rstrip('.')})."
            if not reply.message.tool_calls:
                if reply.finish == "stop":
                    return "done", reply.shortfall
                return reply.finish, reply.shortfall
            if self.agent.enough and self.agent.enough(self.calls):
                return "done", ""
        flag = " (--max-steps)" if self.runtime.command in _WITH_STEPS_FLAG else ""
        return "steps", f"Stopped unfinished at the limit of {self.steps} steps{flag}."

    async def _step(self) -> Completion:
        """Ask the model once, and run the calls in its reply."""
        for hook in self._hooks:
            with self._reporting(hook):
                await hook.before_step(self)
        reply = await self._ask(await self._offered_tools())
        self.steps += 1
        self.text = reply.text
        self.add(reply.message)
        await self._act(reply.message.tool_calls)
        for hook in self._hooks:
            with self._reporting(hook):
                await hook.after_step(self, reply)
        return reply

    async def _offered_tools(self) -> Sequence[ToolSpec]:
        tools: Sequence[ToolSpec] = self.executor.specs()
        for hook in self._hooks:
            with self._reporting(hook):
                tools = await hook.offer_tools(self, tools)
        return tools

    async def _ask(self, tools: Sequence[ToolSpec]) -> Completion:
        agent = self.agent
        request = Request(
            (),
            model=agent.model,
            tools=tools,
            thinking=agent.thinking,
            temperature=agent.temperature,
            stage=agent.stage,
        )
        fitted = self._window.fit(self.runtime, request, self.messages)
        try:
            return await self.runtime.complete(fitted, router=agent.router, stream=agent.stream)
        except ContextError:
            self._window.narrow(fitted)  # It is smaller than it was said to be.
        fitted = self._window.fit(self.runtime, request, self.messages)
        return await self.runtime.complete(fitted, router=agent.router, stream=agent.stream)

    async def _act(self, calls: Sequence[ToolCall]) -> None:
        waiting = list(calls)
        try:
            while waiting:
                self.add(await self._call(waiting[0]))
                waiting.pop(0)
        finally:
            # Providers reject a conversation in which a call has no result.
            for call in waiting:
                self.add(Message("tool", _INTERRUPTED, tool_call_id=call.id))

    async def _call(self, call: ToolCall) -> Message:
        """Run one call, and return the message that answers it."""
        result = await self.executor.call(call.name, call.arguments, call_id=call.id)
        self.calls.append(result)
        text = result.output
        for hook in self._hooks:
            with self._reporting(hook):
                if remark := await hook.after_tool(self, result):
                    text += f"\n\n{self.runtime.settings.redact(remark)}"
        return Message("tool", text, images=tuple(result.images), tool_call_id=call.id)

    async def _at_end(self, stop: Stop) -> str:
        """Tell the hooks that the turn is ending, and return what they have against that."""
        objections = []
        for hook in self._hooks:
            with self._reporting(hook):
                if objection := await hook.at_end(self, stop):
                    objections.append(self.runtime.settings.redact(objection))
        return "\n\n".join(objections)

    @contextmanager
    def _reporting(self, hook: TurnHook) -> Iterator[None]:
        """Turn a hook's bug into a warning that names it. An error meant for the user passes."""
        try:
            yield
        except ChimeraError:
            raise
        except Exception as error:
            _log.debug("turn hook %s failed", hook.name, exc_info=True)
            self.runtime.emit(Notice(f"{hook.name} failed: {error}", "warning"))
