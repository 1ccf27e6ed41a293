"""The event stream, folded into the items that the page draws.

The server keeps them, so a page that arrives in mid-turn gets the same as one that never left.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from chimera import events
from chimera.chat import describe
from chimera.cli import one_line, printable
from chimera.conversation import Turn

Item = dict[str, Any]
"""`id`, `type`, `turn`, the `revision` of its last change, and the fields of its type."""

_ATTEMPT_BEGINS = re.compile(r"Attempt \d+ of \d+")
_ATTACHED = re.compile(r"\n\[Attached: (.*)\]$")
_SUBJECTS = ("command", "pattern", "path", "url")
_BEFORE_THE_ANSWER = ("memory", "learning", "plan", "attempt", "fusion", "diff")


class Transcript:
    def __init__(self, turns: Sequence[Turn] = ()) -> None:
        self.items: list[Item] = []
        self.revision = 0
        self.turn = 0
        """The number of the turn that new items belong to."""
        self.progress: events.Progress | None = None
        self._open: dict[str, Item] = {}
        for number, turn in enumerate(turns):
            self.turn = number
            self._replay(turn)

    def __call__(self, event: events.Event) -> None:
        if show := getattr(self, f"_on_{event.kind}", None):
            self.progress = None
            show(event)

    def since(self, revision: int) -> list[Item]:
        return [dict(item) for item in self.items if item["revision"] > revision]

    def begin(self, text: str, *, attached: Sequence[str] = (), verify: str | None = None) -> None:
        """Show what the person sent. `verify` is None unless it is a solve."""
        self._add("request", text=text, attached=list(attached), verify=verify)

    def end(self) -> None:
        """Close whatever a stopped or failed turn left open."""
        for item in self._open.values():
            if item.get("status") == "running":
                self._change(item, status="stopped")
        self._open, self.progress = {}, None

    def _replay(self, turn: Turn) -> None:
        listed = turn.kind == "documents" and turn.messages
        names = _ATTACHED.search(turn.messages[0].content) if listed else None
        if turn.kind == "solve":
            self.begin(turn.request, verify="")
        else:
            self.begin(turn.typed, attached=[names[1]] if names else [])
        stored = list(turn.replay())
        early = [e for e in stored if getattr(e, "topic", "") in _BEFORE_THE_ANSWER]
        rest = [e for e in stored if getattr(e, "topic", "") not in _BEFORE_THE_ANSWER]
        # A thread stores its reports after its messages, though these came before the answer.
        answer = max((n for n, e in enumerate(rest) if e.kind == "message_added"), default=0)
        for event in (*rest[:answer], *early, *rest[answer:]):
            self(event)
        self.end()

    def _add(self, type: str, **fields: Any) -> Item:
        self.items.append({"id": len(self.items), "type": type, "turn": self.turn})
        return self._change(self.items[-1], **fields)

    def _change(self, item: Item, **fields: Any) -> Item:
        """Values are replaced and never changed in place, so `since` need only copy the item."""
        self.revision += 1
        item.update(fields, id=item["id"], revision=self.revision)
        return item

    def _current(self, type: str, **first: Any) -> Item:
        if type not in self._open:
            self._open[type] = self._add(type, **first)
        return self._open[type]

    def _reply(self) -> Item:
        return self._current("reply", text="", reasoning="", status="running")

    def _on_text_delta(self, event: events.TextDelta) -> None:
        reply = self._reply()
        self._change(reply, text=reply["text"] + event.text)

    def _on_reasoning_delta(self, event: events.ReasoningDelta) -> None:
        reply = self._reply()
        self._change(reply, reasoning=reply["reasoning"] + event.text)

    def _on_reply_discarded(self, event: events.ReplyDiscarded) -> None:
        if reply := self._open.pop("reply", None):
            self._change(reply, type="gone", text="", reasoning="")

    def _on_message_added(self, event: events.MessageAdded) -> None:
        message = event.message
        said = message.content.strip() or message.reasoning.strip() or "reply" in self._open
        if message.role == "assistant" and said:
            reasoning = message.reasoning or self._reply()["reasoning"]
            self._change(self._reply(), text=message.content, reasoning=reasoning, status="done")
            del self._open["reply"]

    def _on_tool_started(self, event: events.ToolStarted) -> None:
        subject = next((event.arguments[n] for n in _SUBJECTS if n in event.arguments), None)
        summary = str(subject or describe(event).removeprefix(event.tool))
        self._open[f"tool {event.call_id}"] = self._add(
            "tool",
            tool=event.tool,
            summary=printable(one_line(summary)),
            arguments=[[name, _spelt(value)] for name, value in event.arguments.items()],
            status="running",
        )

    def _on_tool_finished(self, event: events.ToolFinished) -> None:
        if item := self._open.pop(f"tool {event.call_id}", None):
            shown = ("status", "output", "reason", "approved", "untrusted", "diff", "seconds")
            self._change(item, **{name: getattr(event, name) for name in shown})

    def _on_notice(self, event: events.Notice) -> None:
        if _ATTEMPT_BEGINS.fullmatch(event.text):
            self._add("heading", text=event.text)
        else:
            self._add("notice", text=event.text, level=event.level)

    def _on_progress(self, event: events.Progress) -> None:
        self.progress = None if event.total and event.done >= event.total else event

    def _on_attempt(self, event: events.Attempt) -> None:
        last = self.items[-1]
        if last.get("level") == "failure" and event.reason and event.reason in last["text"]:
            self._change(last, type="gone")  # The attempt's own card says it.
        shown = ("number", "passed", "reason", "output", "diff")
        self._add("attempt", **{name: getattr(event, name) for name in shown})

    def _on_turn_finished(self, event: events.TurnFinished) -> None:
        if not event.inner:
            self._change(self._ending(), lines=event.summary())

    def _ending(self) -> Item:
        if "ending" in self._open and self._open["ending"]["turn"] != self.turn:
            del self._open["ending"]  # One command, such as /plan, can take several turns.
        return self._current("ending", lines=[], receipt="")

    def _on_report(self, event: events.Report) -> None:
        try:
            self._report(event)
        except (KeyError, TypeError):  # Any plugin may use a topic, with data of its own shape.
            self._add("notice", text=event.text, level="info")

    def _report(self, event: events.Report) -> None:
        data = event.data
        match event.topic:
            case "receipt":
                self._change(self._ending(), receipt=event.text)
            case "fusion" if data.get("event") != "tier":
                self._fusion(data)
            case "attempt" | "verdict":
                self._add(event.topic, **{**data, "text": event.text})
            case "solve":
                self._add("solved", verified=data.get("verified"), kept=bool(data.get("journal")))
            case "diff":
                self._add("diff", diff=event.text, turn=data.get("turn", self.turn + 1) - 1)
            case "plan":
                self._add("plan", text=data.get("plan", event.text))
            case "command":
                self._add("output", text=event.text)
            case topic if event.text and topic != "check":  # An attempt has its check's output.
                self._add("notice", text=event.text, level="info")

    def _fusion(self, data: Mapping[str, Any]) -> None:
        if data.get("event") == "start":
            self._open.pop("fusion", None)
        seats = [{"model": model, "status": "skipped"} for model in data.get("panel", ())]
        item = self._current("fusion", members=seats, stage="panel", status="running")
        match data.get("event"):
            case "stage":
                self._change(item, stage=data["stage"])
            case "member":
                members = enumerate(item["members"])
                self._change(item, members=[data if n == data["index"] else m for n, m in members])
            case "done":
                self._change(self._open.pop("fusion"), **data, status="done")


def _spelt(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return printable(text)
