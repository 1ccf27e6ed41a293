"""All the facts that a runtime sees: the project's, in the home, and the person's own.

The person's are in their data folder, so that they follow them from folder to folder. A chat of
the gateway has none there, and neither has anyone who sets `CHIMERA_HOME`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from chimera.database import Sqlite
from chimera_memory import _moving, _statements
from chimera_memory._database import personal_file
from chimera_memory._facts import PROFILE_KINDS, SCHEMA, Change, Fact, Facts, clean, no_such_fact
from chimera_memory._statements import Triple

if TYPE_CHECKING:
    from chimera.runtime import Runtime

Place = Literal["person", "project"]

_PERSONAL_KINDS = ("name", "preference", "context")


def place_of(personal: bool | None) -> Place | None:
    if personal is None:
        return None
    return "person" if personal else "project"


class Memory:
    """Both stores as one. Reading creates neither."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._personal_file = personal_file(runtime)
        self._open: dict[Place, Facts] = {}
        self._numbered = False

    @classmethod
    @contextmanager
    def rehearsal(cls, runtime: Runtime) -> Iterator[Memory]:
        """Give a copy on which changes can be tried, and which is then thrown away."""
        real, trial = cls(runtime), cls(runtime)
        with ExitStack() as stack:
            for place in real._places():
                copy = real._store(place).database.copy() if real._exists(place) else Sqlite(SCHEMA)
                stack.enter_context(closing(copy))
                trial._open[place] = Facts(runtime, copy, personal=place == "person")
            yield trial

    def stores(self) -> list[Facts]:
        """Return the stores that exist, with no number in both: a project's facts keep theirs."""
        stores = [self._store(place) for place in self._places() if self._exists(place)]
        if len(stores) == 2 and not self._numbered:
            project, person = stores
            _moving.renumber(person, project)
            self._numbered = True
        return stores

    def trusts(self, fact: Fact) -> bool:
        """False for an outsider's words, and for all in a home that came with a repository."""
        return fact.trusted and (fact.personal or self.runtime.settings.home_trusted)

    def add(
        self,
        text: str,
        *,
        kind: str = "fact",
        origin: str = "user",
        trusted: bool = True,
        key: str = "",
        place: Place | None = None,
    ) -> Change:
        """Store a fact in its `place`, or where it seems to belong.

        An untrusted fact stays in the project, so that one bad page cannot reach every folder.
        """
        text = clean(self.runtime.settings, text)
        if not (self._personal_file and trusted):
            place = "project"
        target = self._store(place or self._place_for(text, kind, key))
        others = [store for store in self.stores() if store is not target]
        for other in others:
            if target.personal and self.runtime.settings.home_trusted:
                # What it repeats or corrects comes along, so that the two cannot disagree.
                related = other.related(text, kind, key)
                vouched = [fact for fact in related if fact.trusted or origin == "user"]
                _moving.move(vouched, other, target)
            _moving.number_above(target, other)
        return target.add(text, kind=kind, origin=origin, trusted=trusted, key=key)

    def rivals(self, text: str, kind: str = "fact") -> list[Fact]:
        return [fact for store in self.stores() for fact in store.rivals(text, kind)]

    def known(self, text: str) -> bool:
        return any(store.known(text) for store in self.stores())

    def get(self, number: int) -> Fact:
        return self._holder(number).get(number)

    def all(self, *, past: bool = False) -> list[Fact]:
        found = [fact for store in self.stores() for fact in store.all(past=past)]
        return sorted(found, key=lambda fact: fact.id)

    def newest(self, limit: int) -> list[Fact]:
        found = [fact for store in self.stores() for fact in store.newest(limit)]
        return sorted(found, key=lambda fact: -fact.id)[:limit]

    def profile(self) -> list[Fact]:
        """Return the profile by kind. The person's own name hides one in an older home."""
        found = [fact for store in self.stores() for fact in store.profile()]
        if any(fact.personal and fact.kind == "name" for fact in found):
            found = [fact for fact in found if fact.personal or fact.kind != "name"]
        return sorted(found, key=lambda fact: (PROFILE_KINDS.index(fact.kind), fact.id))

    def with_words(self, query: str, limit: int) -> list[Fact]:
        """Return each store's best facts for the query's words."""
        return [fact for store in self.stores() for fact in store.search(query, limit)]

    def graph(self, entity: str = "") -> list[Triple]:
        return list(dict.fromkeys(t for store in self.stores() for t in store.graph(entity)))

    def linked(self, fact: Fact, limit: int) -> list[Fact]:
        """Return the newest facts about the entities that `fact` points to."""
        entities = self._holder(fact.id).targets(fact)
        found = [other for store in self.stores() for other in store.about(entities, limit + 1)]
        return [other for other in found if other != fact][:limit]

    def touch(self, facts: Sequence[Fact]) -> None:
        for store in self.stores():
            store.touch(fact for fact in facts if fact.personal == store.personal)

    def prune(self, facts: Sequence[Fact]) -> None:
        for store in self.stores():
            store.retire(fact for fact in facts if fact.personal == store.personal)

    def restore(self, number: int) -> Change:
        return self._holder(number).restore(number)

    def forget(self, numbers: Iterable[int]) -> list[Fact]:
        held: dict[Facts, list[int]] = {}
        for number in numbers:
            held.setdefault(self._holder(number), []).append(number)
        return [fact for store, own in held.items() for fact in store.forget(own)]

    def _place_for(self, text: str, kind: str, key: str) -> Place:
        if kind in _PERSONAL_KINDS:
            return "person"
        if kind != "fact":
            return "project"
        follows = self._exists("person") and self._store("person").related(text, kind, key)
        return "person" if follows or _statements.is_personal(text) else "project"

    def _holder(self, number: int) -> Facts:
        for store in self.stores():
            if store.holds(number):
                return store
        raise no_such_fact(number)

    def _places(self) -> list[Place]:
        return ["project", "person"] if self._personal_file else ["project"]

    def _exists(self, place: Place) -> bool:
        if place in self._open:
            return True
        if place == "person" and self._personal_file:
            return self._personal_file.exists()
        return SCHEMA.exists(self.runtime)

    def _store(self, place: Place) -> Facts:
        if place not in self._open:
            if place == "person" and self._personal_file:
                database = _shared(self.runtime, self._personal_file)
                self._open[place] = Facts(self.runtime, database, personal=True)
            else:
                self._open[place] = Facts(self.runtime)
        return self._open[place]


def _shared(runtime: Runtime, path: Path) -> Sqlite:
    async def close(database: Sqlite) -> None:
        database.close()

    return runtime.shared(str(path), lambda: Sqlite(SCHEMA, path), close)
