"""What a thread is waiting to hear from the person: approvals, and the model's own questions."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

from chimera.governance import Answer, Approver, Question
from chimera.text import printable
from chimera.threads import Confirmation
from chimera_server._web import Refusal


class Questions(Approver):
    takes_inquiries = True

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._open: dict[str, tuple[dict[str, Any], asyncio.Future[str]]] = {}

    @property
    def first(self) -> dict[str, Any] | None:
        """The oldest open question, as the page gets it. One of the model's has `choices`."""
        return next((shown for shown, _ in self._open.values()), None)

    async def ask(self, question: Question) -> Answer:
        answer = await self._put(
            action=printable(question.action),
            reason=printable(question.reason),
            deadline=time.time() + question.timeout,
            plain=isinstance(question, Confirmation),
            keep=printable(question.keep),
        )
        return Answer(answer)

    async def inquire(self, question: str, choices: Sequence[str] = ()) -> str | None:
        return (await self._put(text=question, choices=list(choices))).strip() or None

    def answer(self, id: str, answer: str, *, in_words: bool) -> None:
        """Words answer only the model's question, so that they can approve nothing."""
        shown, waiting = self._open.get(id, ({}, None))
        if waiting is None or waiting.done() or in_words != ("choices" in shown):
            raise Refusal(409, "That question is no longer open.")
        waiting.set_result(answer)

    async def _put(self, **shown: Any) -> str:
        id = secrets.token_hex(8)
        self._open[id] = {"id": id, **shown}, asyncio.get_running_loop().create_future()
        self._changed()
        try:
            return await self._open[id][1]
        finally:
            del self._open[id]
            self._changed()
