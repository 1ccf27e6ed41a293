"""The append-only log: a line for each decision, and one for how each call ended."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import files
from chimera.contracts import Listener
from chimera.events import Judged, Recorded, ToolFinished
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
            _append(runtime.home, details, durable=event.outcome == "approved")
        elif isinstance(event, ToolFinished) and event.status in ("ok", "error"):
            fields = ("kind", "call_id", "tool", *_RESULT_FIELDS)
            _append(runtime.home, {name: getattr(event, name) for name in fields}, durable=False)


def decisions(home: Path) -> Iterator[dict[str, Any]]:
    """Each decision, newest first. One whose call ran has a `result`."""
    # Read backwards, a call's result comes before its decision, and waits here for it.
    results: dict[tuple[object, object], dict[str, Any]] = {}
    for record in files.read_records(home / FILE_NAME, newest_first=True):
        files.check_version(record.get("version"), _VERSION, home / FILE_NAME)
        call = record.get("call_id"), record.get("tool")
        if record.get("kind") != "judged":
            results[call] = {name: record.get(name) for name in _RESULT_FIELDS}
            continue
        if record["outcome"] in ("allowed", "approved") and call in results:
            record["result"] = results.pop(call)
        yield record


def _append(home: Path, details: dict[str, Any], *, durable: bool) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    record = {"version": _VERSION, "time": time, **_shortened(details)}
    files.append_record(home / FILE_NAME, record, durable=durable)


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
