"""Reasoning cards: choosing those that fit a task, and distilling new ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from chimera import blocking, cli, search
from chimera.capabilities import SkillCardsData
from chimera.contracts import Outcome
from chimera.database import Sqlite
from chimera.errors import ChimeraError
from chimera.events import Notice
from chimera.models import Request
from chimera_memory import _options, _safety, _topics
from chimera_memory._learning.experience import Experience
from chimera_memory._learning.store import SAME_PATTERN, SCHEMA, Item, Learned, pattern

if TYPE_CHECKING:
    from chimera.runtime import Runtime

FIELDS = ("trigger", "do", "avoid", "check", "risk", "keywords")
CARD_SCHEMA = {
    "type": "object",
    "properties": {
        **{name: {"type": "string"} for name in FIELDS},
        "keywords": {"type": ["string", "array"], "items": {"type": "string"}},
    },
    "required": ["trigger"],
}

_MAX_FIELD = 300
_KEYWORDS = 10
_DISTIL = """\
Distil this run into a reasoning card for tasks like it. Be specific: generic advice is useless.
Reply with one JSON object. "trigger" (when it applies), "do", "avoid", "check" and "risk" are a
short sentence each, and "keywords" is a list of up to ten words."""


def best(learned: Learned, task: str, limit: int) -> list[Item]:
    """Return the best cards by BM25, of those that are about the task."""
    wanted = pattern(task)

    def fits(card: Item) -> bool:
        about = pattern(card.about)
        smaller = min(len(wanted), len(about))
        relevant = len(wanted & about) >= max(min(2, smaller), smaller / 4, 1)
        usable = card.usable and learned.applies(card, wanted)
        return usable and relevant and not _safety.is_injection(render([card]))

    return list(filter(fits, learned.search("card", task)))[:limit]


def render(cards: Sequence[Item]) -> str:
    blocks = (
        "\n".join(
            f"{name.capitalize()}: {c.content[name]}" for name in FIELDS[:-1] if c.content[name]
        )
        for c in cards
    )
    return "\n\n".join(["Reasoning cards from earlier tasks:", *blocks]) if cards else ""


def skill_cards(
    runtime: Runtime,
    task: str,
    cards: Sequence[Mapping[str, Any]] | None = None,
    k: int | None = None,
) -> Outcome:
    """Choose the reasoning cards for a task, from the store or from a given list."""
    stored = cards is None and SCHEMA.exists(runtime) and runtime.settings.home_trusted
    limit = runtime.settings[_options.CARDS_K] if k is None else k
    with closing(Sqlite(SCHEMA)) as scratch:
        learned = Learned(runtime, None if stored else scratch)
        for card in cards or ():
            learned.add("card", "pattern", "", _content(runtime, card))
        found = best(learned, task, limit)
        available = sum(card.usable for card in learned.all("card"))
    data = SkillCardsData(cards=[dict(card.content) for card in found], available=available)
    return Outcome(True, render(found), data=data)


async def distil(runtime: Runtime, run: Experience, model: str) -> None:
    """Keep a card for a kind of task first solved, and one for a failure that has recurred."""
    learned = Learned(runtime)
    for label in await blocking.in_thread(lambda: _due(learned, run)):
        content = _content(runtime, _from_evidence(run, label))
        if runtime.settings[_options.CARDS]:
            content = await _reworded(runtime, run, label, model) or content
        if not _safety.is_injection("\n".join(content.values())):
            card = learned.add("card", label, run.task, content, signature=run.signature)
            if runtime.settings[_options.CARDS]:
                runtime.emit(Notice(f"Learned {label} card #{card.id}."))


def _due(learned: Learned, run: Experience) -> list[str]:
    wanted = pattern(run.task)
    # Retired cards count too, or they would come straight back.
    known = [
        card
        for card in learned.all("card")
        if _topics.likeness(wanted, pattern(card.task)) >= SAME_PATTERN
        and learned.applies(card, wanted)
    ]
    due = []
    if run.result == "verified" and not any(card.label == "pattern" for card in known):
        due.append("pattern")
    runs = [lesson for lesson in learned.alike("lesson", run.task) if lesson.usable]
    recurs = run.signature and sum(lesson.signature == run.signature for lesson in runs) >= 2
    if recurs and not any(c.label != "pattern" and c.signature == run.signature for c in known):
        due.append("anti-pattern")
    return due


def _from_evidence(run: Experience, label: str) -> dict[str, Any]:
    topics = pattern(run.task)
    keywords = [word for word in search.words(run.task) if topics & set(search.terms(word))]
    tried, _, said = (run.failures[-1] if run.failures else "").partition(" The verifier said: ")
    passed = run.result == "verified"
    return {
        "trigger": f"A task like: {run.task}",
        "do": f"What passed was {run.fix}" if passed else "Find the cause of the failure below.",
        "avoid": tried or "Changing the tests.",
        "check": f"`{run.verify}` passes." if run.verify else "",
        "risk": (f"This failure recurs: {said}" if label != "pattern" else said)
        or "It was verified once, on code that may have changed since.",
        "keywords": list(dict.fromkeys(keywords))[:_KEYWORDS],
    }


async def _reworded(runtime: Runtime, run: Experience, label: str, model: str) -> dict[str, str]:
    """Return the model's version of the card, or {} if it gives none."""
    from chimera_memory._learning import replies

    aim = "what worked" if label == "pattern" else "the failure, which keeps recurring"
    evidence = [f"Task: {run.task}", run.lesson, run.diff, f"The card is about {aim}."]
    prompt = "\n\n".join(filter(None, evidence))
    request = Request.of(prompt, system=_DISTIL, model=model, max_tokens=600, stage="card")
    try:
        if (await runtime.model_info(model)).small:
            return {}
        return _content(runtime, (await replies.ask(runtime, replies.Card, request)).model_dump())
    except ChimeraError as error:
        runtime.emit(Notice(f"The card is written from the evidence alone: {error}"))
        return {}


def _content(runtime: Runtime, card: Mapping[str, Any]) -> dict[str, str]:
    values = {name: card.get(name, "") for name in FIELDS}
    texts = {name: v if isinstance(v, str) else ", ".join(v) for name, v in values.items()}
    return {
        name: cli.one_line(_safety.redact(runtime.settings, text), _MAX_FIELD)
        for name, text in texts.items()
    }
