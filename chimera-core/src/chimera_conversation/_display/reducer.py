"""The driver behind `chimera.display`: what each event does to the items on a screen."""

from __future__ import annotations

import json
from collections.abc import Callable

from chimera import events
from chimera.display import Handled, Item, Typed
from chimera.text import one_line, printable
from chimera_conversation._display import reports
from chimera_conversation._display.sheet import Sheet
from chimera_conversation._events import TurnStarted, simplified

_LIVE_OUTPUT = 4000
"""How many of a running call's last characters are shown."""
_TAIL_LINES = 12


class Reducer:
    """Folds one thread's events. It keeps only the items that may still change."""

    def __init__(self, draw: Callable[[Item, Item | None], None]) -> None:
        self._sheet = Sheet(draw)
        self._calls: list[tuple[str, Item]] = []
        self._used_tools = False
        self._solving = False
        """A solve takes back its own changes when it is stopped."""

    @property
    def progress(self) -> events.Progress | None:
        return self._sheet.progress

    def fold(self, event: events.Event) -> None:
        match simplified(event):
            case Typed(text):
                self._close()
                self._sheet.add_open("request", text, attached=(), verify=None)
            case TurnStarted() as started:
                self._begin(started)
            case events.TextDelta() | events.ReasoningDelta() as delta:
                self._extend_reply(delta)
            case events.ReplyDiscarded() if "reply" in self._sheet.open:
                self._sheet.change(
                    self._sheet.open.pop("reply"), type="gone", text="", status="done"
                )
            case events.MessageAdded() as added:
                self._end_reply(added)
            case events.ToolStarted() as call:
                self._start_call(call)
            case events.ToolProgress(call_id, text):
                self._add_output(call_id, text)
            case events.ToolFinished() as result:
                self._finish_call(result)
            case events.Notice() as notice:
                reports.show_notice(self._sheet, notice)
            case events.Progress(_, done, total) as progress:
                self._sheet.progress = None if total and done >= total else progress
            case events.Report() as report:
                reports.show(self._sheet, report)
            case events.TurnFinished() as finished:
                self._sheet.change(reports.ending(self._sheet), data={"lines": finished.summary()})
                self._used_tools = False
            case Handled() as handled:
                self._end(handled)

    def _begin(self, started: TurnStarted) -> None:
        """Show the request as the thread stores it, in place of the line that was typed."""
        typed = self._sheet.open.pop("request", None)
        self._close()
        self._sheet.turn, self._solving = started.number, started.verify is not None
        data = {"attached": list(started.attached), "verify": started.verify}
        if typed:
            self._sheet.change(typed, data, text=started.typed, turn=started.number)
        else:
            self._sheet.add("request", started.typed, **data)

    def _end(self, handled: Handled) -> None:
        hint = " /undo puts back any changes." if self._used_tools and not self._solving else ""
        self._close()
        if handled.stopped:
            self._sheet.add("notice", f"Stopped.{hint}", "warning", "stopped")
        elif handled.error:
            self._sheet.add("notice", f"error: {handled.error}", "failure")

    def _close(self) -> None:
        """Mark what is still running as stopped."""
        for item in [*self._sheet.open.values(), *(item for _, item in self._calls)]:
            if item.status == "running":
                self._sheet.change(item, status="stopped")
        self._sheet.open, self._sheet.progress = {}, None
        self._calls, self._used_tools = [], False

    def _extend_reply(self, delta: events.TextDelta | events.ReasoningDelta) -> None:
        if "reply" not in self._sheet.open:
            self._sheet.add_open("reply", "", "running", reasoning="", narrates=False)
        reply = self._sheet.open["reply"]
        if isinstance(delta, events.TextDelta):
            self._sheet.change(reply, text=reply.text + delta.text)
        else:
            self._sheet.change(reply, {"reasoning": reply.data["reasoning"] + delta.text})

    def _end_reply(self, added: events.MessageAdded) -> None:
        message, streamed = added.message, self._sheet.open.pop("reply", None)
        if message.role != "assistant":
            if streamed:
                self._sheet.change(streamed, status="done")
            return
        data = {"reasoning": message.reasoning, "narrates": bool(message.tool_calls)}
        if (solved := self._sheet.open.get("solved")) and message.content == solved.data["summary"]:
            data["repeats"] = True
        if streamed:
            self._sheet.change(streamed, data, text=message.content, status="done")
        elif message.content.strip() or message.reasoning.strip():
            self._sheet.add("reply", message.content, **data)

    def _start_call(self, call: events.ToolStarted) -> None:
        arguments = [[name, printable(_spelt(value))] for name, value in call.arguments.items()]
        data = {"tool": call.tool, "arguments": arguments, "output": ""}
        item = self._sheet.add("tool", describe(call), "info", "running", **data)
        self._calls.append((call.call_id, item))
        self._used_tools = True

    def _take_call(self, call_id: str) -> Item | None:
        # Not a dictionary: agents that run side by side may each have a call with this id.
        for place, (running, _) in enumerate(self._calls):
            if running == call_id:
                return self._calls.pop(place)[1]
        return None

    def _add_output(self, call_id: str, text: str) -> None:
        if item := self._take_call(call_id):
            output = (item.data["output"] + text)[-_LIVE_OUTPUT:]
            self._calls.append((call_id, self._sheet.change(item, {"output": output})))

    def _finish_call(self, result: events.ToolFinished) -> None:
        if all(running != result.call_id for running, _ in self._calls):
            call = {name: getattr(result, name) for name in ("call_id", "tool", "arguments")}
            self._start_call(events.ToolStarted(**call))
        if item := self._take_call(result.call_id):
            shown = ("output", "reason", "approved", "untrusted", "diff", "seconds")
            data = {name: getattr(result, name) for name in shown}
            self._sheet.change(item, {**data, "tail": _tail(result)}, status=result.status)


def describe(call: events.ToolStarted) -> str:
    """Sum a call up in one line."""
    words = [call.tool]
    alone = len(call.arguments) == 1
    short = {k: _spelt(v) for k, v in call.arguments.items() if alone or "\n" not in _spelt(v)}
    for name, text in short.items():
        label = "" if len(short) == 1 else f"{name}="
        words.append(label + one_line(text, 100))
    return one_line(" ".join(words), 160)


def _tail(result: events.ToolFinished) -> str:
    """Return the end of what a failed call printed, without the line that is its `reason`."""
    if result.status != "error":
        return ""
    output = result.output
    if result.untrusted:
        output = output.partition("\n")[2].rpartition("\n")[0]  # Without the fence.
    lines = output.rstrip().split("\n")[1:]
    return "\n".join(line[:300] for line in lines[-_TAIL_LINES:]).strip("\n")


def _spelt(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
