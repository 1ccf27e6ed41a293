"""The log of solves, one JSON line each, and what in it may be learned from."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from chimera import files
from chimera.errors import UsageError
from chimera.events import Attempt, TaskFinished
from chimera.models import Message
from chimera.tools.base import Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime

FILE = "trajectories.jsonl"
RESULTS = ("verified", "failed", "unverified", "changed-checks", "tainted")
_VERSION = 1
_KEYS = {"id", "task", "verify", "workspace", "result", "tools", "attempts"}

Record = dict[str, Any]


def log(runtime: Runtime, event: TaskFinished) -> None:
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in runtime.derive(memory=False).all(Tool).values()
    ]
    record = {
        "version": _VERSION,
        "id": os.urandom(6).hex(),
        "time": datetime.now().astimezone().isoformat("T", "seconds"),
        "task": event.task,
        "verify": event.verify,
        "workspace": str(runtime.workspace),
        "model": event.model,
        "result": _result(event),
        "plan": event.plan,
        "tools": [{"type": "function", "function": tool} for tool in tools],
        "attempts": [_attempt(attempt) for attempt in event.attempts],
    }
    files.append_record(runtime.home / FILE, runtime.settings.redact_all(record))


def _result(event: TaskFinished) -> str:
    if event.tainted or any(attempt.turn and attempt.turn.tainted for attempt in event.attempts):
        return "tainted"
    if not event.verify:
        return "unverified"
    winner = next((attempt for attempt in reversed(event.attempts) if attempt.passed), None)
    if not (event.passed and winner):
        return "failed"
    if winner.changed_checks:
        return "changed-checks"
    if event.status:
        return "verified" if event.status == "verified" and winner.diff else "unverified"
    return "verified" if winner.diff and not event.already_passed else "unverified"


def _attempt(attempt: Attempt) -> Record:
    turn = attempt.turn
    return {
        "number": attempt.number,
        "passed": attempt.passed,
        "reason": attempt.reason,
        "changed_checks": attempt.changed_checks,
        "stop": turn.stop if turn else None,
        "steps": [
            {key: getattr(call, key) for key in ("tool", "status", "reason", "changed", "seconds")}
            for call in (turn.calls if turn else ())
        ],
        "messages": _messages(turn.messages if turn else ()),
    }


def _messages(messages: Sequence[Message]) -> list[Record]:
    """Write them as chat templates take them: arguments are objects, and results name the tool."""
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    rows = []
    for message in messages:
        row: Record = {"role": message.role, "content": message.content}
        for call in message.tool_calls:
            function = {"name": call.name, "arguments": json.loads(call.sendable_arguments)}
            row.setdefault("tool_calls", []).append({"type": "function", "function": function})
        if message.tool_call_id:
            row["name"] = names.get(message.tool_call_id, "")
        rows.append(row)
    return rows


def read(runtime: Runtime) -> Iterator[Record]:
    path = runtime.settings.home / FILE
    if path.exists() and not runtime.settings.home_trusted:
        raise UsageError(f"{path} came with the repository. Read it, then run `chimera trust`.")
    for record in files.read_records(path):
        if record.keys() >= _KEYS or "version" in record:
            files.check_version(record.get("version"), _VERSION, path)
        if record.keys() >= _KEYS:
            yield record


@dataclass(frozen=True)
class Example:
    """One attempt of one run."""

    run: Record
    attempt: Record

    @property
    def task(self) -> str:
        return " ".join(self.run["task"].casefold().split())

    @property
    def steps(self) -> int:
        return len(self.attempt["steps"])

    @property
    def process(self) -> float:
        """The share of tool steps that succeeded."""
        return sum(step["status"] == "ok" for step in self.attempt["steps"]) / max(1, self.steps)

    @property
    def replies(self) -> list[Record]:
        """The messages after the prompt, up to the model's last."""
        messages: list[Record] = self.attempt["messages"][1:]
        while messages and messages[-1]["role"] != "assistant":
            messages.pop()
        return messages


def success(run: Record) -> Example | None:
    """Return the attempt that was kept, if the check proved it and no reviewer objected."""
    winner = next((attempt for attempt in reversed(run["attempts"]) if attempt["passed"]), None)
    if run["result"] != "verified" or winner is None or winner["reason"]:
        return None
    example = Example(run, winner)
    return example if example.replies else None


def failures(run: Record) -> list[Example]:
    """Return the attempts that a check failed, unless money or the window cut them short."""
    if run["result"] == "tainted" or not run["verify"]:
        return []
    failed = (a for a in run["attempts"] if a["passed"] is False)
    examples = (Example(run, a) for a in failed if a["stop"] not in ("budget", "context"))
    return [example for example in examples if example.replies]
