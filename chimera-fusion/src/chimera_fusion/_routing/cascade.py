"""The router `cascade`: weak, gate, mid, gate, fusion."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

from chimera.contracts import Router
from chimera.errors import BudgetError, ChimeraError
from chimera.events import Notice
from chimera.models import Completion, Request, ToolCall
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._language.agreement import contradict
from chimera_fusion._language.intent import declines
from chimera_fusion._routing import claims, roles
from chimera_fusion._routing.judge import question_of
from chimera_fusion._routing.panel import SAMPLING_TEMPERATURE, attempt, report
from chimera_fusion._routing.round import show

_TIERS = {"weak": _settings.WEAK_MODEL, "mid": _settings.MID_MODEL}

_log = logging.getLogger(__name__)


class Cascade(Router):
    name = "cascade"

    async def complete(self, runtime: Runtime, request: Request, *, stream: bool) -> Completion:
        if request.model:
            if _opens_turn(request):
                runtime.emit(Notice(f"{request.model} is pinned, so the ladder is off."))
            return await runtime.complete(replace(request, stage="pinned"), stream=stream)
        best, why, model = None, "", ""
        for tier, model in (await _ladder(runtime, request)).items():
            _climb(runtime, tier, model, why)
            try:
                reply, why = await _gate(runtime, replace(request, model=model, stage=tier))
            except BudgetError as error:
                return _settle_for(runtime, best, error, stream)
            if reply and not why:
                if tier != "weak":
                    _escalated(runtime).extend(reply.message.tool_calls)
                return show(runtime, reply, stream)
            best = reply or best
        _climb(runtime, "fusion", "", why)
        try:
            top = replace(request, stage="fusion", model=model if request.tools else "")
            fused = await runtime.complete(top, router="fusion", stream=stream)
            _escalated(runtime).extend(fused.message.tool_calls)
            return fused
        except ChimeraError as error:
            return _settle_for(runtime, best, error, stream)

    def roles(self, runtime: Runtime) -> Mapping[str, Sequence[str]]:
        default = roles.configured_model(runtime)
        models = {tier: runtime.settings[setting] or default for tier, setting in _TIERS.items()}
        return {tier: [model] if model else [] for tier, model in models.items()}


async def _ladder(runtime: Runtime, request: Request) -> dict[str, str]:
    """Return the model of each tier to try. A turn that went up stays up."""
    models = {}
    for tier, setting in _TIERS.items():
        models[tier] = runtime.settings[setting] or await runtime.default_model()
    went_up = False
    if not _opens_turn(request):
        calls = [call for message in request.messages for call in message.tool_calls]
        went_up = any(call in _escalated(runtime) for call in calls[-1:])
    if went_up or (request.tools and models["weak"] == models["mid"]):
        del models["weak"]
    return models


def _escalated(runtime: Runtime) -> deque[ToolCall]:
    """The latest calls that a tier above the weak one made."""
    return runtime.shared("cascade.escalated", lambda: deque(maxlen=1000))


async def _gate(runtime: Runtime, request: Request) -> tuple[Completion | None, str]:
    """Return a tier's reply, and why it must be escalated ("" if it passes)."""
    again = replace(request, cache=False, temperature=request.temperature or SAMPLING_TEMPERATURE)
    second: Completion | ChimeraError | None = None
    if request.tools:
        first = await attempt(runtime, request)
    else:
        first, second = await asyncio.gather(attempt(runtime, request), attempt(runtime, again))
    if isinstance(first, BudgetError):
        raise first
    if isinstance(first, ChimeraError):
        return None, str(first).rstrip(".")
    if first.message.tool_calls:
        return first, ""
    if first.finish == "filtered" or declines(first.text):
        return first, f"{first.model} refused"
    on_probation = bool(request.tools) and request.stage == "weak"
    if on_probation and (why := await claims.objection(runtime, request, first)):
        # Such a reply is no answer to fall back on either.
        return None, why
    # A report on work done rests on the tools' results; only an answer from memory is sampled.
    if request.tools and _opens_turn(request):
        second = await attempt(runtime, again)
    if not isinstance(second, Completion):
        return first, ""
    if second.message.tool_calls:
        return first, f"a second sample of {first.model} calls a tool" if on_probation else ""
    differ = declines(second.text) or contradict(first.text, second.text, question_of(request))
    return first, f"two samples of {first.model} disagree" if differ else ""


def _opens_turn(request: Request) -> bool:
    return not request.messages or request.messages[-1].role != "tool"


def _climb(runtime: Runtime, tier: str, model: str, why: str) -> None:
    _log.debug("cascade: %s (%s)", tier, why or "the first tier")
    text = why and f"cascade: {why}; going up to {tier}"
    report(runtime, "tier", text, tier=tier, model=model, reason=why)


def _settle_for(
    runtime: Runtime, best: Completion | None, error: ChimeraError, stream: bool
) -> Completion:
    if best is None:
        raise error
    label = f"This is {best.model}'s answer, which did not pass its gate. {error}"
    runtime.emit(Notice(label, "warning"))
    return show(runtime, best, stream)
