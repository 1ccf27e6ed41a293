"""Full-text search whose cost barely grows with the number of rows.

FTS5 finds a bounded set of candidates, and only those are ranked. Its own `ORDER BY rank` would
score every row that has a common word.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence

from chimera import search
from chimera.database import Row, Sqlite

_MAX_KEYWORDS = 64
_MAX_CANDIDATES = 400
_NEWEST = 60
_MAX_COMMON = 5
_PREFIX_LENGTH = 5


def schema(table: str) -> str:
    """Return the SQL that gives `table` an index."""
    return f"""
    CREATE VIRTUAL TABLE {table}_index USING fts5(
        terms, tokenize="ascii tokenchars '+#:'", detail=none, columnsize=0);
    CREATE VIRTUAL TABLE {table}_terms USING fts5vocab({table}_index, row)"""


class Index:
    """The index of one table. Each `space` has terms of its own, and sees no other's rows."""

    def __init__(self, database: Sqlite, table: str, space: str = "") -> None:
        self._database = database
        self._table = table
        self._mark = space and hashlib.sha256(space.encode()).hexdigest()[:16] + ":"

    def put(self, row: int, text: str) -> None:
        self.remove(row)
        terms = " ".join(self._mark + term for term in search.terms(text))
        self._database.rows(
            f"INSERT INTO {self._table}_index (rowid, terms) VALUES (?, ?)", row, terms
        )

    def remove(self, row: int) -> None:
        self._database.rows(f"DELETE FROM {self._table}_index WHERE rowid = ?", row)

    def scrub(self) -> None:
        """Leave no trace of removed rows on disk. Call it outside a transaction."""
        index = f"{self._table}_index"
        self._database.rows(f"INSERT INTO {index}({index}) VALUES ('optimize')")
        self._database.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def search(self, query: str, limit: int, **equal: object) -> list[int]:
        """Return the best rows by BM25, of those whose columns have the `equal` values."""
        return list(self.scored(query, limit, **equal))

    def scored(self, query: str, limit: int, **equal: object) -> dict[int, float]:
        """Like `search`, with the score of each row."""
        wanted = search.keywords(query) or list(dict.fromkeys(search.terms(query)))
        spellings = [found for term in wanted[:_MAX_KEYWORDS] if (found := self._spellings(term))]
        spellings.sort(key=lambda found: sum(found.values()))
        candidates: dict[int, list[str]] = {}
        filters = "".join(f" AND t.{column} = ?" for column in equal)
        for match, most in _queries(spellings):
            rows = self._database.rows(
                f"SELECT i.rowid, i.terms FROM {self._table}_index i CROSS JOIN {self._table} t"
                f" ON t.id = i.rowid WHERE {self._table}_index MATCH ?{filters}"
                " ORDER BY i.rowid DESC LIMIT ?",
                *(match, *equal.values(), max(most, limit)),
            )
            candidates.update((row, terms.split()) for row, terms in rows)
        return dict(self._rank(candidates, spellings)[:limit]) if candidates else {}

    def rows(self, ids: Sequence[int]) -> list[Row]:
        """Return the table's rows with these ids, in this order."""
        return self._database.query(
            f"SELECT t.* FROM json_each(?) j CROSS JOIN {self._table} t ON t.id = j.value"
            " ORDER BY j.key",
            json.dumps(ids),
        )

    def _spellings(self, term: str) -> dict[str, int]:
        """Count the rows that have `term`, or for a long one, a word that begins with it."""
        first = self._mark + term
        last = first + "zzzz" if len(term) >= _PREFIX_LENGTH and term.isalpha() else first
        sql = f"SELECT term, doc FROM {self._table}_terms WHERE term >= ? AND term <= ? LIMIT 8"
        found = self._database.rows(sql, first, last)
        # A plain word may be how another space's mark begins.
        return {word: count for word, count in found if ":" not in word[len(self._mark) :]}

    def _rank(
        self, candidates: Mapping[int, list[str]], spellings: Sequence[Mapping[str, int]]
    ) -> list[tuple[int, float]]:
        total = self._database.rows(f"SELECT max(id) FROM {self._table}")[0][0]
        weights: dict[str, float] = {}
        for found in spellings:
            weights |= dict.fromkeys(found, search.rarity(min(total, sum(found.values())), total))
        rows = sorted(candidates, reverse=True)  # Among equals, the newest comes first.
        index = search.Index([candidates[row] for row in rows])
        scores = dict.fromkeys(rows, 0.0)
        for term, weight in weights.items():
            for position, score in index.scores(term, weight).items():
                scores[rows[position]] += score
        return sorted(scores.items(), key=lambda pair: -pair[1])


def _queries(spellings: Sequence[Mapping[str, int]]) -> Iterator[tuple[str, int]]:
    """Given the rarest first, ask for all rows of rare terms, and the newest of common ones."""
    rare, common, rows = [], [], 0
    for found in spellings:
        rows += sum(found.values())
        either = "(" + " OR ".join(f'"{term}"' for term in found) + ")"
        if rows <= _MAX_CANDIDATES:
            rare.append(either)
        else:
            common.append(either)
    if rare:
        yield " OR ".join(rare), _MAX_CANDIDATES
    for count in range(1, len(common[:_MAX_COMMON]) + 1):
        yield " AND ".join(common[:count]), _NEWEST
    if len(common) > 2:  # The rarest may be the one that the wanted row lacks.
        yield " AND ".join(common[1:_MAX_COMMON]), _NEWEST
