"""Stand-ins that run in the test's own process."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from types import ModuleType
from typing import Any

from chimera import hookimpl, http
from chimera.events import ReasoningDelta, TextDelta
from chimera.governance import Answer, Approver, Question
from chimera.models import Completion, Message, ModelInfo, Price, Request
from chimera.providers import Chunk, Endpoint, Provider
from chimera.testing._script import Script, pieces


class ScriptedProvider(Script[Request], Provider):
    """Serves every slug that begins with `scripted/`, at $1 and $2 per million tokens."""

    name = "scripted"
    model_info = ModelInfo(context_window=100_000, price=Price(input=1, output=2))

    def serves(self, model: str) -> bool:
        return model.startswith("scripted/")

    async def info(self, model: str) -> ModelInfo:
        return self.model_info

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncIterator[Chunk]:
        reply = self._next(request)
        await asyncio.sleep(reply.delay)
        if reply.status != 200:
            headers = {name.lower(): value for name, value in reply.headers.items()}
            raise http.failure(reply.status, reply.text, headers)
        for piece in pieces(reply.reasoning):
            yield ReasoningDelta(piece)
        for piece in pieces(reply.text):
            yield TextDelta(piece)
        calls = tuple(reply.calls)
        message = Message("assistant", reply.text, tool_calls=calls, reasoning=reply.reasoning)
        yield Completion(message, finish=reply.finish, usage=reply.usage, logprobs=reply.logprobs)


class ScriptedApprover(Approver):
    """A person who gives these answers in order, and then says no."""

    def __init__(self, *answers: Answer) -> None:
        self.answers = list(answers)
        self.questions: list[Question] = []

    async def ask(self, question: Question) -> Answer:
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else Answer.NO


def plugin(**hooks: Iterable[object] | Callable[[Any], Iterable[object]]) -> object:
    """Make a throwaway plugin for `Runtime(plugins=…)`, as in `plugin(tools=[MyTool()])`.

    A function in place of a list is called with the runtime.
    """
    module = ModuleType("throwaway")
    for hook, given in hooks.items():
        setattr(module, f"chimera_{hook}", hookimpl(_implementation(hook, given)))
    return module


def _implementation(hook: str, given: Any) -> Callable[..., Any]:
    if hook == "settings":
        return lambda: given
    return lambda runtime: given(runtime) if callable(given) else given
