"""Marks a later answer that draws on documents, since only their own turn is verified.

It goes by the words and figures that the messages share, so that it costs no model call. It errs
towards the mark.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from chimera.contracts import TurnHook
from chimera.events import Report

if TYPE_CHECKING:
    from chimera.events import Stop
    from chimera.models import Message
    from chimera.turn import Turn

NOT_CHECKED = "Unverified: this answer is not checked against the files."

_ATTACHED = "\n[Attached: "
_RECENT_MESSAGES = 3
"""How many of the person's messages after the documents may speak of them without naming them."""


class _Documents(NamedTuple):
    text: str
    """The messages that brought them, and the answers to those."""
    recent: bool
    replies: Sequence[str]
    """All that the model has said in the thread."""


class FollowUps(TurnHook):
    name = "follow-ups"

    async def before_step(self, turn: Turn) -> None:
        if not turn.steps and turn.runtime.ledger.tainted and not turn.agent.inner:
            turn.state[self.name] = _documents_in(turn.messages[:-1])

    async def at_end(self, turn: Turn, stop: Stop) -> None:
        documents = turn.state.get(self.name)
        if documents and _draws_on(turn, documents):
            del turn.state[self.name]  # Another hook may send the model back to work.
            turn.runtime.emit(Report("unchecked", NOT_CHECKED))


def _documents_in(history: Sequence[Message]) -> _Documents | None:
    """Return what the model can still see of any documents."""
    texts: list[str] = []
    messages_since = 0
    for message in history:
        if message.role == "user":
            messages_since = 0 if _ATTACHED in message.content else messages_since + 1
        if messages_since == 0 and message.role != "system":
            texts.append(message.content)
    if not any(_ATTACHED in text for text in texts):
        return None
    replies = [message.content.strip() for message in history if message.role == "assistant"]
    return _Documents("\n".join(texts), messages_since < _RECENT_MESSAGES, replies)


def _draws_on(turn: Turn, documents: _Documents) -> bool:
    """Whether the reply has a figure or a subject that no tool of this turn accounts for."""
    from chimera.search import keywords

    reply = turn.text.strip()
    if not reply or reply in documents.replies:
        return False
    results = "\n".join(call.output for call in turn.calls if call.ok)
    subjects = set(keywords(documents.text)) - set(keywords(results))
    asks_about_them = not subjects.isdisjoint(keywords(turn.request))
    has_new_figure = bool(_figures(reply) - _figures(f"{turn.request}\n{results}"))
    if not documents.recent:
        return asks_about_them and has_new_figure
    return asks_about_them or has_new_figure or not subjects.isdisjoint(keywords(reply))


def _figures(text: str) -> set[str]:
    """The runs of digits, so that 1,200 and 1200 are one figure."""
    return set(re.findall(r"\d+", re.sub(r"(?<=\d)[.,](?=\d{3}\b)", "", text)))
