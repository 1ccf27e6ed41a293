"""The facts' vectors, and finding the nearest at a cost that barely grows with their number.

A vector is stored as 384 signed bytes. The signs of those, 48 bytes, are also packed into blocks,
so that a search reads 5 MB for 100,000 facts. Only the facts with the most like signs are scored.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from chimera.database import Sqlite

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vector = NDArray[np.float32]

_BLOCK = 1024
_SCORED = 400
_RECORD = 56
"""Bytes in a block for one fact: its number, then its signs."""

SCHEMA = """
    CREATE TABLE vectors (fact INTEGER PRIMARY KEY, vector BLOB NOT NULL);
    CREATE TABLE signs (
        scope TEXT NOT NULL, block INTEGER NOT NULL, records BLOB NOT NULL,
        PRIMARY KEY (scope, block));
    CREATE TABLE unencoded (fact INTEGER PRIMARY KEY, scope TEXT NOT NULL);
    CREATE INDEX unencoded_by_scope ON unencoded (scope);
    INSERT INTO unencoded SELECT id, scope FROM facts WHERE state = 'current'"""


class Vectors:
    """Those of one scope. A fact waits for its vector until a search has loaded the model."""

    def __init__(self, database: Sqlite, scope: str) -> None:
        self._database, self._scope = database, scope

    def expect(self, fact: int) -> None:
        self._database.insert("unencoded", fact=fact, scope=self._scope)

    def count_waiting(self, limit: int = -1) -> int:
        sql = "SELECT count(*) FROM (SELECT 1 FROM unencoded WHERE scope = ? LIMIT ?)"
        return int(self._database.rows(sql, self._scope, limit)[0][0])

    def waiting(self, limit: int) -> dict[int, str]:
        """Return the text of the newest facts that have no vector yet."""
        sql = (
            "SELECT f.id, f.text FROM unencoded u CROSS JOIN facts f ON f.id = u.fact"
            " WHERE u.scope = ? ORDER BY u.fact DESC LIMIT ?"
        )
        return dict(self._database.rows(sql, self._scope, limit))

    def put(self, vectors: Mapping[int, Vector | None]) -> None:
        """Store the vectors of the facts that still wait. None stands for one that has none."""
        import numpy as np

        blocks: dict[int, bytes] = {}
        with self._database.writing():
            for fact, vector in vectors.items():
                sql = "DELETE FROM unencoded WHERE fact = ? RETURNING fact"
                if self._database.rows(sql, fact) and vector is not None:
                    small = np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8)
                    self._database.insert("vectors", fact=fact, vector=small.tobytes())
                    record = fact.to_bytes(8, "little") + np.packbits(vector > 0).tobytes()
                    blocks[fact // _BLOCK] = blocks.get(fact // _BLOCK, b"") + record
            for block, records in blocks.items():
                self._write(block, self._read(block) + records)

    def remove(self, fact: int) -> None:
        self._database.rows("DELETE FROM unencoded WHERE fact = ?", fact)
        if self._database.rows("DELETE FROM vectors WHERE fact = ? RETURNING fact", fact):
            records, number = self._read(fact // _BLOCK), fact.to_bytes(8, "little")
            at = next(
                at for at in range(0, len(records), _RECORD) if records[at : at + 8] == number
            )
            self._write(fact // _BLOCK, records[:at] + records[at + _RECORD :])

    def nearest(self, query: Vector, also: Iterable[int]) -> dict[int, float]:
        """Return the cosine with `query` of the nearest facts, and of those in `also`."""
        import numpy as np

        blocks = self._database.rows("SELECT records FROM signs WHERE scope = ?", self._scope)
        table = np.frombuffer(b"".join(row[0] for row in blocks), "<u8").reshape(-1, _RECORD // 8)
        numbers = table[:, 0]
        if len(numbers) > _SCORED:
            distances = np.zeros(len(numbers), np.uint16)
            for column, signs in enumerate(np.packbits(query > 0).view("<u8"), 1):
                distances += np.bitwise_count(table[:, column] ^ signs)
            numbers = numbers[np.argpartition(distances, _SCORED)[:_SCORED]]
        rows = self._database.rows(
            "SELECT v.fact, v.vector FROM json_each(?) j CROSS JOIN vectors v ON v.fact = j.value",
            json.dumps(sorted({*numbers.tolist(), *also})),
        )
        found = np.frombuffer(b"".join(row[1] for row in rows), np.int8)
        vectors = found.reshape(-1, len(query)).astype(np.float32)
        cosines = (vectors * query).sum(axis=1) / np.linalg.norm(vectors, axis=1)
        return dict(zip((row[0] for row in rows), cosines.tolist(), strict=True))

    def _read(self, block: int) -> bytes:
        sql = "SELECT records FROM signs WHERE scope = ? AND block = ?"
        return b"".join(row[0] for row in self._database.rows(sql, self._scope, block))

    def _write(self, block: int, records: bytes) -> None:
        sql = "INSERT OR REPLACE INTO signs VALUES (?, ?, ?)"
        self._database.rows(sql, self._scope, block, records)
