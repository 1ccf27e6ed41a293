"""Approvals that are answered by a code, on whichever gateway the answer arrives."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from chimera.governance import Answer, Approver, Question
from chimera_server._store import Store

ANSWERS = {"yes": Answer.ONCE, "always": Answer.THREAD, "no": Answer.NO}
"""By the command that gives each."""

_SAID = {"yes": "Approved.", "always": "Approved for this thread.", "no": "Refused."}
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
_POLL_SECONDS = 0.5

Show = Callable[[Question, str], Awaitable[bool]]
"""Shows a question with its code, and says whether anyone who can answer will see it."""


def new_code(length: int) -> str:
    """Return a random code with no two characters that look alike."""
    return "".join(secrets.choice(_ALPHABET) for _ in range(length))


class Questions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[str, asyncio.Event] = {}

    async def ask(self, chat: str, question: Question, show: Show) -> Answer:
        """Wait for the answer. The caller cancels this when the time is up."""
        code, query = new_code(6), self._store.query
        answered = self._waiting[code] = asyncio.Event()
        try:
            expires = time.time() + question.timeout
            await query("INSERT INTO chimera_questions VALUES (?, ?, NULL, ?)", code, chat, expires)
            if not await show(question, code):
                return Answer.NOBODY
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(answered.wait(), _POLL_SECONDS)
                rows = await query("SELECT answer FROM chimera_questions WHERE code = ?", code)
                if not rows or rows[0][0]:
                    return Answer(rows[0][0]) if rows else Answer.SILENCE
        finally:
            del self._waiting[code]
            sql = "DELETE FROM chimera_questions WHERE code = ? OR expires < ?"
            await query(sql, code, time.time() - 3600)

    async def answer(self, chat: str, word: str, code: str) -> str:
        """Give an owner's answer to a question of this chat. Only the first one counts."""
        if not (code.isascii() and code.isalnum()):
            return f"Give the question's code too: /{word} CODE"
        code = code.upper()
        if not await self._store.query(
            "UPDATE chimera_questions SET answer = ?"
            " WHERE code = ? AND chat = ? AND answer IS NULL AND expires > ? RETURNING 1",
            *(ANSWERS[word].value, code, chat, time.time()),
        ):
            return "That question is not open: it was answered, or its time ran out."
        if waiting := self._waiting.get(code):
            waiting.set()
        return _SAID[word]


class ChatApprover(Approver):
    def __init__(self, questions: Questions, chat: str, show: Show) -> None:
        self._questions, self._chat, self._show = questions, chat, show

    async def ask(self, question: Question) -> Answer:
        return await self._questions.ask(self._chat, question, self._show)
