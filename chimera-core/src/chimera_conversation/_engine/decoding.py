"""From a thread's records to its turns, messages and events."""

from __future__ import annotations

from chimera import events
from chimera.conversation import Turn
from chimera.display import Handled, Typed
from chimera.models import Message, ToolCall
from chimera.prompts import ATTACHED
from chimera.threads import Record
from chimera_conversation._engine.turn import details

_SHOWN: dict[str, type[events.Event]] = {
    event.kind: event
    for event in (
        Handled,
        Typed,
        events.Notice,
        events.Report,
        events.ReasoningDelta,
        events.ReplyDiscarded,
        events.TextDelta,
        events.ToolFinished,
        events.ToolProgress,
        events.ToolStarted,
        events.TurnFinished,
    )
}


def new_turn(record: Record) -> Turn:
    names = ("kind", "time", "workspace", "attached", "verify")
    turn = Turn(request=str(record["request"]), **{k: record[k] for k in names if k in record})
    if turn.kind == "solve" and turn.verify is None:
        turn.verify = ""
    if record.get("ordered"):
        details(turn).shown = []
    if "before" in record:
        details(turn).before = events_of(record["before"])
    return turn


def add_message(turn: Turn, record: Record) -> None:
    message = Message.from_dict(record["message"])
    if "call" in record:
        call = events.ToolFinished(**record["call"], arguments={}, output=message.content)
        turn.calls[len(turn.messages)] = call
        add_shown(turn, call)
    elif record.get("shown"):
        add_shown(turn, events.MessageAdded(message))
    elif turn.kind == "documents" and not turn.attached and not turn.messages:
        # A thread whose turn does not list the files names them in its first message.
        turn.attached = [message.content.rpartition(ATTACHED)[2].removesuffix("]")]
    turn.messages.append(message)


def add_shown(turn: Turn, event: events.Event | None) -> None:
    shown = details(turn).shown
    if event and shown is not None:
        shown.append(event)


def events_of(stored: list[Record]) -> list[events.Event]:
    found = (event_of(one["kind"], one["fields"]) for one in stored)
    return [event for event in found if event]


def event_of(kind: str, stored: Record) -> events.Event | None:
    """Return the event that the recorder stored, or None for a kind that a later release added."""
    if kind == "message_added":
        calls = tuple(ToolCall("", name, "{}") for name in stored.get("calls", ()))
        text, reasoning = stored["content"], stored["reasoning"]
        return events.MessageAdded(
            Message("assistant", text, reasoning=reasoning, tool_calls=calls)
        )
    if kind in _SHOWN:
        return _SHOWN[kind](**stored)
    return None
