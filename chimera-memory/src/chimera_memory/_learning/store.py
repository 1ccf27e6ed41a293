"""What was learned in one scope, with its usage figures, in `<home>/learned.db`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Literal

from chimera import search
from chimera.database import Sqlite
from chimera.errors import UsageError
from chimera_memory import _index, _topics
from chimera_memory._database import now, project_of, schema, scope_of

if TYPE_CHECKING:
    from chimera.runtime import Runtime

Kind = Literal["lesson", "card", "skill"]

SAME_PATTERN = 0.6
SCHEMA = schema(
    "learned.db",
    f"""
        CREATE TABLE learned (
            id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, kind TEXT NOT NULL,
            label TEXT NOT NULL, task TEXT NOT NULL, content TEXT NOT NULL,
            signature TEXT NOT NULL, state TEXT NOT NULL, uses INTEGER NOT NULL DEFAULT 0,
            successes INTEGER NOT NULL DEFAULT 0, recent TEXT NOT NULL DEFAULT '',
            project TEXT NOT NULL, created TEXT NOT NULL);
        {_index.schema("learned")}""",
)

_CANDIDATES = 100
_SPECIFIC = 3
_WINDOW = 10
_TO_PROMOTE, _PROMOTE_FROM = 3, 2 / 3
_TO_RETIRE, _RETIRE_BELOW = 4, 0.4


@dataclass(frozen=True)
class Item:
    id: int
    kind: Kind
    label: str
    """A lesson's outcome, a card's "pattern" or "anti-pattern", or a skill's name."""
    task: str
    """The task that it was learned from."""
    project: str
    """The workspace of that task."""
    content: Mapping[str, str]
    signature: str
    """What recurrences of its failure share."""
    state: str
    """"provisional", "active" or "retired"; "withheld" or "rejected" if it was never of use."""
    uses: int
    successes: int
    recent: str
    """The last results, oldest first, as 1 and 0."""
    created: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Item:
        values = {field.name: row[field.name] for field in fields(cls)}
        return cls(**{**values, "content": json.loads(row["content"])})

    @property
    def usable(self) -> bool:
        return self.state in ("provisional", "active")

    @property
    def about(self) -> str:
        """The text by which it is found."""
        if self.kind == "card":
            return f"{self.content['trigger']}\n{self.content['keywords']}"
        return self.task

    def after(self, success: bool) -> Item:
        """Return it with one more use, in the state that its recent results earn."""
        recent = (self.recent + str(int(success)))[-_WINDOW:]
        rate = recent.count("1") / len(recent)
        state = "active" if len(recent) >= _TO_PROMOTE and rate >= _PROMOTE_FROM else "provisional"
        if len(recent) >= _TO_RETIRE and rate < _RETIRE_BELOW:
            state = "retired"
        successes = self.successes + success
        return replace(self, uses=self.uses + 1, successes=successes, recent=recent, state=state)


def pattern(task: str) -> set[str]:
    """Return the terms by which tasks are compared."""
    return _topics.topics(task) or set(search.keywords(task))


class Learned:
    def __init__(self, runtime: Runtime, database: Sqlite | None = None) -> None:
        self.database = database or SCHEMA.open(runtime)
        self._scope = scope_of(runtime)
        self._project = project_of(runtime)

    def add(
        self,
        kind: Kind,
        label: str,
        task: str,
        content: Mapping[str, str],
        *,
        state: str = "provisional",
        signature: str = "",
    ) -> Item:
        with self.database.writing():
            number = self.database.add(
                "learned",
                scope=self._scope,
                kind=kind,
                label=label,
                task=task,
                project=self._project,
                content=json.dumps(content),
                signature=signature,
                state=state,
                created=now(),
            )
            item = self.get(str(number))
            self._index(kind).put(number, item.about)
        return item

    def save(self, item: Item) -> None:
        with self.database.writing():
            self.database.query(
                "UPDATE learned SET content = ?, state = ?, uses = ?, successes = ?, recent = ?"
                " WHERE id = ?",
                *(json.dumps(item.content), item.state, item.uses, item.successes, item.recent),
                item.id,
            )
            self._index(item.kind).put(item.id, item.about)

    def forget(self, item: Item) -> None:
        with self.database.writing():
            self.database.query("DELETE FROM learned WHERE id = ?", item.id)
            self._index(item.kind).remove(item.id)
        self._index(item.kind).scrub()

    def find(self, name: str) -> Item | None:
        """Return the item with this number, or the newest skill with this name."""
        number = name.removeprefix("#")
        where = "id = ?" if number.isdecimal() else "kind = 'skill' AND label = ?"
        sql = f"SELECT * FROM learned WHERE scope = ? AND {where} ORDER BY id DESC LIMIT 1"
        rows = self.database.query(sql, self._scope, number)
        return Item.of(rows[0]) if rows else None

    def get(self, name: str) -> Item:
        if item := self.find(name):
            return item
        raise UsageError(f"Nothing learned is called {name}. See `chimera memory learned`.")

    def all(self, kind: Kind | None = None) -> list[Item]:
        sql = "SELECT * FROM learned WHERE scope = ? AND kind = coalesce(?, kind) ORDER BY id"
        return [Item.of(row) for row in self.database.query(sql, self._scope, kind)]

    def search(self, kind: Kind, task: str) -> list[Item]:
        """Return the items of a kind that share words with `task`, by BM25."""
        index = self._index(kind)
        found = index.search(task, _CANDIDATES, scope=self._scope)
        return [Item.of(row) for row in index.rows(found)]

    def alike(self, kind: Kind, task: str, least: float = SAME_PATTERN) -> list[Item]:
        """Return those learned from tasks like this one: the likest first, then the newest."""
        wanted = pattern(task)
        candidates = (item for item in self.search(kind, task) if self.applies(item, wanted))
        found = [(_topics.likeness(wanted, pattern(item.task)), item) for item in candidates]
        found.sort(key=lambda pair: (pair[0], pair[1].id), reverse=True)
        return [item for likeness, item in found if likeness >= least]

    def applies(self, item: Item, wanted: set[str]) -> bool:
        """Say whether it can be about this work: "fix the test" means another bug elsewhere."""
        if item.project == self._project or (wanted and wanted == _topics.topics(item.task)):
            return True
        return len(wanted & _topics.topics(item.about)) >= _SPECIFIC

    def _index(self, kind: Kind) -> _index.Index:
        return _index.Index(self.database, "learned", f"{kind} {self._scope}")
