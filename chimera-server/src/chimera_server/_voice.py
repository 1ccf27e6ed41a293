"""What the gateway says on one platform: replies, questions, typing, and lines in its own log."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Literal

from chimera.events import Notice
from chimera.governance import Question
from chimera.transports import Button, Incoming, Transport

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_LABELS = {"no": "No", "yes": "Yes, once", "always": "For this thread"}
_LONGEST_ACTION = 12_000
_PARTING_SECONDS = 5.0


class Voice:
    def __init__(self, runtime: Runtime, transport: Transport) -> None:
        self.transport = transport
        self._runtime = runtime
        self._errands: set[asyncio.Task[bool]] = set()

    def log(self, text: str, level: Literal["info", "success", "warning", "failure"]) -> None:
        line = self._runtime.settings.redact(f"{self.transport.name}: {text}")
        self._runtime.emit(Notice(line, level))

    async def say(self, message: Incoming, text: str, buttons: Sequence[Button] = ()) -> bool:
        """Reply to a message, and say whether the platform took the reply."""
        text = self._runtime.settings.redact(text)
        try:
            await self.transport.send(
                message.chat_id, text, reply_to=message.reply_to, buttons=buttons
            )
        except Exception as error:
            self.log(f"a message to {message.chat_id} was not sent: {error}", "warning")
            return False
        return True

    def say_soon(self, message: Incoming, text: str) -> None:
        """Reply without keeping the transport from acknowledging."""
        task = asyncio.create_task(self.say(message, text))
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)

    async def ask(self, message: Incoming, question: Question, code: str) -> bool:
        if len(question.action) > _LONGEST_ACTION:  # Nobody can approve what they cannot see.
            await self.say(message, "An action needs approval, but is too long to show in a chat.")
            return False
        shown = f"{question.action}\n\nWhy: {question.reason}"
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", shown)))
        if not await self.say(message, f"May I do this?\n{fence}\n{shown}\n{fence}"):
            return False
        text = (
            f"An owner can answer `/yes {code}`, `/always {code}` (for this thread) or "
            f"`/no {code}`. After {question.timeout:g} seconds of silence, it is refused."
        )
        buttons = [Button(label, f"{word}:{code}") for word, label in _LABELS.items()]
        return await self.say(message, text, buttons if self.transport.has_buttons else ())

    @asynccontextmanager
    async def typing(self, message: Incoming) -> AsyncIterator[None]:
        async def show() -> None:
            while True:
                with suppress(Exception):
                    await self.transport.typing(message)
                if not self.transport.typing_seconds:
                    return
                await asyncio.sleep(self.transport.typing_seconds)

        task = asyncio.create_task(show())
        try:
            yield
        finally:
            task.cancel()

    async def close(self) -> None:
        if self._errands:
            await asyncio.wait(self._errands, timeout=_PARTING_SECONDS)
        for errand in self._errands:
            errand.cancel()
        await asyncio.gather(*self._errands, return_exceptions=True)
