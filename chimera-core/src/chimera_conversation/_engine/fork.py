"""Copying a thread, so that two lines of work can share a beginning."""

from __future__ import annotations

from chimera.errors import UsageError
from chimera.threads import Record
from chimera_conversation._engine.thread import Thread


async def copy(thread: Thread) -> str:
    """Store a copy of a thread under a fresh id, and return the id."""
    store = thread.store
    if store is None:
        raise UsageError("This conversation is not saved, so it cannot be forked. Use --session.")
    async with thread.held():
        records, _ = await store.read(thread.id)
    if not records:
        raise UsageError("There is nothing to fork yet.")
    id = Thread(thread.runtime, store, None).id
    async with store.hold(id):
        await store.append(id, [_inherited(record, id) for record in records])
    return id


def _inherited(record: Record, id: str) -> Record:
    """Keep what was said and where it came from, but no approval, snapshot or cost."""
    kept = dict(record)
    if isinstance(ledger := kept.get("ledger"), dict):
        kept["ledger"] = {name: values for name, values in ledger.items() if name != "grants"}
    match kept.get("type"):
        case "start":
            kept["thread"] = id
        case "end":
            kept.update(journal=None, older_journals=[])
        case "receipt":
            kept["type"] = "inherited_receipt"  # It counts for nothing, but may carry taint.
    return kept
