"""The router `auto`: fusion for the turns that are worth its cost."""

from __future__ import annotations

import logging

from chimera.contracts import Router
from chimera.models import Completion, Request, Usage
from chimera.runtime import Runtime
from chimera.spending import dollars
from chimera_fusion import _settings
from chimera_fusion._language.intent import reason_to_fuse
from chimera_fusion._routing import roles
from chimera_fusion._routing.judge import question_of

_USUAL_REPLY = 1000
_SHARE_OF_BUDGET = 0.5

_log = logging.getLogger(__name__)


class Auto(Router):
    name = "auto"

    async def complete(self, runtime: Runtime, request: Request, *, stream: bool) -> Completion:
        fuse, why = await _choose(runtime, request)
        _log.debug("auto-fuse: %s (%s)", "fusion" if fuse else "one model", why)
        return await runtime.complete(request, router="fusion" if fuse else None, stream=stream)


async def _choose(runtime: Runtime, request: Request) -> tuple[bool, str]:
    if not runtime.settings[_settings.AUTO_FUSE]:
        return False, "CHIMERA_AUTO_FUSE is off"
    if not (reason := reason_to_fuse(_task(runtime, request))):
        return False, "a routine turn"
    left = runtime.budget.left
    if left is not None and (cost := await _estimate(runtime, request)) > left * _SHARE_OF_BUDGET:
        return False, f"{reason}, but fusion may cost {dollars(cost)} of the {dollars(left)} left"
    return True, reason


def _task(runtime: Runtime, request: Request) -> str:
    """Return the user's own words, without the files, logs and reports briefed around them."""
    briefing = question_of(request)
    return next((text for text in runtime.ledger.requests[-1:] if text in briefing), briefing)


async def _estimate(runtime: Runtime, request: Request) -> float:
    cast = await roles.require(runtime, request.model)
    drafts = len(cast.panel) * _USUAL_REPLY
    calls = [(model, 0) for model in cast.panel] + [
        (cast.judge, drafts),
        (cast.synthesizer, drafts),
    ]
    total = 0.0
    for model, extra in calls:
        if price := (await runtime.model_info(model)).price:
            total += price.of(
                Usage(input_tokens=request.tokens + extra, output_tokens=_USUAL_REPLY)
            )
    return total
