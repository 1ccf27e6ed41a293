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


class AuditLog(Listener):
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
        elif isinstance(event, ToolFinished) and event.status in ("ok", "error"):
            kept = ("kind", "call_id", "tool", "status", "reason", "changed", "seconds")
            details = {name: getattr(event, name) for name in kept}
        else:
            return
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        record = {"version": _VERSION, "time": time, **_bounded(details)}
        # A person's approval must outlast a crash in the call that it let through.
        durable = details.get("outcome") == "approved"
        files.append_record(runtime.home / FILE_NAME, record, durable=durable)


def decisions(home: Path) -> Iterator[dict[str, Any]]:
    """Each decision, newest first. One whose call ran has a `result`."""
    results: dict[tuple[object, object], dict[str, Any]] = {}
    for record in files.read_records(home / FILE_NAME, newest_first=True):
        files.check_version(record.get("version"), _VERSION, home / FILE_NAME)
        key = record.get("call_id"), record.get("tool")
        if record.get("kind") != "judged":
            kept = ("status", "reason", "changed", "seconds")
            results[key] = {name: record.get(name) for name in kept}
            continue
        if record["outcome"] in ("allowed", "approved") and key in results:
            record["result"] = results.pop(key)
        yield record


def _bounded(value: Any) -> Any:
    if isinstance(value, str):
        return head_and_tail(value, _MAX_CHARACTERS)
    if value is None or isinstance(value, float):
        return value
    if isinstance(value, Mapping):
        return {key: _bounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        more = [f"… {len(value) - _MAX_ITEMS} more"] if len(value) > _MAX_ITEMS else []
        return [*map(_bounded, value[:_MAX_ITEMS]), *more]
    return value
