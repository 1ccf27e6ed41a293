"""The one reducer. It folds events into the items that a screen shows, live or on replay.

    display = Display(draw)
    conversation = await Conversation.open(runtime.derive(sink=display))
    display.replay(conversation.turns)

A surface only draws items. It adds `Typed` before it handles a line, and `Handled` after.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

from chimera import events
from chimera._conversation.turn import (
    FAILED,
    Handled,
    Turn,
    TurnStarted,
    Typed,
    receipt,
    simplified,
)
from chimera._dataclasses import dataclass
from chimera._text import one_line, printable

__all__ = ["Display", "Handled", "Item", "Typed", "describe"]

_LIVE_OUTPUT = 4000
"""How many of a running call's last characters are shown."""
_TAIL_LINES = 12


@dataclass(frozen=True)
class Item:
    """One thing on a screen. A surface that does not know its `type` shows `text`, if any.

    docs/guides/chat.md lists the types, with the `data` of each.
    """

    id: int
    """Counts up from 0. A changed item keeps its id, and so its place."""
    turn: int
    type: str
    text: str = ""
    level: str = "info"
    status: str = "done"
    """Or "running", "stopped", or the status that a tool's call finished with."""
    data: Mapping[str, Any] = field(default_factory=dict)


class Display:
    """A sink, for one thread at a time. It keeps only the items that may still change.

    `draw` gets each new item with None, and each changed one with what it was before.
    """

    def __init__(self, draw: Callable[[Item, Item | None], None]) -> None:
        self.progress: events.Progress | None = None
        """The long work under way, until there is something else to show."""
        self._draw = draw
        self._count = 0
        self._turn = -1
        self._open: dict[str, Item] = {}
        """By type, the items that later events add to."""
        self._calls: list[tuple[str, Item]] = []
        self._used_tools = False
        self._solving = False
        """A solve takes back its own changes when it is stopped."""

    def replay(self, turns: Sequence[Turn], start: int = 0) -> None:
        """Draw a thread from turn number `start` on, as it was drawn when it happened."""
        for number, turn in enumerate(turns[start:], start):
            for event in turn._before:
                self(event)
            self(TurnStarted(number, turn.typed, turn.attached, turn.verify))
            has_ending = not (turn._running or turn.stop in ("interrupted", "failed"))
            for event in turn._events():
                if has_ending or not isinstance(event, events.TurnFinished):
                    self(event)
            if turn._running:
                continue
            if turn.cost.calls:
                self(receipt(turn.cost, turn._budget_left))
            error = turn.note.removeprefix(FAILED) if turn.stop == "failed" else ""
            self(Handled(turn.stop == "interrupted", error))
            for event in turn._after:
                self(event)

    def __call__(self, event: events.Event) -> None:
        match simplified(event):
            case Typed(text):
                self._close()
                self._add_open("request", text, attached=(), verify=None)
            case TurnStarted() as started:
                self._begin(started)
            case events.TextDelta() | events.ReasoningDelta() as delta:
                self._extend_reply(delta)
            case events.ReplyDiscarded() if "reply" in self._open:
                self._change(self._open.pop("reply"), type="gone", text="", status="done")
            case events.MessageAdded() as added:
                self._end_reply(added)
            case events.ToolStarted() as call:
                self._start_call(call)
            case events.ToolProgress(call_id, text):
                self._add_output(call_id, text)
            case events.ToolFinished() as result:
                self._finish_call(result)
            case events.Notice() as notice:
                self._notice(notice)
            case events.Progress(_, done, total) as progress:
                self.progress = None if total and done >= total else progress
            case events.Report() as report:
                self._report(report)
            case events.TurnFinished() as finished:
                self._change(self._ending(), data={"lines": finished.summary()})
                self._used_tools = False
            case Handled() as handled:
                self._end(handled)

    def _add(
        self, type: str, text: str, level: str = "info", status: str = "done", /, **data: Any
    ) -> Item:
        item = Item(self._count, self._turn, type, text, level, status, data)
        self._count += 1
        self.progress = None
        self._draw(item, None)
        return item

    def _add_open(self, type: str, text: str, status: str = "done", /, **data: Any) -> None:
        self._open[type] = self._add(type, text, "info", status, **data)

    def _change(self, item: Item, data: Mapping[str, Any] | None = None, **fields: Any) -> Item:
        changed = replace(item, data={**item.data, **(data or {})}, **fields)
        if self._open.get(item.type) is item:
            self._open[item.type] = changed
        self.progress = None
        self._draw(changed, item)
        return changed

    def _begin(self, started: TurnStarted) -> None:
        """Show the request as the thread stores it, in place of the line that was typed."""
        typed = self._open.pop("request", None)
        self._close()
        self._turn, self._solving = started.number, started.verify is not None
        data = {"attached": list(started.attached), "verify": started.verify}
        if typed:
            self._change(typed, data, text=started.typed, turn=started.number)
        else:
            self._add("request", started.typed, **data)

    def _end(self, handled: Handled) -> None:
        hint = " /undo puts back any changes." if self._used_tools and not self._solving else ""
        self._close()
        if handled.stopped:
            self._add("notice", f"Stopped.{hint}", "warning", "stopped")
        elif handled.error:
            self._add("notice", f"error: {handled.error}", "failure")

    def _close(self) -> None:
        """Mark what is still running as stopped."""
        for item in [*self._open.values(), *(item for _, item in self._calls)]:
            if item.status == "running":
                self._change(item, status="stopped")
        self._open, self._calls, self._used_tools, self.progress = {}, [], False, None

    def _extend_reply(self, delta: events.TextDelta | events.ReasoningDelta) -> None:
        if "reply" not in self._open:
            self._add_open("reply", "", "running", reasoning="", narrates=False)
        reply = self._open["reply"]
        if isinstance(delta, events.TextDelta):
            self._change(reply, text=reply.text + delta.text)
        else:
            self._change(reply, {"reasoning": reply.data["reasoning"] + delta.text})

    def _end_reply(self, added: events.MessageAdded) -> None:
        message, streamed = added.message, self._open.pop("reply", None)
        if message.role != "assistant":
            if streamed:
                self._change(streamed, status="done")
            return
        data = {"reasoning": message.reasoning, "narrates": bool(message.tool_calls)}
        if (solved := self._open.get("solved")) and message.content == solved.data["summary"]:
            data["repeats"] = True
        if streamed:
            self._change(streamed, data, text=message.content, status="done")
        elif message.content.strip() or message.reasoning.strip():
            self._add("reply", message.content, **data)

    def _start_call(self, call: events.ToolStarted) -> None:
        arguments = [[name, printable(_spelt(value))] for name, value in call.arguments.items()]
        data = {"tool": call.tool, "arguments": arguments, "output": ""}
        item = self._add("tool", describe(call), "info", "running", **data)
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
            self._calls.append((call_id, self._change(item, {"output": output})))

    def _finish_call(self, result: events.ToolFinished) -> None:
        if all(running != result.call_id for running, _ in self._calls):
            call = {name: getattr(result, name) for name in ("call_id", "tool", "arguments")}
            self._start_call(events.ToolStarted(**call))
        if item := self._take_call(result.call_id):
            shown = ("output", "reason", "approved", "untrusted", "diff", "seconds")
            data = {name: getattr(result, name) for name in shown}
            self._change(item, {**data, "tail": _tail(result)}, status=result.status)

    def _ending(self) -> Item:
        if "ending" not in self._open:
            self._add_open("ending", "", lines=[], receipt="")
        return self._open["ending"]

    def _report(self, report: events.Report) -> None:
        """Any plugin may use any topic, so data of another shape is shown as plain text."""
        text, data = report.text, report.data
        match report.topic, data:
            case "receipt", _:
                self._change(self._ending(), {"receipt": text})
            case "command", _:
                self._add("output", text)
            case "diff", _:
                self._diff(report)
            case "check" | "steering", _:
                self._add(report.topic, text)
            case "summary", {"lines": list(lines)} if lines:
                self._add("ending", "", lines=lines, receipt="")
            case "plan", {"plan": str(plan)}:
                self._add("plan", text, plan=plan)
            case "plan", {"steps": list(steps), "done": int(done)}:
                self._steps(text, steps, done)
            case "memory", {"facts": list(facts)}:
                self._add("notice", text, facts=facts)
            case "verdict", {"verdict": str()}:
                self._add("verdict", text, **data)
            case "attempt", {"number": int(), "reason": str(), "diff": str()}:
                self._attempt(data)
            case "solve", {"verified": _}:
                self._solved(data)
            case "fusion", {"event": str()}:
                self._fusion(report)
            case _ if text:
                self._add("notice", text)

    def _notice(self, notice: events.Notice) -> None:
        item = self._add(
            "heading" if notice.about == "attempt" else "notice", notice.text, notice.level
        )
        if notice.about == "attempt_failed":
            self._open["notice"] = item

    def _diff(self, report: events.Report) -> None:
        if report.data.get("left"):
            self._add("notice", "This turn left these changes:")
        if isinstance(number := report.data.get("turn"), int):
            self._add("diff", report.text, of_turn=number - 1)
        else:
            self._add("diff", report.text)

    def _steps(self, text: str, steps: list[str], done: int) -> None:
        if earlier := self._open.get("steps"):
            self._change(earlier, {"replaced": True})
        self._add_open("steps", text, steps=steps, done=done, replaced=False)

    def _attempt(self, data: Mapping[str, Any]) -> None:
        if failure := self._open.pop("notice", None):
            self._change(failure, data, type="attempt")  # It said only what this says.
        else:
            self._add("attempt", "", **data)

    def _solved(self, data: Mapping[str, Any]) -> None:
        self._add_open(
            "solved",
            "",
            verified=data["verified"],
            kept=bool(data.get("journal")),
            outcome=data.get("status"),
            summary=data.get("summary", ""),
        )

    def _fusion(self, report: events.Report) -> None:
        match report.data:
            case {"event": "tier", "tier": str(tier)}:
                self._add("tier", report.text, tier=tier)
            case {"event": "start", "panel": [*panel]}:
                seats = [{"model": model, "status": "skipped"} for model in panel]
                self._add_open("fusion", "", "running", members=seats, stage="panel")
            case _ if "fusion" not in self._open:
                if report.text:
                    self._add("notice", report.text)
            case {"event": "stage", "stage": str(stage)}:
                self._change(self._open["fusion"], {"stage": stage})
            case {"event": "member", "index": index}:
                members = enumerate(self._open["fusion"].data["members"])
                seats = [dict(report.data) if n == index else member for n, member in members]
                self._change(self._open["fusion"], {"members": seats})
            case {"event": "done"}:
                self._change(self._open.pop("fusion"), report.data, text=report.text, status="done")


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
