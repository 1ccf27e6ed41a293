"""Keeping memory small: what to suggest, what to merge and what to prune."""

from __future__ import annotations

import itertools
import math
import re
from datetime import UTC, datetime

from chimera_memory import _safety, _statements, _topics
from chimera_memory._facts import PROFILE_KINDS, Fact, Facts, clean
from chimera_memory._memory import Memory

_HALF_LIFE_DAYS = 90
_KIND_VALUES = {"fact": 1.0, "solution": 0.6, "note": 0.3}
_MAX_SUGGESTIONS = 3
_ASKED = r"(?i)^(?:please )?(?:remember|note|keep in mind)(?: that|:|,)? (?!to |when |how )"
_PERSONAL = r"(?i)(?:i|i'm|i’m|my|we|our)\b|我"
_HABIT = r"(?i)(?:i|we) (?:always|never|usually) \w+ |call me \w"
_PASSING = (
    r"(?i)\b(?:today|tonight|right now|this|that|it|you|your|errors?|questions?|problems?|bugs?)\b|"
    r"^(?:i|we) (?:need|want|have to)\b|\b(?:am|'m|is|are) (?:\w+ing|not sure|sorry|done|back)\b"
)


def value(fact: Fact) -> float:
    """Weigh recency, specificity, kind, curation and reliability into a figure from 0 to 1."""
    days = (datetime.now(UTC) - datetime.fromisoformat(fact.touched)).total_seconds() / 86400
    recency = math.pow(0.5, max(days, 0) / _HALF_LIFE_DAYS)
    particulars = len(re.findall(r"\d+|(?<=\w )[A-Z]|\w[/_.@]\w", fact.text))
    specificity = min(1.0, (len(_topics.topics(fact.text)) + 2 * particulars) / 10)
    reliability = fact.trusted * min(1.0, 0.7 + 0.1 * fact.confirmations)
    return (
        0.25 * recency
        + 0.2 * specificity
        + 0.15 * _KIND_VALUES.get(fact.kind, 1.0)
        + 0.2 * (fact.origin == "user")
        + 0.2 * reliability * (not _safety.is_injection(fact.text))
    )


def surplus(facts: Memory, keep: int) -> list[tuple[float, Fact]]:
    """Return the least valuable facts beyond `keep`, worst first. The profile is not counted."""
    valued = [(value(fact), fact) for fact in facts.all() if fact.kind not in PROFILE_KINDS]
    valued.sort(key=lambda pair: (round(pair[0], 4), pair[1].id))
    return valued[: max(0, len(valued) - keep)]


def consolidate(facts: Facts) -> list[tuple[Fact, Fact]]:
    """Fold each fact into one that says the same and more. Return (folded, kept) pairs."""
    merged = []
    with facts.database.writing():
        for (shape, fact), (longer, fuller) in itertools.pairwise(facts.shapes()):
            goes_on = longer.startswith(f"{shape} ") and longer[len(shape) :].split()[0]
            if (
                goes_on in ("and", "becaus", "sinc", "which", "so", "at", "in", "on", "with", "for")
                and fact.kind == fuller.kind
                and fact.trusted == fuller.trusted
                and _statements.denies(fact.text) == _statements.denies(fuller.text)
                and not _safety.is_injection(fuller.text)
            ):
                facts.retire([fact], by=fuller.id)
                merged.append((fact, fuller))
    return merged


def suggestions(facts: Memory, message: str) -> list[str]:
    """Return the lasting things that a person says about themselves, if they are news."""
    found = []
    for sentence in _statements.sentences(re.sub(r"(?s)```.*?```", "", message[:20_000])):
        text = re.sub(_ASKED, "", re.sub(r"(?i)^(?:by the way|btw|also|fyi|hi),? ", "", sentence))
        asked = re.match(_ASKED, sentence)
        personal = re.match(_PERSONAL, text) and _statements.triples(text)
        lasting = (personal or re.match(_HABIT, text)) and not re.search(_PASSING, text)
        if (asked or lasting) and 3 < len(text) <= 300 and not text.endswith(("?", "？")):
            safe = clean(facts.runtime.settings, text) == text and not _safety.is_injection(text)
            if safe and not facts.known(text):
                found.append(text.rstrip(".!;"))
    return list(dict.fromkeys(found))[:_MAX_SUGGESTIONS]
