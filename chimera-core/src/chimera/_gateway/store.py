"""Receipts in `usage.jsonl`, and the day's holds beside it."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from chimera import files
from chimera.models import Receipt
from chimera.spending import SpendStore

_VERSION = 1
_HOLD_SECONDS = 3600


class FileSpendStore(SpendStore):
    name = "files"

    def __init__(self, home: Path) -> None:
        self._usage = home / "usage.jsonl"
        self._state = home / "spending.json"

    def reserve(self, hold: str, day: str, cap: float, least: float, most: float) -> float | None:
        with self._day(day) as state:
            now = time.time()
            held = sum(h["usd" if now < h["until"] else "least"] for h in state["holds"].values())
            amount: float = min(most, cap - state["spent"] - held)
            if amount < least:
                return None
            state["holds"][hold] = {"usd": amount, "least": least, "until": now + _HOLD_SECONDS}
            return amount

    def settle(self, hold: str | None, receipt: Receipt | None) -> None:
        # The receipt comes first: counting a call twice for a moment is safe, missing it is not.
        if receipt:
            files.append_record(self._usage, {"version": _VERSION, **vars(receipt)})
        if hold:
            with self._day(None) as state:
                state["holds"].pop(hold, None)

    def spent(self, day: str) -> float:
        with self._day(day) as state:
            return float(state["spent"])

    def receipts(self) -> Iterator[Receipt]:
        known = {field.name for field in fields(Receipt)}
        for record in files.read_records(self._usage):
            files.check_version(record.get("version", _VERSION), _VERSION, self._usage)
            if "time" in record and "model" in record:
                yield Receipt(**{key: record[key] for key in known & record.keys()})

    @contextmanager
    def _day(self, day: str | None) -> Iterator[dict[str, Any]]:
        """Lock the running total, bring it up to date from the receipts, and save it."""
        with files.locked(self._state):
            try:
                state = json.loads(self._state.read_bytes())
            except (OSError, ValueError):  # Only a total of the receipts, so it is rebuilt.
                state = {"version": _VERSION, "day": "", "offset": 0, "spent": 0.0, "holds": {}}
            files.check_version(state.get("version"), _VERSION, self._state)
            if day and day != state["day"]:
                live = {k: h for k, h in state["holds"].items() if h["until"] > time.time()}
                state.update(day=day, offset=0, spent=0.0, holds=live)
            self._catch_up(state)
            yield state
            files.write_atomic(self._state, json.dumps(state))

    def _catch_up(self, state: dict[str, Any]) -> None:
        if not self._usage.exists():
            return
        if self._usage.stat().st_size < state["offset"]:
            state.update(offset=0, spent=0.0)
        day = state["day"]
        records, state["offset"] = files.read_new_records(
            self._usage, state["offset"], containing=day
        )
        for record in records:
            state["spent"] += _cost(record, day)


def _cost(record: dict[str, Any], day: str) -> float:
    try:
        return float(record["usd"] or 0) if record["time"].startswith(day) else 0.0
    except (ValueError, KeyError, TypeError):
        return 0.0
