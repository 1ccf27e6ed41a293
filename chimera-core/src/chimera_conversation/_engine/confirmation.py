"""A yes-or-no question of the conversation's own, such as whether to undo."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from chimera.events import Judged, Notice
from chimera.governance import Answer
from chimera.threads import APPROVAL_TIMEOUT, Confirmation

if TYPE_CHECKING:
    from chimera.runtime import Runtime


async def ask(runtime: Runtime, action: str, reason: str) -> bool:
    timeout = runtime.settings[APPROVAL_TIMEOUT]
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
