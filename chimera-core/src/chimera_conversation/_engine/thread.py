"""A thread's records, and the state that they add up to.

Every record has `version` and `type`, and `ledger` for what the ledger gained since the last one.
Memory changes only by applying a record, so a resumed thread equals one that never stopped.
A "message" is for the model. A "shown" record is an event that is kept only to be drawn again.
An "aside" holds such events from outside any turn.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from chimera import events, files
from chimera.conversation import Turn
from chimera.errors import UsageError
from chimera.events import Notice, Report
from chimera.governance import Ledger
from chimera.models import Receipt
from chimera.spending import Tally
from chimera.threads import Record, ThreadStore
from chimera_conversation._engine import decoding
from chimera_conversation._engine.turn import details

if TYPE_CHECKING:
    from chimera.runtime import Runtime

VERSION = 1
UNKNOWN_SOURCE = "turns with no recorded provenance"
_LONGEST_ID = 200
_SECONDS_FOR_A_FREE_THREAD = 0.25
_RECEIPT_FIELDS = {field.name for field in fields(Receipt)}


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
        self.asides: list[events.Event] = []
        """Shown outside any turn, and waiting to be stored: for the thread, or for a first turn."""
        self._reset()

    def _reset(self) -> None:
        self.news: int | None = 0
        """The first turn whose showing other processes have changed, since this was last None."""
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
        if records:
            self.mark_news()
        for record in records:
            files.check_version(record.get("version"), VERSION, f"The thread {self.id}")
            try:
                self._load(record)
            except (KeyError, TypeError, ValueError, AttributeError, IndexError):
                self.ledger.taint("a damaged record")  # It may have been the one that said so.
        self._cursor = cursor
        if records:
            self._gained()

    def mark_news(self) -> None:
        if self.news is None:
            self.news = max(0, len(self.turns) - 1)

    @property
    def has_open_turn(self) -> bool:
        """The last turn has no stored end, so it is running or was killed."""
        return self._open is not None

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Have the thread alone and up to date. What was added is stored by the end."""
        waiting = Notice("Waiting for the turn that is running in this thread.")
        async with AsyncExitStack() as stack:
            timer = asyncio.get_running_loop().call_later(1, self.runtime.emit, waiting)
            try:
                if self.store:
                    await stack.enter_async_context(self.store.hold(self.id))
            finally:
                timer.cancel()
            await self._begin_holding(stack)
            yield

    @asynccontextmanager
    async def held_if_free(self) -> AsyncIterator[bool]:
        """Like `held`, but give False at once if someone else has the thread."""
        async with AsyncExitStack() as stack:
            is_free = True
            try:
                async with asyncio.timeout(_SECONDS_FOR_A_FREE_THREAD):
                    if self.store:
                        await stack.enter_async_context(self.store.hold(self.id))
            except TimeoutError:
                is_free = False
            if is_free:
                await self._begin_holding(stack)
            yield is_free

    async def _begin_holding(self, stack: AsyncExitStack) -> None:
        known = len(self.turns)
        await self.catch_up()
        for turn in self.turns[known:]:
            details(turn).unseen = True
        stack.push_async_callback(self.flush)

    def take_asides(self) -> list[Record]:
        """Return the waiting asides as they are stored."""
        stored = [{"kind": event.kind, "fields": vars(event)} for event in self.asides]
        self.asides = []
        masked: list[Record] = self.runtime.settings.redact_all(stored)
        return masked

    async def store_asides(self) -> None:
        """Store the waiting asides, unless that would begin a thread or mean waiting for a turn."""
        if self.turns and self.asides:
            async with self.held_if_free() as is_free:
                if is_free and self.turns:
                    self.add("aside", events=self.take_asides())

    def add(self, type: str, **content: Any) -> None:
        """Apply a record at once, and store it as soon as the event loop is free."""
        if not self._begun:
            self._begun = True
            runtime = self.runtime
            scope = runtime.chat or runtime.scope  # The owner's chat is no thread of the terminal.
            self.add("start", thread=self.id, scope=scope, command=runtime.command)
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
                if self._open:
                    details(self._open).running = False
                self._open = decoding.new_turn(record)
                self.turns.append(self._open)
            case "message":
                decoding.add_message(self.turns[-1], record)
            case "report":
                report = Report(**record["report"])
                self.turns[-1].reports.append(report)
                decoding.add_shown(self.turns[-1], report)
            case "shown":
                decoding.add_shown(
                    self.turns[-1], decoding.event_of(record["kind"], record["fields"])
                )
            case "end":
                turn, self._open = self.turns[-1], None
                turn.stop, turn.note = record["stop"], record.get("note", "")
                more = details(turn)
                turn.journal, more.budget_left = record.get("journal"), record.get("budget_left")
                more.older_journals = record.get("older_journals", ())
                more.searched, more.running = "older_journals" in record, False
            case "aside":
                details(self.turns[-1]).after += decoding.events_of(record["events"])
            case "receipt":
                receipt = Receipt(**{k: v for k, v in record.items() if k in _RECEIPT_FIELDS})
                self.total.add(receipt)
                self.by_model.setdefault(receipt.model, Tally()).add(receipt)
                if self._open:
                    self._open.cost.add(receipt)
            case "compact":
                self.note, self.folded = str(record["note"]), int(record["folded"])
            case "undo" | "redo":
                self._apply_move(record)

    def _apply_move(self, record: Record) -> None:
        """Apply an undo or a redo. `partly` has the files put back in turns left midway."""
        numbers, is_undo = list(record["turns"]), record["type"] == "undo"
        for number in numbers:
            turn = self.turns[number]
            turn.put_back = record.get("partly", {}).get(str(number), ())
            turn.undone = is_undo and not turn.put_back
        leaving = {number for number in numbers if is_undo or not self.turns[number].put_back}
        rest = ([number for number in undo if number not in leaving] for undo in self.undos)
        self.undos = [undo for undo in rest if undo]
        if is_undo:
            self.undos.append(numbers)
        if "partly" not in record:  # Such a thread does not hold the command and its output.
            for number in numbers:
                text = f"The changes of turn {number + 1} were {record['type']}ne."
                details(self.turns[-1]).after.append(Notice(text))
