"""One turn, as a thread remembers it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from chimera import events
from chimera.errors import ChimeraError
from chimera.events import Event, Report, ToolFinished
from chimera.models import Message, ToolCall
from chimera.spending import Tally, dollars

if TYPE_CHECKING:
    from chimera.settings import Settings

FAILED = "This turn failed: "
_BEFORE_THE_ANSWER = ("memory", "learning", "plan", "attempt", "fusion", "diff")


@dataclass(frozen=True)
class Typed(Event):
    """The person sent a message or a command."""

    text: str


@dataclass(frozen=True)
class Handled(Event):
    """What was typed is over: done, `stopped` by the person, or failed with `error`."""

    stopped: bool = False
    error: str = ""

    @classmethod
    def failing(cls, error: Exception, settings: Settings) -> Handled:
        return cls(error=settings.redact(explain(error)))


@dataclass(frozen=True)
class TurnStarted(Event):
    """A conversation began its turn of this number, counting from 0."""

    number: int
    typed: str
    attached: Sequence[str] = ()
    verify: str | None = None


@dataclass(kw_only=True)
class Turn:
    """A request and what came of it."""

    request: str
    kind: str = "chat"
    """"chat", "plan", "revise", "solve", "task", "documents" or "sent"."""
    time: float = 0.0
    workspace: str = ""
    attached: Sequence[str] = ()
    """The names of the files that came with the request."""
    verify: str | None = None
    """The check of a solve, which may be empty. None for any other kind."""
    stop: str = "unfinished"
    """A `Stop`, "interrupted" or "failed". "unfinished" is still running, or was killed."""
    note: str = ""
    messages: list[Message] = field(default_factory=list)
    calls: dict[int, ToolFinished] = field(default_factory=dict)
    """What each call did, by the place of its result in `messages`."""
    reports: list[Report] = field(default_factory=list)
    """The detail that plugins gave, such as a verdict or a panel."""
    cost: Tally = field(default_factory=Tally)
    journal: str | None = None
    undone: bool = False
    known: bool = True
    """False when the thread does not record where this turn's text came from."""
    put_back: Sequence[str] = ()
    """The files whose change is taken back, while the turn is undone only in part."""
    _shown: list[Event] | None = field(default=None, init=False, repr=False)
    """What was shown, in order. None if the thread holds only the messages and reports."""
    _before: Sequence[Event] = field(default=(), init=False, repr=False)
    _after: Sequence[Event] = field(default=(), init=False, repr=False)
    """What was shown on either side of the turn, such as slash commands."""
    _budget_left: float | None = field(default=None, init=False, repr=False)
    _older_journals: Sequence[str] = field(default=(), init=False, repr=False)
    """Beneath `journal`, newest first. A solve that was killed may leave several."""
    _searched: bool = field(default=False, init=False, repr=False)
    """It broke off, and `journal` is what a search then found."""
    _running: bool = field(default=False, init=False, repr=False, compare=False)
    """Another process is taking it."""
    _unseen: bool = field(default=False, init=False, repr=False, compare=False)
    """Another process took it, and this one's surface has not been told."""

    @property
    def typed(self) -> str:
        """The request as a person would have typed it."""
        if self.kind in ("chat", "documents", "sent"):
            return self.request
        return f"/{self.kind} {self.request}"

    @property
    def reply(self) -> str:
        return next((m.content for m in reversed(self.messages) if m.role == "assistant"), "")

    def replay(self) -> Iterator[Event]:
        """Yield the events that draw this turn again, after `typed`."""
        yield from self._events()
        if self.undone:
            yield events.Notice("Its changes were undone.")
        if self.cost.calls:
            yield receipt(self.cost, self._budget_left)

    def _events(self) -> Iterator[Event]:
        shown = self._rebuilt() if self._shown is None else self._shown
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


def explain(error: BaseException) -> str:
    """Word an error. One that we did not foresee is named by its type."""
    if isinstance(error, ChimeraError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def simplified(event: Event) -> Event:
    """Reduce an event that holds a whole inner turn to the report that is shown and stored."""
    if isinstance(event, events.Attempt):
        names = ("number", "passed", "reason", "output", "diff")
        data = {name: getattr(event, name) for name in names}
        data |= {"outcome": event.status, "evidence": list(event.evidence.get("lines", ()))}
        return Report("attempt", data=data)
    if isinstance(event, events.TurnFinished) and event.inner:
        # The job says for itself what a limit meant.
        return Report("summary", data={"lines": replace(event, note="").summary()})
    return event
