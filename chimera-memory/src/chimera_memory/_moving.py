"""Keeping two stores of facts in step: a number names one fact, and a fact can change stores."""

from __future__ import annotations

import json
from collections.abc import Iterable

from chimera_memory._facts import Fact, Facts


def last_number(store: Facts) -> int:
    """Return the highest number that the store has ever given."""
    sql = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'facts'"
    return int(store.database.rows(sql)[0][0])


def number_above(store: Facts, other: Facts) -> None:
    """Make the store's next number one that `other` has not given."""
    floor = last_number(other)
    with store.database.writing():
        if floor > last_number(store):
            store.database.rows("DELETE FROM sqlite_sequence WHERE name = 'facts'")
            store.database.rows("INSERT INTO sqlite_sequence VALUES ('facts', ?)", floor)


def renumber(store: Facts, other: Facts) -> None:
    """Give a new number to each fact of `store` whose number `other` has too."""
    if not _clashes(store, other):
        return
    with store.database.writing():
        number_above(store, other)
        for old in _clashes(store, other):
            row, new = store.row(old), last_number(store) + 1
            store.erase(old)
            store.put({**row, "id": new})
            store.database.rows("UPDATE facts SET replaced_by = ? WHERE replaced_by = ?", new, old)


def move(facts: Iterable[Fact], source: Facts, target: Facts) -> None:
    """Move facts, with those that they replaced. A crash may double one, but loses none."""
    for fact in source.with_past(facts):
        with source.database.writing():
            with target.database.writing():
                target.put(source.row(fact.id))
            source.erase(fact.id)
        source.scrub()


def _clashes(*stores: Facts) -> list[int]:
    # Counting only so far keeps this quick beside a large store.
    size = "SELECT count(*) FROM (SELECT 1 FROM facts LIMIT 5000)"
    small, large = sorted(stores, key=lambda store: store.database.rows(size))
    [(numbers,)] = small.database.rows("SELECT json_group_array(id) FROM facts WHERE scope = ''")
    sql = "SELECT json_group_array(f.id) FROM json_each(?) j CROSS JOIN facts f ON f.id = j.value"
    return sorted(json.loads(large.database.rows(f"{sql} WHERE f.scope = ''", numbers)[0][0]))
