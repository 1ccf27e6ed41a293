"""Marks a later answer that draws on documents, since only their own turn is verified.

It goes by the words and figures that the messages share, so that it costs no model call. It errs
towards the mark.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from chimera.contracts import TurnHook
from chimera.events import Report
from chimera.prompts import ATTACHED, NOT_CHECKED, UNASKED

if TYPE_CHECKING:
    from chimera.events import Stop
    from chimera.models import Message
    from chimera.turn import Turn

_RECENT_MESSAGES = 3
"""How many of the person's messages after the documents may speak of them without naming them."""
_FEW_WORDS = 2
"""A request with no more keywords, such as "And per month?", leans on what came before."""
_TELLING_DIGITS = 3
"""A shorter figure is in any text by chance."""
_LIST_NUMBER = r"(?m)^[ \t#*]*\d{1,2}[.)]\**[ \t]+(?=\S)"


class _Documents(NamedTuple):
    asked: set[str]
    """The keywords of the messages that brought them, with the files' names."""
    told: set[str]
    """The further keywords that the answers gave."""
    figures: set[str]
    answers: Sequence[str]
    messages_since: int
    unasked: str
    """What Chimera sent by itself, such as a morning brief."""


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
    requests: list[str] = []
    answers: list[str] = []
    unasked: list[str] = []
    messages_since = 0
    for before, message in pairwise(history):  # The first is the system prompt.
        if message.role == "user" and message.content.startswith(UNASKED):
            continue
        if before.role == "user" and before.content.startswith(UNASKED):
            unasked.append(message.content)
        elif message.role == "user" and ATTACHED in message.content:
            requests.append(message.content.replace(ATTACHED, "\n"))
            messages_since = 0
        elif message.role == "user":
            messages_since += 1
        elif requests and not messages_since:
            answers.append(message.content.strip())
    if not requests:
        return None
    asked, told = "\n".join(requests), "\n".join(answers)
    figures = {each for each in _figures(f"{asked}\n{told}") if len(each) >= _TELLING_DIGITS}
    return _Documents(
        asked=_words(asked),
        told=_words(told) - _words(asked),
        figures=figures,
        answers=answers,
        messages_since=messages_since,
        unasked="\n".join(unasked),
    )


def _draws_on(turn: Turn, documents: _Documents) -> bool:
    """Whether the reply has a figure or a subject of theirs that no tool or brief gave."""
    reply = turn.text.strip()
    if not reply or reply in documents.answers:
        return False
    results = "\n".join([documents.unasked, *(call.output for call in turn.calls if call.ok)])
    if figures := _figures(reply) - _figures(f"{turn.request}\n{results}"):
        repeats_theirs = not figures.isdisjoint(documents.figures)
        return repeats_theirs or _names_them(turn, documents) or _goes_on(turn, documents)
    # With no figure, it may still be a comparison: "Which is dearer?", "The rent."
    is_question = any(mark in turn.request for mark in "?？؟")
    if not is_question or documents.messages_since >= _RECENT_MESSAGES:
        return False
    subjects = (documents.asked | documents.told) - _words(results)
    return _is_mostly(turn.request, subjects) or _is_mostly(reply, subjects)


def _names_them(turn: Turn, documents: _Documents) -> bool:
    """The person's own words, such as "total" or "file", suit other subjects too."""
    if not documents.told.isdisjoint(_words(turn.request)):
        return True
    return _is_mostly(turn.request, documents.asked)


def _goes_on(turn: Turn, documents: _Documents) -> bool:
    """Whether the request seems to continue the talk about them, though it names nothing."""
    if turn.calls:  # Then the calls show what the turn is about.
        given = [str(value) for call in turn.calls for value in call.arguments.values()]
        return any(_is_mostly(value.rpartition("/")[2], documents.asked) for value in given)
    if not documents.messages_since:
        return True
    return documents.messages_since < _RECENT_MESSAGES and len(_words(turn.request)) <= _FEW_WORDS


def _is_mostly(text: str, subjects: set[str]) -> bool:
    """Whether at least half of the text's keywords are among `subjects`."""
    words = _words(text)
    return bool(words) and len(words & subjects) >= len(words - subjects)


def _words(text: str) -> set[str]:
    from chimera.search import keywords

    return {word for word in keywords(text) if not word.isdecimal()}


def _figures(text: str) -> set[str]:
    """The runs of digits, so that 1,200 and 1200 are one figure. A list's numbering has none."""
    text = re.sub(_LIST_NUMBER, "", text)
    return set(re.findall(r"\d+", re.sub(r"(?<=\d)[.,](?=\d{3}\b)", "", text)))
