"""The agent loop: ask the model, run its tool calls through the executor, and repeat."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from chimera import _options
from chimera._window import Window
from chimera.contracts import TurnHook
from chimera.errors import BudgetError, ChimeraError, ContextError
from chimera.events import MessageAdded, Report, Stop, ToolFinished
from chimera.executor import Executor
from chimera.models import Completion, Message, ModelInfo, Request, ToolCall, ToolSpec

if TYPE_CHECKING:
    from chimera.agent import Agent
    from chimera.runtime import Runtime

_INTERRUPTED = "error: interrupted; this call may have run in part or not at all."
_MOST_AT_ONCE = 8
_ATTENDED = {"acp", "agent", "app", "assist", "chat", "tui"}
"""The commands whose turns a person starts and can stop."""
_ATTENDED_STEPS = 200
_WITH_STEPS_FLAG = {"agent", "app", "assist", "chat", "crew", "lifecycle", "serve", "solve", "tui"}
_MOMENTS = ("before_step", "offer_tools", "after_tool", "after_step", "at_end")


class Turn:
    """A turn in progress, as a `TurnHook` sees it. Only `Agent.run` makes one."""

    def __init__(
        self,
        agent: Agent,
        request: str,
        executor: Executor,
        model_info: ModelInfo,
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
        self.model_info = model_info
        self._window = Window(model_info)
        self._stuck = ""
        self._added: list[Message] = []
        self._hooks = {moment: _hooks_with(self.runtime, moment) for moment in _MOMENTS}

    def add(self, message: Message) -> None:
        """Add a message for the model to see, and for the thread to keep."""
        self.messages.append(message)
        self._added.append(message)
        self.runtime.emit(MessageAdded(message))

    @property
    def room(self) -> int:
        """The tokens that `messages` may take, beside the tools and the reply."""
        return self._window.room_for_messages

    def give_up(self, note: str) -> None:
        """End the turn after this step, as "stuck". `note` tells the user why."""
        self._stuck = note

    async def _loop(self) -> tuple[Stop, str]:
        """Take steps until the turn ends. Return why it did, and a note if that was early."""
        while True:
            stop, note = await self._steps()
            if stop == "done" and self.runtime.steering:  # The person has typed more meanwhile.
                continue
            objection = await self._at_end(stop)
            if stop != "done" or not objection:
                return stop, note
            self.add(Message("user", objection))

    async def _steps(self) -> tuple[Stop, str]:
        """Take steps until the model answers with no call, or something stops the turn."""
        limit = self._step_limit()
        managed = self.runtime.settings.managed.steps
        if managed is not None:
            limit = min(limit, managed)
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
            if self._stuck:
                return "stuck", self._stuck
            if self.agent.enough and self.agent.enough(self.calls):
                return "done", ""
        flag = " (--max-steps)" if self.runtime.command in _WITH_STEPS_FLAG else ""
        if limit == managed:
            flag = " (a managed rule)"
        return "steps", f"Stopped unfinished at the limit of {self.steps} steps{flag}."

    def _step_limit(self) -> int:
        if self.agent.max_steps is not None:
            return self.agent.max_steps
        settings = self.runtime.settings
        if self.runtime.command in _ATTENDED and not settings.raw(_options.MAX_STEPS.name):
            return _ATTENDED_STEPS
        return settings[_options.MAX_STEPS]

    async def _step(self) -> Completion:
        """Ask the model once, and run the calls in its reply."""
        while self.runtime.steering:
            typed = self.runtime.settings.redact(self.runtime.steering.popleft())
            self.runtime.ledger.requests.append(typed)
            self.add(Message("user", typed))
            self.runtime.emit(Report("steering", typed))
        for hook in self._hooks["before_step"]:
            with _reporting(self.runtime, hook):
                await hook.before_step(self)
        reply = await self._ask(await self._offered_tools())
        self.steps += 1
        self.text = reply.text
        self.add(reply.message)
        await self._act(reply.message.tool_calls)
        for hook in self._hooks["after_step"]:
            with _reporting(self.runtime, hook):
                await hook.after_step(self, reply)
        return reply

    async def _offered_tools(self) -> Sequence[ToolSpec]:
        tools: Sequence[ToolSpec] = self.executor.specs()
        for hook in self._hooks["offer_tools"]:
            with _reporting(self.runtime, hook):
                tools = await hook.offer_tools(self, tools)
        return tools

    async def _ask(self, tools: Sequence[ToolSpec]) -> Completion:
        agent = self.agent
        request = Request(
            (),
            model=agent.model,
            tools=tools,
            max_tokens=agent.max_tokens,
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
        """Run a reply's calls, and answer each in order, however this ends."""
        results: dict[int, ToolFinished] = {}

        async def run(place: int) -> None:
            call = calls[place]
            results[place] = await self.executor.call(call.name, call.arguments, call_id=call.id)

        answered = 0
        try:
            for batch in self._batches(calls):
                await _together([run(place) for place in batch])
                for place in batch:
                    self._answer(calls[place], results[place], await self._remarks(results[place]))
                    answered += 1
        finally:
            # Providers reject a conversation in which a call has no result.
            for place in range(answered, len(calls)):
                self._answer(calls[place], results.get(place))

    def _batches(self, calls: Sequence[ToolCall]) -> list[list[int]]:
        """Group the places of neighbouring calls that may run at once. Any other stands alone."""
        batches: list[list[int]] = []
        is_open = False
        for place, call in enumerate(calls):
            concurrent = self.executor._is_concurrent(call.name)
            if concurrent and is_open and len(batches[-1]) < _MOST_AT_ONCE:
                batches[-1].append(place)
            else:
                batches.append([place])
            is_open = concurrent
        return batches

    def _answer(self, call: ToolCall, result: ToolFinished | None, remarks: str = "") -> None:
        if result is None:
            self.add(Message("tool", _INTERRUPTED, tool_call_id=call.id))
            return
        self.calls.append(result)
        images = tuple(result.images)
        self.add(Message("tool", result.output + remarks, images=images, tool_call_id=call.id))

    async def _remarks(self, result: ToolFinished) -> str:
        remarks = ""
        for hook in self._hooks["after_tool"]:
            with _reporting(self.runtime, hook):
                if remark := await hook.after_tool(self, result):
                    remarks += f"\n\n{self.runtime.settings.redact(remark)}"
        return remarks

    async def _at_end(self, stop: Stop) -> str:
        """Tell the hooks that the turn is ending, and return what they have against that."""
        objections = []
        for hook in self._hooks["at_end"]:
            with _reporting(self.runtime, hook):
                if objection := await hook.at_end(self, stop):
                    objections.append(self.runtime.settings.redact(objection))
        return "\n\n".join(objections)


def _hooks_with(runtime: Runtime, method: str) -> list[TurnHook]:
    """Return the hooks that have a method of their own by this name."""
    inherited, found = getattr(TurnHook, method), []
    for hook in runtime.all(TurnHook).values():
        if getattr(getattr(hook, method), "__func__", None) is not inherited:
            found.append(hook)
    return found


@contextmanager
def _reporting(runtime: Runtime, hook: TurnHook) -> Iterator[None]:
    """Turn a hook's bug into a warning that names it. An error meant for the user passes."""
    try:
        yield
    except ChimeraError:
        raise
    except Exception as error:
        runtime._warn_of(hook, error)


async def _together(jobs: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Run jobs at once. If one fails or this is cancelled, none is left running."""
    if len(jobs) == 1:
        await jobs[0]
        return
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
