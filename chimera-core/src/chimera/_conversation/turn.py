"""One turn, as a thread remembers it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from chimera import events
from chimera.events import Event, ToolFinished
from chimera.models import Message, ToolCall
from chimera.spending import Tally


@dataclass(kw_only=True)
class Turn:
    """A request and what came of it."""

    request: str
    kind: str = "chat"
    """"chat", "plan", "revise", "solve", "task" or "documents"."""
    time: float = 0.0
    workspace: str = ""
    stop: str = "unfinished"
    """A `Stop`, "interrupted" or "failed". "unfinished" is still running, or was killed."""
    note: str = ""
    messages: list[Message] = field(default_factory=list)
    calls: dict[int, ToolFinished] = field(default_factory=dict)
    """What each call did, by the place of its result in `messages`."""
    reports: list[events.Report] = field(default_factory=list)
    """The detail that plugins gave, such as a verdict or a panel."""
    cost: Tally = field(default_factory=Tally)
    journal: str | None = None
    undone: bool = False
    known: bool = True
    """False when the thread does not record where this turn's text came from."""

    @property
    def typed(self) -> str:
        """The request as a person would have typed it."""
        plain = self.kind in ("chat", "documents")
        return self.request if plain else f"/{self.kind} {self.request}"

    @property
    def reply(self) -> str:
        return next((m.content for m in reversed(self.messages) if m.role == "assistant"), "")

    def replay(self) -> Iterator[Event]:
        """Yield the events that draw this turn again, after `typed`."""
        asked: dict[str | None, ToolCall] = {}
        for place, message in enumerate(self.messages):
            if message.role == "assistant":
                asked = {call.id: call for call in message.tool_calls}
                yield events.MessageAdded(message)
            elif (call := self.calls.get(place)) and message.tool_call_id in asked:
                arguments = json.loads(asked[message.tool_call_id].sendable_arguments)
                yield events.ToolStarted(call_id=call.call_id, tool=call.tool, arguments=arguments)
                yield ToolFinished(**{**vars(call), "arguments": arguments})
        yield from self.reports
        note = self.note or ("This turn did not finish." if self.stop == "unfinished" else "")
        calls = list(self.calls.values())
        yield events.TurnFinished(request=self.request, text=self.reply, note=note, calls=calls)
        if self.undone:
            yield events.Notice("Its changes were undone.")
        if self.cost.calls:
            yield events.Report("receipt", str(self.cost), vars(self.cost))
