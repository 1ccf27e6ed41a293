"""Writing a turn to its thread while it happens."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera import events
from chimera._conversation.thread import Thread
from chimera.models import Message

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_CALL_FIELDS = ("call_id", "tool", "status", "reason", "approved", "untrusted", "changed", "diff")
_ATTEMPT_FIELDS = ("number", "passed", "reason", "output", "diff")


class Recorder:
    """A sink. It keeps every receipt and, while `following` an agent, that agent's messages."""

    def __init__(self, thread: Thread, runtime: Runtime) -> None:
        self.following = False
        self.last_shown = ""
        self._thread = thread
        self._runtime = runtime
        self._begun = False
        self._streamed: list[str] = []
        self._reports: list[events.Report] = []
        self._running: str | None = None
        self._finished: dict[str, Any] = {}

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.ModelCalled(receipt):
                self._thread.add("receipt", **vars(receipt))
            case events.TextDelta(text):
                self._streamed.append(text)
            case events.ReplyDiscarded():
                self._streamed.clear()
            case events.Report() if self._begun:
                self._reports.append(event)  # Stored at the end: this may be a worker thread.
            case events.Attempt() if self._begun:
                data = {name: getattr(event, name) for name in _ATTEMPT_FIELDS}
                self._reports.append(events.Report("attempt", data=data))
            case events.ToolStarted(call_id=id) if self._running is None:
                self._running = id
            case events.ToolFinished(call_id=id) if id == self._running:
                self._running = None
                self._finished = {"call": {name: getattr(event, name) for name in _CALL_FIELDS}}
            # While a call runs, any message but its result is from an agent inside that tool.
            case events.MessageAdded(message) if self._running in (None, message.tool_call_id):
                self._running = None
                self._streamed.clear()
                self.last_shown = message.content
                if self.following:
                    self.message(message, **self._finished)
                self._finished = {}

    def begin(self, kind: str, request: str) -> None:
        self._begun = True
        workspace = str(self._runtime.workspace)
        self._thread.add("turn", kind=kind, request=request, time=time.time(), workspace=workspace)

    def message(self, message: Message, **more: Any) -> None:
        redact = self._runtime.settings.redact
        calls = tuple(replace(c, arguments=redact(c.arguments)) for c in message.tool_calls)
        texts: dict[str, Any] = {k: redact(getattr(message, k)) for k in ("content", "reasoning")}
        masked = replace(message, tool_calls=calls, **texts)
        self._thread.add("message", message=masked.to_dict(), **more)

    def end(self, stop: str, note: str, journal: str | None = None) -> None:
        self._begun = False
        if self.following and not self._running and (partial := "".join(self._streamed).strip()):
            self.message(Message("assistant", partial))
        for report in self._reports:
            self._thread.add("report", report=self._masked(vars(report)))
        self._thread.add("end", stop=stop, note=self._masked(note), journal=journal)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        return self._runtime.settings.redact(value) if isinstance(value, str) else value
