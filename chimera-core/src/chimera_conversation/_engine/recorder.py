"""Writing a turn to its thread while it happens."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera import events
from chimera.models import Message
from chimera_conversation._engine import asides
from chimera_conversation._engine.thread import Thread
from chimera_conversation._events import TurnStarted, simplified

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_CALL_FIELDS = (
    *("call_id", "tool", "status", "reason", "approved", "untrusted"),
    *("changed", "diff", "seconds"),
)
_KEPT_OUTPUT = 4000


class Recorder:
    """A sink. It stores every receipt, and all that a turn shows, in the order shown.

    While it is `following` an agent, that agent's messages are the thread's own, which the model
    gets again in later turns. Any other agent's are stored only to be shown.
    """

    def __init__(self, thread: Thread, runtime: Runtime) -> None:
        self.following = False
        self.last_shown = ""
        self.run_id = runtime.run_id
        self._thread = thread
        self._runtime = runtime
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        self._begun = False
        self._ended = False
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reply_placed = False
        """The reply that is streaming has its place in the stored order."""
        self._asked: set[str] = set()
        self._running: set[str] = set()
        """The followed agent's calls that have started, and have no result in the thread yet."""
        self._finished: dict[str, events.ToolFinished] = {}
        self._output: dict[str, str] = {}

    def __call__(self, event: events.Event) -> None:
        if threading.current_thread() is not self._loop_thread:
            with suppress(RuntimeError):  # A tool's thread can outlive the loop.
                self._loop.call_soon_threadsafe(self, event)
        elif isinstance(event, events.ModelCalled):
            self._thread.add("receipt", **vars(event.receipt))
        elif self._begun:
            self._follow(simplified(event))
        elif self._ended and isinstance(event, events.Notice | events.Report) and event.text:
            asides.keep_late(self._thread, event)

    def begin(
        self, kind: str, request: str, attached: Sequence[str] = (), verify: str | None = None
    ) -> None:
        self._begun = True
        asked = self._masked({"request": request, "attached": list(attached), "verify": verify})
        workspace = str(self._runtime.workspace)
        asked["run_id"] = self.run_id
        asides.hand_over(self._thread)
        if self._thread.asides:
            asked["before"] = self._thread.take_asides()
        self._thread.add(
            "turn", kind=kind, time=time.time(), workspace=workspace, ordered=True, **asked
        )
        number, turn = len(self._thread.turns) - 1, self._thread.turns[-1]
        self._runtime.emit(TurnStarted(number, turn.typed, turn.attached, turn.verify))
        if number and (last := self._thread.turns[-2].workspace) not in ("", workspace):
            moved = events.Notice(f"This turn works in {workspace}, the last in {last}.", "warning")
            self._runtime.emit(moved)
            self(moved)

    def message(self, message: Message, **more: Any) -> None:
        """Add a message for the model to get again. It is not replayed unless it is `shown`."""
        redact = self._runtime.settings.redact
        calls = tuple(replace(c, arguments=redact(c.arguments)) for c in message.tool_calls)
        content, reasoning = redact(message.content), redact(message.reasoning)
        masked = replace(message, tool_calls=calls, content=content, reasoning=reasoning)
        self._thread.add("message", message=masked.to_dict(), **more)

    def end(
        self,
        stop: str,
        note: str,
        journal: str | None = None,
        budget_left: float | None = None,
        **more: Any,
    ) -> None:
        """Store how the turn ended, with whatever it was in the middle of."""
        self._begun, self._ended = False, True
        for call_id, text in self._output.items():
            self._store("tool_progress", call_id=call_id, text=text)
        for result in self._finished.values():
            self._store_result(result)
        partial = "".join(self._text)
        if self._reasoning:
            self._store("reasoning_delta", text="".join(self._reasoning))
        if partial:
            self._store("text_delta", text=partial)
        if self.following and not self._running and partial.strip():
            self.message(Message("assistant", partial.strip()))
        note = self._masked(note)
        self._thread.add(
            "end", stop=stop, note=note, journal=journal, budget_left=budget_left, **more
        )

    def _follow(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text):
                self._text.append(text)
            case events.ReasoningDelta(text):
                self._reasoning.append(text)
            case events.ReplyDiscarded():
                if self._reply_placed:
                    self._store(event.kind)
                self._forget_reply()
            case events.MessageAdded(message):
                self._added(message)
            case events.ToolStarted(call_id=call_id):
                if call_id in self._asked:
                    self._asked.remove(call_id)
                    self._running.add(call_id)
                self._store(event.kind, **{**vars(event), "arguments": dict(event.arguments)})
            case events.ToolProgress(call_id, text):
                self._output[call_id] = (self._output.get(call_id, "") + text)[-_KEPT_OUTPUT:]
            case events.ToolFinished(call_id=call_id):
                self._output.pop(call_id, None)
                if call_id in self._running:
                    self._finished[call_id] = event  # It is stored with its message, which is next.
                else:
                    self._store_result(event)
            case events.Notice():
                self._store(event.kind, **vars(event))
            case events.TurnFinished():
                self._store(event.kind, request="", text="")  # Its place. The turn has the rest.
            case events.Report():
                self._place_reply()
                self._thread.add("report", report=self._masked(vars(event)))

    def _added(self, message: Message) -> None:
        streamed = "".join(self._text)
        self._forget_reply()
        if message.role != "assistant" and streamed:
            self._store("message_added", content=streamed, reasoning="")
        # While a call runs, any message but its result is from an agent inside that tool.
        inner = self._running and message.tool_call_id not in self._running
        if not inner:
            self.last_shown = message.content
        if self.following and not inner:
            self._add_own(message)
        elif message.role == "assistant":
            calls = [call.name for call in message.tool_calls]
            texts = {"content": message.content, "reasoning": message.reasoning}
            self._store("message_added", **texts, calls=calls)

    def _add_own(self, message: Message) -> None:
        call_id = message.tool_call_id or ""
        self._running.discard(call_id)
        if message.role == "assistant":
            self._asked = {call.id for call in message.tool_calls}
            self.message(message, shown=True)
        elif result := self._finished.pop(call_id, None):
            self.message(message, call=self._masked(_fields_of(result)))
        else:
            self.message(message)

    def _store_result(self, result: events.ToolFinished) -> None:
        self._store(result.kind, **_fields_of(result), arguments={}, output=result.output)

    def _store(self, kind: str, /, **fields: Any) -> None:
        self._place_reply()
        self._thread.add("shown", kind=kind, fields=self._masked(fields))

    def _place_reply(self) -> None:
        """A reply that is streaming stands before what interrupts it, but is stored when whole."""
        if (self._text or self._reasoning) and not self._reply_placed:
            self._reply_placed = True
            self._store("text_delta", text="")

    def _forget_reply(self) -> None:
        self._text, self._reasoning, self._reply_placed = [], [], False

    def _masked(self, value: Any) -> Any:
        return self._runtime.settings.redact_all(value)


def _fields_of(result: events.ToolFinished) -> dict[str, Any]:
    return {name: getattr(result, name) for name in _CALL_FIELDS}
