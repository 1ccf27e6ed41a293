"""What the engine and the display both know of events, beyond the core's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from chimera import events
from chimera.events import Event, Report


@dataclass(frozen=True)
class TurnStarted(Event):
    """A conversation began its turn of this number, counting from 0."""

    number: int
    typed: str
    attached: Sequence[str] = ()
    verify: str | None = None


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
