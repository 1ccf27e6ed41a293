"""The person's time zone, as their profile or a remembered fact names it."""

from __future__ import annotations

import re

from chimera_memory._facts import Fact
from chimera_memory._memory import Memory

_WORDS = "zone timezone UTC Africa America Asia Atlantic Australia Europe Pacific"
_MOST_FACTS = 50
_OWN_ZONE = (
    r"(?i)(?:^|\b(?:my|user'?s?|owner's) )time ?zone\b(?! (?:of|for)\b)|^I(?:'m| am| live) in\b"
)
_ZONE = r"\b(?:[A-Z][A-Za-z]+(?:/[A-Z][\w+-]+){1,2}|UTC(?![\w+-]))"


def zone_of(memory: Memory) -> str:
    """Return the newest name, such as Europe/Berlin, or "". It searches by words alone."""
    # What is said in a chat is kept as a plain fact, as is the zone of some server.
    said = [fact for fact in memory.with_words(_WORDS, _MOST_FACTS) if _is_about_them(fact)]
    for fact in sorted([*memory.profile(), *said], key=_order_of_adding, reverse=True):
        if memory.trusts(fact):
            for name in re.findall(_ZONE, fact.text):
                if _exists(name):
                    return str(name)
    return ""


def _is_about_them(fact: Fact) -> bool:
    return bool(re.search(_OWN_ZONE, fact.text))


def _exists(name: str) -> bool:
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return False
    return True


def _order_of_adding(fact: Fact) -> tuple[str, int]:
    return fact.created, fact.id
