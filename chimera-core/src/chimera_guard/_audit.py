"""The append-only log: a line for each decision, and for each ending of a call or turn."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import files
from chimera.contracts import Listener
from chimera.events import Attempt, Judged, Recorded, TaskFinished, ToolFinished, TurnFinished
from chimera.text import head_and_tail

if TYPE_CHECKING:
    from chimera.runtime import Runtime

FILE_NAME = "audit.jsonl"
_VERSION = 1
_MAX_CHARACTERS = 4_000
_MAX_ITEMS = 200
_RESULT_FIELDS = ("status", "reason", "changed", "seconds")


class AuditLog(Listener):
    """Writes the log. It is required, so a call whose decision cannot be written does not run."""

    name = "audit"
    required = True

    async def on_event(self, runtime: Runtime, event: Recorded) -> None:
        if isinstance(event, Judged):
            details = {
                "kind": event.kind,
                **vars(event),
                "tainted_by": runtime.ledger.sources,
                "thread": runtime.thread,
                "command": runtime.command,
                "workspace": str(runtime.workspace),
            }
            # A person's approval must outlast a crash in the call that it let through.
            _append(runtime, details, durable=event.outcome == "approved")
        elif isinstance(event, ToolFinished) and event.status in ("ok", "error"):
            fields = ("kind", "call_id", "tool", *_RESULT_FIELDS)
            _append(runtime, {name: getattr(event, name) for name in fields}, durable=False)
        elif ending := _ending(runtime, event):
            details = {"kind": event.kind, **runtime.settings.redact_all(ending)}
            details |= {"thread": runtime.thread, "command": runtime.command}
            _append(runtime, details, durable=False)


def _ending(runtime: Runtime, event: Recorded) -> dict[str, Any]:
    """Say how work ended. A thread keeps its own words, so that deleting it removes them."""
    ending: dict[str, Any] = {}
    if isinstance(event, Attempt):
        ending = {name: getattr(event, name) for name in ("number", "status", "reason", "output")}
        ending["evidence"] = event.evidence.get("lines", ())
    elif isinstance(event, TaskFinished):
        ending = {"status": event.status, "verify": event.verify}
        turn = event.attempts[-1].turn if event.attempts else None
        if not runtime.thread:
            ending |= {"request": event.task, "text": turn.text if turn else ""}
    elif isinstance(event, TurnFinished) and not (event.inner or runtime.thread):
        ending = {"stop": event.stop, "request": event.request, "text": event.text}
    return ending


def records(home: Path, *, newest_first: bool = False) -> Iterator[dict[str, Any]]:
    for record in files.read_records(home / FILE_NAME, newest_first=newest_first):
        files.check_version(record.get("version"), _VERSION, home / FILE_NAME)
        yield record


def decisions(home: Path) -> Iterator[dict[str, Any]]:
    """Each decision, newest first. One whose call ran has a `result`."""
    # Read backwards, a call's result comes before its decision, and waits here for it.
    results: dict[tuple[object, ...], dict[str, Any]] = {}
    for record in records(home, newest_first=True):
        call = record.get("run_id"), record.get("call_id"), record.get("tool")
        if record.get("kind") != "judged":
            results[call] = {name: record.get(name) for name in _RESULT_FIELDS}
            continue
        if record["outcome"] in ("allowed", "approved") and call in results:
            record["result"] = results.pop(call)
        yield record


def _append(runtime: Runtime, details: dict[str, Any], *, durable: bool) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    record = {"version": _VERSION, "time": time, "run_id": runtime.run_id, **_shortened(details)}
    files.append_record(runtime.home / FILE_NAME, record, durable=durable)


def _shortened(value: Any) -> Any:
    """A copy of JSON-like data with its long strings and lists cut."""
    if isinstance(value, str):
        return head_and_tail(value, _MAX_CHARACTERS)
    if isinstance(value, Mapping):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_shortened(item) for item in value[:_MAX_ITEMS]]
        if len(value) > _MAX_ITEMS:
            items.append(f"… {len(value) - _MAX_ITEMS} more")
        return items
    return value
