"""`chimera doctor --live`: three tiny calls to each configured model."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from chimera import cli, inventory
from chimera.contracts import Finding, Router
from chimera.errors import BudgetError, ChimeraError, MissingError
from chimera.events import Notice
from chimera.models import Completion, Message, Request, ToolSpec
from chimera.providers import ProviderError
from chimera.runtime import Runtime

_LONGEST_REPLY = 2048
"""Room for a model that reasons whatever it is asked."""
_CODE = "7391"
_TOOL = ToolSpec(
    "door_code",
    "Look up the code of a door.",
    {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]},
    read_only=True,
)
_QUESTION = Message("user", "Call door_code for the red door. Then tell me the code.")
_FOR_AGENTS = "It can answer `run`. For `agent`, `chat` and `solve`, choose another model."
_REMEDIES = {
    "transient": "Check the address and the network, or try again later.",
    "rate_limit": "Wait a while, or raise the account's limits.",
    "request": "Check the model's name and the address, or choose another model.",
}


class _Unfit(ChimeraError):
    """The model answered, but not as an agent needs it to."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem)
        self.remedy = remedy


async def findings(runtime: Runtime) -> list[Finding]:
    """Return a finding for each model: what works, the first thing that does not, and the cost."""
    models = _configured(runtime)
    if not models:
        return [Finding("live", "there is no model to try", "error", "Set a key or a model.")]
    found = []
    for model in models:
        runtime.emit(Notice(f"Trying {model}…"))
        found.append(await _examine(runtime.derive(), model))
    return found


def _configured(runtime: Runtime) -> list[str]:
    roles = [*inventory.models(runtime).values()]
    for router in runtime.all(Router).values():
        with suppress(MissingError):
            roles += [list(models) for models in router.roles(runtime).values()]
    return list(dict.fromkeys(model for models in roles for model in models))


async def _examine(runtime: Runtime, model: str) -> Finding:
    trial = _Trial(runtime, model)
    checks = {"text": trial.text, "a tool": trial.tool, "a second turn": trial.second_turn}
    marks, finding = [], Finding("live", "")
    for name, check in checks.items():
        try:
            await check()
        except ChimeraError as error:
            marks.append(f"{name} ✗")
            finding = Finding("live", f"\n{error}", "error", _remedy(error))
            break
        marks.append(f"{name} ✓")
    summary = f"{model}: {', '.join(marks)} · cost: {runtime.budget.total.cost}"
    return replace(finding, detail=summary + finding.detail)


def _remedy(error: ChimeraError) -> str:
    """Return the advice that the error's own message lacks."""
    if isinstance(error, _Unfit):
        return error.remedy
    if isinstance(error, ProviderError):
        return _REMEDIES.get(error.kind, "")
    return ""


class _Trial:
    """One short conversation. Neither the cache nor a fallback may answer for the model."""

    def __init__(self, runtime: Runtime, model: str) -> None:
        self._runtime, self._model = runtime, model
        self._history = [_QUESTION]

    async def text(self) -> None:
        reply = await self._ask([Message("user", "Say OK.")], [])
        if not reply.text.strip():
            raise _Unfit(reply.shortfall, "Set CHIMERA_EFFORT=low, or choose another model.")

    async def tool(self) -> None:
        reply = await self._ask(self._history, [_TOOL])
        calls = reply.message.tool_calls
        if not any(call.name == _TOOL.name and "door" in call.sendable_arguments for call in calls):
            raise _Unfit(f"It did not call the tool properly. {_said(reply)}", _FOR_AGENTS)
        results = [Message("tool", _CODE, tool_call_id=call.id) for call in calls]
        self._history += [reply.message, *results]

    async def second_turn(self) -> None:
        """This sends back the call, its result, and whatever reasoning came with it."""
        reply = await self._ask(self._history, [_TOOL])
        if _CODE not in "".join(filter(str.isdecimal, reply.text)):
            raise _Unfit(f"It did not use the tool's result. {_said(reply)}", _FOR_AGENTS)

    async def _ask(self, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        request = Request(
            tuple(messages),
            model=self._model,
            tools=tools,
            max_tokens=_LONGEST_REPLY,
            stage="doctor",
            fallback=False,
            cache=False,
        )
        reply = await self._runtime.complete(request)
        if reply.finish == "budget":
            raise BudgetError(reply.shortfall)
        return reply


def _said(reply: Completion) -> str:
    calls = [call.name + call.arguments for call in reply.message.tool_calls]
    return reply.shortfall or f"It said: {cli.one_line(' '.join([reply.text, *calls]), 120)}"
