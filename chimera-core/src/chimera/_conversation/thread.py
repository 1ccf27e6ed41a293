"""A thread's records, and the state that they add up to.

Every record has `version` and `type`, and `ledger` for what the ledger gained since the last one.
Memory changes only by applying a record, so a resumed thread equals one that never stopped.
A "message" is for the model. A "shown" record is an event that is kept only to be drawn again.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from chimera import events, files
from chimera._conversation.turn import Turn
from chimera.errors import UsageError
from chimera.events import Notice, Report
from chimera.governance import Ledger
from chimera.models import Message, Receipt, ToolCall
from chimera.spending import Tally
from chimera.threads import Record, ThreadStore

if TYPE_CHECKING:
    from chimera.runtime import Runtime

VERSION = 1
UNKNOWN_SOURCE = "turns with no recorded provenance"
_LONGEST_ID = 200
_RECEIPT_FIELDS = {field.name for field in fields(Receipt)}
_SHOWN: dict[str, type[events.Event]] = {
    event.kind: event
    for event in (
        events.Notice,
        events.ReasoningDelta,
        events.ReplyDiscarded,
        events.TextDelta,
        events.ToolFinished,
        events.ToolProgress,
        events.ToolStarted,
        events.TurnFinished,
    )
}


class Thread:
    """With no `store`, it lives only in memory."""

    def __init__(self, runtime: Runtime, store: ThreadStore | None, id: str | None) -> None:
        self.id = f"{time.strftime('%Y%m%d')}-{os.urandom(3).hex()}" if id is None else id
        if not (self.id.strip() and self.id.isprintable() and len(self.id) <= _LONGEST_ID):
            raise UsageError(f"A thread's id is printable text of 1 to {_LONGEST_ID} characters.")
        self.store = store
        self.runtime = runtime
        self._queue: list[Record] = []
        self._writer: asyncio.Task[None] | None = None
        self._reset()

    def _reset(self) -> None:
        self.turns: list[Turn] = []
        self.ledger = Ledger(sources=list(self.runtime.ledger.sources))
        self.total = Tally()
        self.by_model: dict[str, Tally] = {}
        self.note = ""
        """What the model is told in place of the first `folded` turns."""
        self.folded = 0
        self.undos: list[list[int]] = []
        self._cursor = 0
        self._begun = False
        self._open: Turn | None = None
        self._saved: dict[str, tuple[int, list[str]]] = {}

    async def catch_up(self) -> None:
        """Apply what other processes have added."""
        if not self.store:
            return
        records, cursor = await self.store.read(self.id, self._cursor)
        if cursor < self._cursor:  # It was deleted meanwhile.
            self._reset()
            records, cursor = await self.store.read(self.id)
        for record in records:
            files.check_version(record.get("version"), VERSION, f"The thread {self.id}")
            try:
                self._load(record)
            except (KeyError, TypeError, ValueError, AttributeError, IndexError):
                self.ledger.taint("a damaged record")  # It may have been the one that said so.
        self._cursor = cursor
        if records:
            self._open = None
            self._gained()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Have the thread alone and up to date. What was added is stored by the end."""
        waiting = Notice("Waiting for the turn that is running in this thread.")
        timer = asyncio.get_running_loop().call_later(1, self.runtime.emit, waiting)
        try:
            async with self.store.hold(self.id) if self.store else nullcontext():
                timer.cancel()
                await self.catch_up()
                try:
                    yield
                finally:
                    await self.flush()
        finally:
            timer.cancel()

    def add(self, type: str, **content: Any) -> None:
        """Apply a record at once, and store it as soon as the event loop is free."""
        if not self._begun:
            self._begun = True
            runtime = self.runtime
            self.add("start", thread=self.id, scope=runtime.scope, command=runtime.command)
        record = {"version": VERSION, "type": type, **content, "ledger": self._gained()}
        self._apply(record)
        if self.store:
            self._queue.append(record)
            if self._writer is None:
                self._writer = asyncio.create_task(self._write(self.store))

    async def flush(self) -> None:
        if writer := self._writer:
            try:
                await asyncio.shield(writer)
            except asyncio.CancelledError:
                await asyncio.wait([writer])  # The thread must stay held while it is written.
                raise
            except Exception:
                self._writer = None  # The next record tries the queue again.
                raise

    async def _write(self, store: ThreadStore) -> None:
        while batch := list(self._queue):
            self._cursor = await store.append(self.id, batch)
            del self._queue[: len(batch)]
        self._writer = None

    def _gained(self) -> dict[str, list[str]]:
        """Return the ledger's new entries, without reading the old ones."""
        gained = {}
        for name, values in vars(self.ledger).items():
            count, last = self._saved.get(name, (0, []))
            if not (values or count):
                continue
            unbroken = values[max(0, count - 1) : count] == last
            if new := values[count if unbroken else 0 :]:
                gained[name] = new
            self._saved[name] = len(values), values[-1:]
        return gained

    def _load(self, record: Record) -> None:
        self._begun = True
        # A home that came with a repository could claim any approval, or any file to undo.
        known = "ledger" in record and self.runtime.settings.home_trusted
        self._apply(record)
        if known:
            for name, values in record["ledger"].items():
                entries = getattr(self.ledger, name)
                entries += values if name == "requests" else [v for v in values if v not in entries]
        elif record["type"] in ("turn", "message", "end", "compact"):
            self.ledger.taint(UNKNOWN_SOURCE)
            self.turns[-1].known, self.turns[-1].journal = False, None

    def _apply(self, record: Record) -> None:
        match record["type"]:
            case "turn":
                self._open = _new_turn(record)
                self.turns.append(self._open)
            case "message":
                _add_message(self.turns[-1], record)
            case "report":
                report = Report(**record["report"])
                self.turns[-1].reports.append(report)
                _add_shown(self.turns[-1], report)
            case "shown":
                _add_shown(self.turns[-1], _event_of(record["kind"], record["fields"]))
            case "end":
                turn, self._open = self.turns[-1], None
                turn.stop, turn.note = record["stop"], record.get("note", "")
                turn.journal, turn._budget_left = record.get("journal"), record.get("budget_left")
            case "receipt":
                receipt = Receipt(**{k: v for k, v in record.items() if k in _RECEIPT_FIELDS})
                self.total.add(receipt)
                self.by_model.setdefault(receipt.model, Tally()).add(receipt)
                if self._open:
                    self._open.cost.add(receipt)
            case "compact":
                self.note, self.folded = str(record["note"]), int(record["folded"])
            case "undo" | "redo" as type:
                for number in record["turns"]:
                    self.turns[number].undone = type == "undo"
                if type == "undo":
                    self.undos.append(list(record["turns"]))
                else:
                    self.undos.remove(record["turns"])


def _new_turn(record: Record) -> Turn:
    names = ("kind", "time", "workspace", "attached", "verify")
    turn = Turn(request=str(record["request"]), **{k: record[k] for k in names if k in record})
    if turn.kind == "solve" and turn.verify is None:
        turn.verify = ""
    if record.get("ordered"):
        turn._shown = []
    return turn


def _add_message(turn: Turn, record: Record) -> None:
    message = Message.from_dict(record["message"])
    if "call" in record:
        call = events.ToolFinished(**record["call"], arguments={}, output=message.content)
        turn.calls[len(turn.messages)] = call
        _add_shown(turn, call)
    elif record.get("shown"):
        _add_shown(turn, events.MessageAdded(message))
    elif turn.kind == "documents" and not turn.attached and not turn.messages:
        # A thread whose turn does not list the files names them in its first message.
        turn.attached = [message.content.rpartition("[Attached: ")[2].removesuffix("]")]
    turn.messages.append(message)


def _add_shown(turn: Turn, event: events.Event | None) -> None:
    if event and turn._shown is not None:
        turn._shown.append(event)


def _event_of(kind: str, stored: Record) -> events.Event | None:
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
