"""The admission gate: which memories enter a prompt, and how."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from chimera import blocking, search
from chimera.contracts import Context
from chimera.events import Report
from chimera.models import estimate_tokens
from chimera_memory import _safety, _topics, _zone
from chimera_memory._facts import Fact
from chimera_memory._memory import Memory

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_T = TypeVar("_T")

_PROFILE_TOKENS = 1500
_RECALL_CHARACTERS = 3850  # With headings and a fence, 4,000.
_BULLET = 3
_CANDIDATES = 60
_LEADS = 5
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

    if all(fact in shown for fact in facts.newest(len(shown) + 1)):
        return []  # There is only the profile, so no model need be loaded.
    from chimera_memory import _matching

    matches = _matching.find(facts, request, max(_CANDIDATES, limit))
    relevant = (m.fact for m in matches if m.close or is_relevant(topics, m.fact.text))
    direct = admitted(relevant)[:limit]
    # An outsider's text must not choose what else is recalled.
    leads = [fact for fact in direct[:_LEADS] if facts.trusts(fact)]
    linked = admitted(far for near in leads for far in facts.linked(near, _LINKS))
    ranked = dict.fromkeys([*direct[:_LEADS], *linked[:_LINKS], *direct])
    found = _fitting(fact for fact in ranked if fact not in shown)
    facts.touch(found)
    return found


def _fitting(facts: Iterable[Fact]) -> list[Fact]:
    """Take each fact, in order, that still fits. One that could never fit is cut."""
    taken, room = [], _RECALL_CHARACTERS
    for fact in facts:
        text = fact.text[: _RECALL_CHARACTERS - _BULLET]
        if len(text) + _BULLET <= room:
            room -= len(text) + _BULLET
            taken.append(fact if text == fact.text else replace(fact, text=f"{text[:-1]}…"))
    return taken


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


async def about_the_user(runtime: Runtime) -> list[Context]:
    memory = Memory(runtime)
    found, zone = await blocking.in_thread(lambda: (preamble(memory), _zone.zone_of(memory)))
    runtime.time_zone = zone
    lines = {fact: f"{fact.kind}: {fact.text}" for fact in found}
    return _contexts(memory, "About the user:", lines, stable=True)


async def remembered(runtime: Runtime, request: str, limit: int, solutions: bool) -> list[Context]:
    memory = Memory(runtime)
    found = await blocking.in_thread(
        lambda: recall(memory, request[:_MAX_REQUEST], limit, solutions=solutions)
    )
    if not found:
        return []
    note = f"Recalled {len(found)} fact{'s' * (len(found) != 1)}."
    runtime.emit(Report("memory", note, {"facts": [fact.text for fact in found]}))
    return _contexts(memory, "Remembered from earlier:", {fact: fact.text for fact in found})
