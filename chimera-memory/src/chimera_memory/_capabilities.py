"""What other plugins can ask of memory, by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

from chimera import blocking, capabilities
from chimera.contracts import Capability, Outcome
from chimera_memory import _history, _matching, _upkeep
from chimera_memory._facts import KINDS, Fact
from chimera_memory._learning import cards
from chimera_memory._memory import Memory

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_TEXT = {"type": "string"}
_COUNT = {"type": "integer", "minimum": 1, "maximum": 1_000_000}


class Job(Capability):
    """A function, run on a worker thread. Its docstring is the description."""

    def __init__(self, work: Callable[..., Outcome], *required: str, **properties: Any) -> None:
        self._work = work
        self.name = work.__name__
        self.description = work.__doc__ or ""
        self.parameters = {
            "type": "object",
            "properties": properties,
            "required": list(required),
            "additionalProperties": False,
        }

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        return await blocking.in_thread(lambda: self._work(runtime, **arguments))


def memory_add(runtime: Runtime, text: str, kind: str = "fact") -> Outcome:
    """Remember a fact."""
    if not runtime.memory:
        return Outcome(False, reason="Memory is off, so nothing was remembered.")
    trusted = not runtime.ledger.tainted
    origin = "user" if trusted else "agent"
    change = Memory(runtime).add(text, kind=kind, origin=origin, trusted=trusted)
    output = f"{change.action} #{change.fact.id}"
    return Outcome(True, output, data={"action": change.action, "id": change.fact.id})


def memory_search(runtime: Runtime, query: str = "", limit: int = 50) -> Outcome:
    """Find facts, or without a query list the newest."""
    facts = Memory(runtime)
    found = _matching.search(facts, query, limit) if query.strip() else facts.newest(limit)
    if not all(map(facts.trusts, found)):
        runtime.ledger.taint("memory")
    output = "\n".join(fact.text for fact in found)
    described = [_described(fact) for fact in found]
    return Outcome(True, output, data=capabilities.MemorySearchData(facts=described))


def _described(fact: Fact) -> capabilities.Fact:
    data = capabilities.Fact(id=fact.id, text=fact.text, kind=fact.kind, trusted=fact.trusted)
    return cast(capabilities.Fact, {**asdict(fact), **data})


def memory_forget(runtime: Runtime, id: int) -> Outcome:
    """Erase a fact, and the older ones that it replaced."""
    gone = Memory(runtime).forget([id])
    return Outcome(True, f"Forgot #{id}.", data={"forgotten": [fact.id for fact in gone]})


def memory_suggest(runtime: Runtime, text: str) -> Outcome:
    """Pick out of a person's message the facts worth remembering. Nothing is stored."""
    found = _upkeep.suggestions(Memory(runtime), text) if runtime.memory else []
    return Outcome(True, "\n".join(found), data=capabilities.MemorySuggestData(facts=found))


def memory_consolidate(runtime: Runtime) -> Outcome:
    """Fold each fact into one that says the same and more."""
    stores = Memory(runtime).stores() if runtime.memory else []
    merged = [pair for store in stores for pair in _upkeep.consolidate(store)]
    lines = (f"Merged #{old.id} {old.text}\n  into #{new.id} {new.text}" for old, new in merged)
    return Outcome(True, "\n".join(lines), data={"merged": len(merged)})


def memory_forget_thread(runtime: Runtime, thread: str) -> Outcome:
    """Erase a thread's rows from the history."""
    stored = _history.SCHEMA.exists(runtime)
    count = _history.History(runtime).forget_thread(thread) if stored else 0
    return Outcome(True, f"Removed {count} from the history.", data={"removed": count})


def recurring_tasks(runtime: Runtime, min: int = 3) -> Outcome:
    """List the requests that recur in the history of turns and solves."""
    usable = _history.SCHEMA.exists(runtime) and runtime.settings.home_trusted
    tasks = _history.History(runtime).recurring(min) if usable else []
    output = "\n".join(f"{task['count']}× {task['task']}" for task in tasks)
    return Outcome(True, output, data=capabilities.RecurringTasksData(tasks=tasks))


ALL = (
    Job(memory_add, "text", text=_TEXT, kind={"enum": list(KINDS)}),
    Job(memory_search, query=_TEXT, limit=_COUNT),
    Job(memory_forget, "id", id={"type": "integer"}),
    Job(memory_suggest, "text", text=_TEXT),
    Job(memory_consolidate),
    Job(memory_forget_thread, "thread", thread=_TEXT),
    Job(recurring_tasks, min=_COUNT),
    Job(
        cards.skill_cards,
        "task",
        task=_TEXT,
        cards={"type": "array", "items": cards.CARD_SCHEMA, "maxItems": 10_000},
        k=_COUNT,
    ),
)
