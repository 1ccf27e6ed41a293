"""The facts of one scope, in one `memory.db`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal

from chimera import search
from chimera.database import Row, Sqlite
from chimera.errors import UsageError
from chimera_memory import _index, _safety, _statements, _vectors
from chimera_memory._database import FACTS_FILE, now, schema, scope_of
from chimera_memory._statements import Triple

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Settings

MAX_CHARACTERS = 4000
PROFILE_KINDS = ("name", "preference", "project", "context")
KINDS = ("fact", "note", "solution", *PROFILE_KINDS)

SCHEMA = schema(
    FACTS_FILE,
    f"""
        CREATE TABLE facts (
            id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, text TEXT NOT NULL,
            kind TEXT NOT NULL, origin TEXT NOT NULL, trusted INTEGER NOT NULL,
            state TEXT NOT NULL DEFAULT 'current', replaced_by INTEGER,
            created TEXT NOT NULL, touched TEXT NOT NULL, confirmations INTEGER NOT NULL DEFAULT 0,
            fingerprint TEXT NOT NULL, shape TEXT NOT NULL, slot TEXT NOT NULL);
        CREATE INDEX facts_by_kind ON facts (scope, kind, state);
        CREATE INDEX facts_by_fingerprint ON facts (scope, fingerprint);
        CREATE INDEX facts_by_shape ON facts (scope, shape);
        CREATE INDEX facts_by_slot ON facts (scope, slot);
        CREATE INDEX facts_by_successor ON facts (replaced_by) WHERE replaced_by IS NOT NULL;
        CREATE TABLE triples (
            fact INTEGER NOT NULL REFERENCES facts ON DELETE CASCADE, scope TEXT NOT NULL,
            source TEXT NOT NULL, relation TEXT NOT NULL, target TEXT NOT NULL,
            source_key TEXT NOT NULL, target_key TEXT NOT NULL);
        CREATE INDEX triples_by_fact ON triples (fact);
        CREATE INDEX triples_by_source ON triples (scope, source_key);
        {_index.schema("facts")}""",
    _vectors.SCHEMA,
)


def clean(settings: Settings, text: str) -> str:
    """Return `text` as it would be stored, or raise `UsageError`."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"A fact holds at most {MAX_CHARACTERS:,} characters. Split it up.")
    text = _safety.redact(settings, text).strip()
    if not text:
        raise UsageError("The fact is empty. Say what to remember.")
    return text


def no_such_fact(number: int) -> UsageError:
    return UsageError(f"There is no fact #{number}. `chimera memory list --all` shows them.")


@dataclass(frozen=True)
class Fact:
    id: int
    text: str
    kind: str
    origin: str
    """Who stated it: "user", "agent", "solve" or "import"."""
    trusted: bool
    state: str
    """"current", "replaced" or "pruned"."""
    replaced_by: int | None
    created: str
    touched: str
    """When it was last stated or recalled."""
    confirmations: int
    personal: bool
    """It is in the person's data folder, and follows them to every project."""


@dataclass(frozen=True)
class Change:
    action: Literal["ADD", "UPDATE", "NOOP"]
    fact: Fact
    replaced: Sequence[Fact] = ()

    def __str__(self) -> str:
        lines = [f"{self.action} #{self.fact.id} {self.fact.text}"]
        return "\n".join([*lines, *(f"  replaces #{old.id} {old.text}" for old in self.replaced)])


class Facts:
    def __init__(
        self, runtime: Runtime, database: Sqlite | None = None, *, personal: bool = False
    ) -> None:
        self.personal = personal
        self.database = database or SCHEMA.open(runtime)
        self._settings = runtime.settings
        self._scope = scope_of(runtime)
        self._index = _index.Index(self.database, "facts", self._scope)
        self.vectors = _vectors.Vectors(self.database, self._scope)

    def add(
        self,
        text: str,
        *,
        kind: str = "fact",
        origin: str = "user",
        trusted: bool = True,
        key: str = "",
    ) -> Change:
        """Store a fact. An untrusted one never replaces a trusted one."""
        text = clean(self._settings, text)
        slot = self._slot(text, kind, key)
        with self.database.writing():
            same = self._current("fingerprint = ?", _statements.fingerprint(text))
            if same:
                return self._confirm(same[0], kind, origin, trusted, slot)
            rivals = [old for old in self.rivals(text, kind, key) if trusted or not old.trusted]
            if kind == "fact" and trusted:  # A correction stays in the profile.
                kind = next((old.kind for old in rivals if old.kind in PROFILE_KINDS), kind)
            number = self.database.add(
                "facts",
                scope=self._scope,
                text=text,
                kind=kind,
                origin=origin,
                trusted=trusted,
                created=now(),
                touched=now(),
                fingerprint=_statements.fingerprint(text),
                shape=_statements.shape(text),
                slot=slot,
            )
            self._publish(number, text, kind)
            self.retire(rivals, by=number)
            return Change("UPDATE" if rivals else "ADD", self.get(number), rivals)

    def rivals(self, text: str, kind: str = "fact", key: str = "") -> list[Fact]:
        """Return the current facts that are about the same thing as `text`."""
        return self._rivals(text, self._slot(text, kind, key))

    def related(self, text: str, kind: str, key: str) -> list[Fact]:
        """Return the current facts that `text` would repeat or replace."""
        same = self._current("fingerprint = ?", _statements.fingerprint(text))
        return [*same, *self.rivals(text, kind, key)]

    def known(self, text: str) -> bool:
        """Say whether this very fact is stored, in any state."""
        return bool(self._select("fingerprint = ?", _statements.fingerprint(text)))

    def get(self, number: int) -> Fact:
        if not self.holds(number):
            raise no_such_fact(number)
        return self._select("id = ?", number)[0]

    def holds(self, number: int) -> bool:
        return 0 < number < 2**63 and bool(self._select("id = ?", number))

    def numbered(self, numbers: Sequence[int]) -> list[Fact]:
        return [self._fact(row) for row in self._index.rows(numbers)]

    def all(self, *, past: bool = False) -> list[Fact]:
        return self._select("1") if past else self._current("1")

    def newest(self, limit: int) -> list[Fact]:
        sql = "SELECT * FROM facts WHERE +scope = ? AND state = 'current' ORDER BY id DESC LIMIT ?"
        return [self._fact(row) for row in self.database.query(sql, self._scope, limit)]

    def profile(self) -> list[Fact]:
        return [fact for kind in PROFILE_KINDS for fact in self._current("kind = ?", kind)]

    def search(self, query: str, limit: int) -> list[Fact]:
        """Return the facts with the query's words, best first."""
        return self.numbered(list(self.scored(query, limit)))

    def scored(self, query: str, limit: int) -> dict[int, float]:
        if search.terms(query):
            return self._index.scored(query, limit, scope=self._scope)
        literal = query.strip().encode(errors="replace").decode()  # Punctuation is not indexed.
        found = self._current("instr(text, ?)", literal) if literal else []
        return {fact.id: 1.0 for fact in found[::-1][:limit]}

    def graph(self, entity: str = "") -> list[Triple]:
        """Return the triples, or those whose source or target has the words of `entity`."""
        key = _statements.entity(entity)
        if entity and not key:
            return []
        # Unspaced scripts have no word boundary to look for.
        part = f" {key} " if key.isascii() else key
        rows = self.database.rows(
            "SELECT DISTINCT source, relation, target FROM triples WHERE scope = ? AND"
            " (? OR instr(' ' || source_key || ' | ' || target_key || ' ', ?)) ORDER BY fact",
            *(self._scope, not entity, part),
        )
        return [Triple(*row) for row in rows]

    def targets(self, fact: Fact) -> list[str]:
        """Return the entities that `fact` points to, the user aside."""
        sql = "SELECT target_key FROM triples WHERE fact = ? AND target_key NOT IN ('', ?)"
        return [key for (key,) in self.database.rows(sql, fact.id, _statements.USER)]

    def about(self, entities: Iterable[str], limit: int) -> list[Fact]:
        """Return the newest facts about each of these entities."""
        sql = (
            "SELECT fact FROM triples WHERE scope = ? AND source_key = ?"
            " ORDER BY rowid DESC LIMIT ?"
        )
        rows = [row for key in entities for row in self.database.rows(sql, self._scope, key, limit)]
        return self.numbered([number for (number,) in rows])

    def touch(self, facts: Iterable[Fact]) -> None:
        """Note that facts were of use, at most once a day, so that most recalls write nothing."""
        for fact in facts:
            if fact.touched[:10] != now()[:10]:
                self.database.query("UPDATE facts SET touched = ? WHERE id = ?", now(), fact.id)

    def retire(self, facts: Iterable[Fact], *, by: int | None = None) -> None:
        """Take facts out of use, recoverably: replaced `by` another, or else pruned."""
        with self.database.writing():
            for fact in facts:
                sql = "UPDATE facts SET state = ?, replaced_by = ? WHERE id = ?"
                self.database.query(sql, "replaced" if by else "pruned", by, fact.id)
                self._withdraw(fact.id)

    def restore(self, number: int) -> Change:
        """Make a replaced or pruned fact current again, in place of any that contradicts it."""
        with self.database.writing():
            fact = self.get(number)
            if fact.state == "current":
                return Change("NOOP", fact)
            slot = self.database.rows("SELECT slot FROM facts WHERE id = ?", number)[0][0]
            rivals = self._rivals(fact.text, slot)
            self.retire(rivals, by=number)
            sql = "UPDATE facts SET state = 'current', replaced_by = NULL, touched = ? WHERE id = ?"
            self.database.query(sql, now(), number)
            self._publish(number, fact.text, fact.kind)
            return Change("UPDATE" if rivals else "ADD", self.get(number), rivals)

    def forget(self, numbers: Iterable[int]) -> list[Fact]:
        """Erase facts for good, with the older ones that they replaced."""
        with self.database.writing():
            gone = self.with_past([self.get(number) for number in numbers])
            for fact in gone:
                self.erase(fact.id)
        self.scrub()
        return gone

    def with_past(self, facts: Iterable[Fact]) -> list[Fact]:
        """Return the facts, then the older ones that they replaced."""
        waiting, found = list(facts), {}
        for fact in waiting:
            if fact.id not in found:
                found[fact.id] = fact
                waiting += self._select("replaced_by = ?", fact.id)
        return list(found.values())

    def row(self, number: int) -> Row:
        """Return a fact as it is stored, for `put`."""
        return self._index.rows([number])[0]

    def put(self, row: Row) -> None:
        number = self.database.add("facts", **row)
        if row["state"] == "current":
            self._publish(number, row["text"], row["kind"])

    def erase(self, number: int) -> None:
        self._withdraw(number)
        self.database.query("DELETE FROM facts WHERE id = ?", number)

    def scrub(self) -> None:
        """Leave no trace of erased facts on disk."""
        self._index.scrub()

    def shapes(self) -> list[tuple[str, Fact]]:
        """Return the current facts in the order of their shapes, so that like ones are adjacent."""
        sql = "SELECT * FROM facts WHERE scope = ? AND state = 'current' ORDER BY shape"
        return [(row["shape"], self._fact(row)) for row in self.database.query(sql, self._scope)]

    def _confirm(self, fact: Fact, kind: str, origin: str, trusted: bool, slot: str) -> Change:
        """Repeating a fact strengthens it. The user's word also vouches for it, or refiles it."""
        if trusted:
            sql = "UPDATE facts SET confirmations = confirmations + 1, touched = ? WHERE id = ?"
            self.database.query(sql, now(), fact.id)
        if origin != "user" or not trusted:
            return Change("NOOP", fact)
        kind = fact.kind if kind == "fact" else kind
        self.database.query(
            "UPDATE facts SET origin = 'user', trusted = 1, kind = ?,"
            " slot = coalesce(nullif(?, ''), slot) WHERE id = ?",
            *(kind, slot if slot.startswith("key:") else "", fact.id),
        )
        rivals = [old for old in self._rivals(fact.text, slot) if old.id != fact.id]
        self.retire(rivals, by=fact.id)
        changed = rivals or kind != fact.kind or not fact.trusted
        return Change("UPDATE" if changed else "NOOP", self.get(fact.id), rivals)

    def _rivals(self, text: str, slot: str) -> list[Fact]:
        found = self._current("slot = ?", slot) if slot else []
        for shape in filter(None, (_statements.shape(text), _statements.displaced(text))):
            found += self._current("shape = ?", shape)
        return list(dict.fromkeys(found))

    def _slot(self, text: str, kind: str, key: str) -> str:
        if key or kind == "name":
            return f"key:{_statements.fingerprint(clean(self._settings, key or kind))}"
        return "" if kind == "note" else _statements.slot(text)

    def _publish(self, number: int, text: str, kind: str) -> None:
        self._index.put(number, text)
        self.vectors.expect(number)
        for triple in _statements.triples(text) if kind != "solution" else ():
            self.database.insert(
                "triples",
                fact=number,
                scope=self._scope,
                **triple._asdict(),
                source_key=_statements.entity(triple.source),
                target_key=_statements.entity(triple.target),
            )

    def _withdraw(self, number: int) -> None:
        self.database.query("DELETE FROM triples WHERE fact = ?", number)
        self._index.remove(number)
        self.vectors.remove(number)

    def _fact(self, row: Row) -> Fact:
        values = {**row, "trusted": bool(row["trusted"]), "personal": self.personal}
        return Fact(**{field.name: values[field.name] for field in fields(Fact)})

    def _current(self, condition: str, *values: object) -> list[Fact]:
        return self._select(f"state = 'current' AND {condition}", *values)

    def _select(self, condition: str, *values: object) -> list[Fact]:
        sql = f"SELECT * FROM facts WHERE scope = ? AND {condition} ORDER BY id"
        return [self._fact(row) for row in self.database.query(sql, self._scope, *values)]
