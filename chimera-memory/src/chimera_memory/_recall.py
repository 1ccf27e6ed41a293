"""The admission gate: which memories enter a prompt, and how."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar

from chimera import blocking, search
from chimera.contracts import Context, ContextSource
from chimera.events import Report
from chimera.models import estimate_tokens
from chimera_memory import _options, _safety, _topics
from chimera_memory._facts import Fact
from chimera_memory._memory import Memory

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_T = TypeVar("_T")

_PROFILE_TOKENS = 1500
_RECALL_TOKENS = 1500
_CANDIDATES = 40
_LINKS = 3
_MAX_REQUEST = 8000


def within(budget: int, items: Iterable[_T], text: Callable[[_T], str]) -> list[_T]:
    """Take each item, in order, that still fits in `budget` tokens."""
    taken = []
    for item in items:
        cost = estimate_tokens(text(item)) + 2
        if cost <= budget:
            budget -= cost
            taken.append(item)
    return taken


def preamble(facts: Memory) -> list[Fact]:
    """Return the part of the profile that opens every conversation."""
    safe = (fact for fact in facts.profile() if not _safety.is_injection(fact.text))
    return within(_PROFILE_TOKENS, safe, lambda fact: fact.text)


def is_relevant(request: set[str], text: str) -> bool:
    """Require two shared topics, or one that is a good part of either side."""
    about = _topics.topics(text)
    terms = about | {term for term in search.terms(text) if not term.isascii()}
    shared = sum(
        topic in terms or (len(topic) >= 5 and any(term.startswith(topic) for term in about))
        for topic in request
    )
    return shared >= 2 or (shared == 1 and min(len(request), len(about)) <= 3)


def recall(facts: Memory, request: str, limit: int, *, solutions: bool = True) -> list[Fact]:
    """Return the relevant facts, then those that the graph links them to."""
    topics, shown = _topics.topics(request), preamble(facts)

    def admitted(candidates: Iterable[Fact]) -> list[Fact]:
        wanted = (fact for fact in candidates if solutions or fact.kind != "solution")
        return [fact for fact in wanted if not _safety.is_injection(fact.text)]

    matches = facts.search(request, max(_CANDIDATES, limit)) if topics else []
    direct = admitted(fact for fact in matches if is_relevant(topics, fact.text))[:limit]
    # An outsider's text must not choose what else is recalled.
    linked = admitted(
        far for near in direct if facts.trusts(near) for far in facts.linked(near, _LINKS)
    )
    extra = [fact for fact in dict.fromkeys(linked) if fact not in direct][:_LINKS]
    fresh = (fact for fact in [*direct, *extra] if fact not in shown)
    found = within(_RECALL_TOKENS, fresh, lambda fact: fact.text)
    facts.touch(found)
    return found


def _contexts(
    memory: Memory, heading: str, lines: Mapping[Fact, str], *, stable: bool = False
) -> list[Context]:
    """List the trusted facts, and apart from them the others."""
    contexts = []
    for trusted in (True, False):
        own = [" ".join(lines[fact].split()) for fact in lines if memory.trusts(fact) == trusted]
        if own:
            contexts.append(Context("\n- ".join([heading, *own]), trusted=trusted, stable=stable))
    return contexts


class Profile(ContextSource):
    name = "profile"

    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        memory = Memory(runtime)
        if not (runtime.memory and memory.stores()):
            return []
        found = await blocking.in_thread(lambda: preamble(memory))
        lines = {fact: f"{fact.kind}: {fact.text}" for fact in found}
        return _contexts(memory, "About the user:", lines, stable=True)


class Recall(ContextSource):
    name = "memory"

    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        limit = runtime.settings[_options.RECALL]
        memory = Memory(runtime)
        if not (runtime.memory and limit and memory.stores()):
            return []
        # For a task, the lessons already tell of earlier solutions.
        found = await blocking.in_thread(
            lambda: recall(memory, request[:_MAX_REQUEST], limit, solutions=purpose == "turn")
        )
        if not found:
            return []
        note = f"Recalled {len(found)} fact{'s' * (len(found) != 1)}."
        runtime.emit(Report("memory", note, {"facts": [fact.text for fact in found]}))
        return _contexts(memory, "Remembered from earlier:", {fact: fact.text for fact in found})
