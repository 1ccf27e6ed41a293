"""One turn as its thread remembers it, and the events that draw it again."""

from __future__ import annotations

import json
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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


@dataclass(repr=False, eq=False)
class Details:
    """What only the engine needs to know of a turn."""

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
    running: bool = False
    """Another process is taking it."""
    unseen: bool = False
    """Another process took it, and this one's surface has not been told."""


_details_by_id: dict[int, Details] = {}


def details(turn: Turn) -> Details:
    """Return a turn's details, which last as long as it does. One that a program built has none.

    They lie beside it and not in it, so that programs can compare and copy turns as plain data.
    """
    if id(turn) not in _details_by_id:
        _details_by_id[id(turn)] = Details()
        weakref.finalize(turn, _details_by_id.pop, id(turn))
    return _details_by_id[id(turn)]


def replay(turn: Turn) -> Iterator[Event]:
    yield from _events(turn)
    if turn.undone:
        yield events.Notice("Its changes were undone.")
    if turn.cost.calls:
        yield receipt(turn.cost, details(turn).budget_left)


def as_it_happened(turn: Turn, number: int) -> Iterator[Event]:
    """Yield all that a display was given for this turn, and on either side of it."""
    yield from details(turn).before
    yield TurnStarted(number, turn.typed, turn.attached, turn.verify)
    has_ending = not (details(turn).running or turn.stop in ("interrupted", "failed"))
    for event in _events(turn):
        if has_ending or not isinstance(event, events.TurnFinished):
            yield event
    if details(turn).running:
        return
    if turn.cost.calls:
        yield receipt(turn.cost, details(turn).budget_left)
    error = turn.note.removeprefix(FAILED) if turn.stop == "failed" else ""
    yield Handled(stopped=turn.stop == "interrupted", error=error)
    yield from details(turn).after


def _events(turn: Turn) -> Iterator[Event]:
    """Yield what was shown, with the parts put back that a thread stores only once."""
    shown = details(turn).shown
    if shown is None:
        shown = _rebuilt(turn)
    if not any(isinstance(event, events.TurnFinished) for event in shown):
        shown = [*shown, events.TurnFinished(request="", text="")]
    arguments: dict[str, Mapping[str, Any]] = {}
    own = {id(call) for call in turn.calls.values()}
    calls = []
    note = "This turn did not finish." if turn.stop == "unfinished" else turn.note
    for event in shown:
        if isinstance(event, events.ToolStarted):
            arguments[event.call_id] = event.arguments
        if isinstance(event, ToolFinished):
            whole = replace(event, arguments=arguments.get(event.call_id, {}))
            if id(event) in own:  # The others were made by an agent inside a job or a tool.
                calls.append(whole)
            yield whole
        elif isinstance(event, events.TurnFinished):
            yield replace(event, request=turn.request, text=turn.reply, note=note, calls=calls)
        else:
            yield event


def _rebuilt(turn: Turn) -> list[Event]:
    """Work out what was shown from the messages and reports, whose order is not stored."""
    shown: list[Event] = []
    asked: dict[str | None, ToolCall] = {}
    answer = 0
    for place, message in enumerate(turn.messages):
        if message.role == "assistant":
            asked = {call.id: call for call in message.tool_calls}
            answer = len(shown)
            shown.append(events.MessageAdded(message))
        elif (call := turn.calls.get(place)) and message.tool_call_id in asked:
            given = json.loads(asked[message.tool_call_id].sendable_arguments)
            started = events.ToolStarted(call_id=call.call_id, tool=call.tool, arguments=given)
            shown += [started, call]
    early, late = [], []
    for report in turn.reports:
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
