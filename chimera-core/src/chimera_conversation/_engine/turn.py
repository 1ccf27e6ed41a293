"""One turn as its thread remembers it, and the events that draw it again."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from chimera import events
from chimera.conversation import Turn
from chimera.display import Handled
from chimera.events import Event, Report, ToolFinished
from chimera.models import ToolCall
from chimera.spending import Tally, dollars
from chimera_conversation._events import TurnStarted

FAILED = "This turn failed: "
_BEFORE_THE_ANSWER = ("memory", "learning", "plan", "attempt", "fusion", "diff")


@dataclass(kw_only=True, repr=False)
class StoredTurn(Turn):
    """A turn, with what only the engine needs to know of it."""

    shown: list[Event] | None = None
    """What was shown, in order. None if the thread holds only the messages and reports."""
    before: list[Event] = field(default_factory=list)
    after: list[Event] = field(default_factory=list)
    """What was shown on either side of the turn, such as slash commands."""
    budget_left: float | None = None
    older_journals: Sequence[str] = ()
    """Beneath `journal`, newest first. A solve that was killed may leave several."""
    searched: bool = False
    """It broke off, and `journal` is what a search then found."""
    running: bool = field(default=False, compare=False)
    """Another process is taking it."""
    unseen: bool = field(default=False, compare=False)
    """Another process took it, and this one's surface has not been told."""

    @staticmethod
    def of(turn: Turn) -> StoredTurn:
        """Accept a turn that a program has built, as well as one from a thread."""
        if isinstance(turn, StoredTurn):
            return turn
        return StoredTurn(**{each.name: getattr(turn, each.name) for each in fields(Turn)})

    def replay(self) -> Iterator[Event]:
        yield from self._events()
        if self.undone:
            yield events.Notice("Its changes were undone.")
        if self.cost.calls:
            yield receipt(self.cost, self.budget_left)

    def as_it_happened(self, number: int) -> Iterator[Event]:
        """Yield all that a display was given for this turn, and on either side of it."""
        yield from self.before
        yield TurnStarted(number, self.typed, self.attached, self.verify)
        has_ending = not (self.running or self.stop in ("interrupted", "failed"))
        for event in self._events():
            if has_ending or not isinstance(event, events.TurnFinished):
                yield event
        if self.running:
            return
        if self.cost.calls:
            yield receipt(self.cost, self.budget_left)
        error = self.note.removeprefix(FAILED) if self.stop == "failed" else ""
        yield Handled(stopped=self.stop == "interrupted", error=error)
        yield from self.after

    def _events(self) -> Iterator[Event]:
        """Yield what was shown, with the parts put back that a thread stores only once."""
        shown = self._rebuilt() if self.shown is None else self.shown
        if not any(isinstance(event, events.TurnFinished) for event in shown):
            shown = [*shown, events.TurnFinished(request="", text="")]
        arguments: dict[str, Mapping[str, Any]] = {}
        own = {id(call) for call in self.calls.values()}
        calls = []
        note = "This turn did not finish." if self.stop == "unfinished" else self.note
        for event in shown:
            if isinstance(event, events.ToolStarted):
                arguments[event.call_id] = event.arguments
            if isinstance(event, ToolFinished):
                whole = replace(event, arguments=arguments.get(event.call_id, {}))
                if id(event) in own:  # The others were made by an agent inside a job or a tool.
                    calls.append(whole)
                yield whole
            elif isinstance(event, events.TurnFinished):
                yield replace(event, request=self.request, text=self.reply, note=note, calls=calls)
            else:
                yield event

    def _rebuilt(self) -> list[Event]:
        """Work out what was shown from the messages and reports, whose order is not stored."""
        shown: list[Event] = []
        asked: dict[str | None, ToolCall] = {}
        answer = 0
        for place, message in enumerate(self.messages):
            if message.role == "assistant":
                asked = {call.id: call for call in message.tool_calls}
                answer = len(shown)
                shown.append(events.MessageAdded(message))
            elif (call := self.calls.get(place)) and message.tool_call_id in asked:
                given = json.loads(asked[message.tool_call_id].sendable_arguments)
                started = events.ToolStarted(call_id=call.call_id, tool=call.tool, arguments=given)
                shown += [started, call]
        early, late = [], []
        for report in self.reports:
            if report.topic in _BEFORE_THE_ANSWER and not report.data.get("left"):
                early.append(report)
            else:
                late.append(report)
        return [*shown[:answer], *early, *shown[answer:], *late]


def receipt(cost: Tally, budget_left: float | None) -> Report:
    text = str(cost)
    if budget_left is not None:
        text += f" · {dollars(budget_left)} left"
    return Report("receipt", text, dict(vars(cost)))
