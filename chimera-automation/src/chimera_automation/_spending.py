"""Receipts and the day's holds in PostgreSQL, so that one ceiling binds every machine."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, fields

from chimera.database import Database
from chimera.models import Receipt
from chimera.spending import SpendStore

_HOLD_SECONDS = 3600
_PAGE = 5000


class PostgresSpendStore(SpendStore):
    name = "postgres"

    def __init__(self, db: Database) -> None:
        self._db = db

    def reserve(self, hold: str, day: str, cap: float, least: float, most: float) -> float | None:
        db = self._db

        def take() -> float | None:
            now = db.now()
            db.query(
                "DELETE FROM chimera_holds WHERE id = ? OR (day < ? AND expires < ?)",
                hold,
                day,
                now,
            )
            (held,) = db.query(
                "SELECT COALESCE(SUM(CASE WHEN expires > ? THEN usd ELSE least_usd END), 0) AS usd"
                " FROM chimera_holds",
                now,
            )
            amount: float = min(most, cap - self.spent(day) - held["usd"])
            if amount < least:
                return None
            expires = now + _HOLD_SECONDS
            db.insert(
                "chimera_holds", id=hold, day=day, usd=amount, least_usd=least, expires=expires
            )
            return amount

        return db.atomically(take, "spending")

    def settle(self, hold: str | None, receipt: Receipt | None) -> None:
        # The receipt comes first: counting a call twice for a moment is safe, missing it is not.
        if receipt:
            self._db.insert(
                "chimera_receipts",
                id=os.urandom(12).hex(),
                day=receipt.time[:10],
                usd=receipt.usd or 0.0,
                receipt=json.dumps(asdict(receipt)),
            )
        if hold:
            self._db.query("DELETE FROM chimera_holds WHERE id = ?", hold)

    def spent(self, day: str) -> float:
        sql = "SELECT COALESCE(SUM(usd), 0) AS usd FROM chimera_receipts WHERE day = ?"
        return float(self._db.query(sql, day)[0]["usd"])

    def receipts(self) -> Iterator[Receipt]:
        known, last = {field.name for field in fields(Receipt)}, 0
        sql = (
            "SELECT number, receipt FROM chimera_receipts WHERE number > ? ORDER BY number LIMIT ?"
        )
        while rows := self._db.query(sql, last, _PAGE):
            last = rows[-1]["number"]
            for record in (json.loads(row["receipt"]) for row in rows):
                yield Receipt(**{key: record[key] for key in known & record.keys()})
