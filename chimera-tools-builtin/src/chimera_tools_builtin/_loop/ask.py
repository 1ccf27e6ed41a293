"""The `ask_user` tool, by which the model puts a question to the person."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera.text import printable
from chimera.tools.base import Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class AskUser(Tool):
    name = "ask_user"
    description = "Ask the user something that only they can decide."
    parameters = {
        "type": "object",
        "properties": {
            "question": {"type": "string", "maxLength": 2000},
            "choices": {"type": "array", "items": {"type": "string"}, "maxItems": 9},
        },
        "required": ["question"],
    }
    effects = ()
    concurrent = False

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def run(self, question: str, choices: Sequence[str] = ()) -> str:
        runtime = self._runtime
        question = printable(runtime.settings.redact(question))
        choices = [printable(runtime.settings.redact(choice)) for choice in choices]
        answer = await runtime.approver.inquire(question, choices)
        if not answer:
            return "The user gave no answer. Use your own judgement, and say what you assumed."
        # A choice is in the model's words, so picking one vouches for nothing.
        if answer not in choices:
            runtime.ledger.requests.append(runtime.settings.redact(answer))
        return f"The user answered: {answer}"
