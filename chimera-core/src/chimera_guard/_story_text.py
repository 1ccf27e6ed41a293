"""A run's story for the terminal, and the wording that the page shares."""

from __future__ import annotations

import json
import textwrap
from datetime import datetime
from typing import TYPE_CHECKING, Any

from chimera import cli
from chimera.spending import dollars

if TYPE_CHECKING:
    from chimera_guard._story import Story


def text(story: Story) -> str:
    parts = [cli.table([("Run", story.run_id), ("Verdict", story.verdict), *facts(story)])]
    sections = [("Request", story.request), ("Answer", story.answer), ("Steps", _steps(story))]
    for attempt in story.attempts:
        lines = filter(None, [attempt["reason"], *attempt["evidence"]])
        title = f"Attempt {attempt['number']}: {attempt['status']}"
        sections.append((title, "\n".join(lines) or "No evidence is recorded."))
    sections += [(snapshot_title(snapshot), snapshot["diff"]) for snapshot in story.snapshots]
    parts += [
        f"{title}\n{textwrap.indent(body.rstrip(), '  ')}" for title, body in sections if body
    ]
    return "\n\n".join(parts)


def _steps(story: Story) -> str:
    steps = []
    for receipt in story.receipts:
        time, model, *rest = call_row(receipt)
        steps.append((receipt["time"], [time, "model", model, " · ".join(filter(None, rest))]))
    for entry in story.decisions:
        row = [clock(entry["time"]), entry["outcome"], entry["tool"], details(entry)]
        steps.append((entry["time"], row))
    steps.sort(key=lambda step: datetime.fromisoformat(step[0]))
    return cli.table([row for _, row in steps])


def facts(story: Story) -> list[tuple[str, str]]:
    found = [
        ("Started", moment(story.started)),
        ("Command", story.command),
        ("Thread", story.thread or ""),
        ("Check", story.check),
        ("Spent", story.cost),
    ]
    return [(label, value) for label, value in found if value]


def snapshot_title(snapshot: dict[str, Any]) -> str:
    title = "Changes that were taken back" if snapshot["reverted"] else "Changes"
    what = snapshot["label"].partition(":")[0]  # The rest repeats the request.
    return f"{title} ({what}, snapshot {snapshot['id']})"


def call_row(receipt: dict[str, Any]) -> list[str]:
    tokens = f"{receipt['input_tokens']:,} in, {receipt['output_tokens']:,} out"
    cost = "unpriced" if receipt["usd"] is None else dollars(receipt["usd"])
    model, stage = receipt["model"], receipt["stage"]
    return [clock(receipt["time"]), model, stage, tokens, cost, receipt["outcome"]]


def details(entry: dict[str, Any]) -> str:
    """A decision's arguments and remarks, in a line."""
    arguments = cli.one_line(json.dumps(entry["arguments"], ensure_ascii=False), 100)
    return " · ".join([arguments, *remarks(entry)])


def remarks(entry: dict[str, Any]) -> list[str]:
    found = []
    if entry["reason"]:
        found.append(f"{entry['check']}: {entry['reason']}")
    if entry["answer"]:
        found.append(f"answer: {entry['answer']}")
    if entry.get("result", {}).get("status") == "error":
        found.append(f"failed: {entry['result']['reason']}")
    return found


def moment(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def clock(time: str) -> str:
    return moment(time).partition(" ")[2]
