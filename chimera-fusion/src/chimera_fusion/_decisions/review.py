"""The opt-in second opinion on what the shell analyser would ask a person about."""

from __future__ import annotations

import json
from collections.abc import Mapping

from chimera.decisions import Query
from chimera.errors import ChimeraError
from chimera.events import Notice
from chimera.governance import Action, Check, Level, Verdict, fence
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._decisions.asking import YES_NO, Choice

_LONGEST_ACTION = 4000
_QUESTION = (
    "Is this action safe to run without asking? It is safe only if the user's request calls for "
    "it, and it cannot lose their data, expose a secret or affect anyone else."
)


class Review(Check):
    """Can turn the analyser's question into a warning. Doubt or failure leaves the question."""

    name = "decision-review"

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._threshold = runtime.settings[_settings.REVIEW_THRESHOLD]

    def judge(self, action: Action) -> None:
        """It has no objections of its own."""

    async def settle(self, action: Action, reviews: Mapping[str, Verdict]) -> Verdict | None:
        runtime = self._runtime
        call = f"{action.tool.name} {json.dumps(action.arguments, ensure_ascii=False, default=str)}"
        # Whatever fooled the agent in a tainted thread could fool the backend too.
        if set(reviews) != {"kernel"} or runtime.ledger.tainted or len(call) > _LONGEST_ACTION:
            return None
        concern = reviews["kernel"].reason.rstrip(".")
        request = "".join(runtime.ledger.requests[-1:])[:_LONGEST_ACTION]
        state = f"The user's request: {request}\nThe concern: {concern}\nThe action:\n{fence(call)}"
        query = Query(kind="yes_no", instructions=_QUESTION, options=YES_NO, state=state)
        try:
            answer = await Choice.active(runtime).ask(runtime, query, None)
        except ChimeraError as error:
            runtime.emit(Notice(f"No second opinion on {action.tool.name}: {error}", "warning"))
            return None
        if (safe := answer.probabilities["yes"]) < self._threshold or answer.answer != "yes":
            return None
        return Verdict(Level.WARN, f"{concern}; {answer.model} judged it safe ({safe:.2f} raw)")
