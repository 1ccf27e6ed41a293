"""Checking an answer that is computed from its documents, by computing it.

The writer gives its working as a query. That runs over the whole of the documents' tables, of which
the writer may have seen only a part.
"""

from __future__ import annotations

import itertools
import re
import sqlite3
from collections.abc import Sequence
from decimal import Decimal

from chimera_fusion._language import words
from chimera_fusion._language.intent import asks_to_compute, asks_to_count
from chimera_fusion._language.numbers import numbers
from chimera_fusion._verified import tables
from chimera_fusion._verified.cells import Value
from chimera_fusion._verified.documents import Passage
from chimera_fusion._verified.tables import Table
from chimera_fusion._verified.verifier import Judgement

RULE = (
    "You may compute an answer (a sum, a count, a comparison). Then end your reply with one line: "
    "WORKING: and one SQLite SELECT that gives the answer's figures or names, from the listed "
    "tables (they hold every row, shown or not; leave out rows of totals), or from numbers in the "
    "documents, as in: WORKING: SELECT 120 + 80.5"
)
VERIFIER = "computing"

_WORKING = re.compile(r"(?is)[*`]*\bWORKING[*`]*:[*`\s]*(?:sql\s)?\s*((?:SELECT|WITH)\b.*)")
_CONSTANTS = {Decimal(number) for number in (0, 1, 2, 7, 12, 24, 52, 60, 100, 365, 1000)}
_FEW_NUMBERS = 12


def split(reply: str) -> tuple[str, str]:
    """Return the answer, and its working or ""."""
    found = _WORKING.search(reply)
    if not found:
        return reply, ""
    return reply[: found.start()].rstrip(), found[1].partition("```")[0].strip("`*; \n")


def check(
    question: str, answer: str, working: str, passages: Sequence[Passage], found: Sequence[Table]
) -> Judgement | None:
    """Judge an answer by its working. None if that computes nothing, and only restates a value."""
    try:
        result = tables.query(found, working)
    except sqlite3.Error as error:
        return not_checked(f"its working does not run ({error})")
    if result.misread:
        return not_checked(f"the cell {result.misread[:60]!r} cannot be read as a number")
    literals = set(map(abs, numbers(re.sub(r"'[^']*'|\"[^\"]*\"|\bt\d+|,", " ; ", working))))
    if not result.read_a_table and len(re.findall(r"[\d.]+", working)) < 2:
        return None
    language = words.language_of(f"{question} {answer}")
    source = "\n".join(passage.text for passage in passages)
    given = {*numbers(source, words.language_of(source)), *numbers(question, language)}
    given = set(map(abs, given))
    gives = ", ".join(map(_shown, result.values)) or "nothing"
    stated = numbers(answer, language)
    if not result.values or not all(_says(answer, stated, value) for value in result.values):
        return not_checked(f"its working gives {gives[:300]}")
    figures = [value for value in result.values if isinstance(value, int | float)]
    for number in literals - given - _CONSTANTS:
        if not result.read_a_table or any(_rounds_to(value, number) for value in figures):
            return not_checked(f"its working uses {number:f}, which is not in the sources")
    for number in stated:
        if abs(number) not in given and not any(_rounds_to(value, number) for value in figures):
            return not_checked(f"its working does not give {number:f}")
    return Judgement("supported", VERIFIER, working=f"{' '.join(working.split())} → {gives}")


def not_checked(why: str) -> Judgement:
    return Judgement("unverified", VERIFIER, reason=f"The answer is not checked: {why}.")


def new_numbers(question: str, answer: str, sources: Sequence[Passage]) -> set[Decimal]:
    """Return the numbers of an answer that neither the question nor the sources have."""
    source, language = "\n".join(p.text for p in sources), words.language_of(f"{question} {answer}")
    given = {*numbers(source, words.language_of(source)), *numbers(question, language)}
    return set(numbers(answer, language)) - given


def seems_computed(question: str, answer: str, sources: Sequence[Passage], tabular: bool) -> bool:
    """Guess, of an answer that came with no working, whether it was computed."""
    if asks_to_compute(question):
        return True
    source = "\n".join(passage.text for passage in sources)
    given = numbers(source, words.language_of(source))
    new = new_numbers(question, answer, sources)
    if tabular:
        return bool(new) or asks_to_count(question)
    # "How many years?" is no count where the text says "17 years".
    stated_counts = words.terms(" ".join(re.findall(r"\d (\w+)", source)))
    if asks_to_count(question) and not set(stated_counts) & set(words.terms(question)):
        return True
    derived = {sum(given)}
    if len(given) <= _FEW_NUMBERS:  # Among more, some few would give almost any number.
        for first, second in itertools.combinations(given, 2):
            derived |= {first + second, abs(first - second), first * second}
        derived |= {sum(three) for three in itertools.combinations(given, 3)}
    return bool(new & derived)


def _says(answer: str, stated: Sequence[Decimal], value: Value) -> bool:
    if isinstance(value, str):
        return words.fold(value) in words.fold(answer)
    if not isinstance(value, int | float):
        return False
    if value in (0, 1) and (verdict := words.yes_or_no(answer)) is not None:
        return verdict == bool(value)
    return any(_rounds_to(value, number) for number in stated)


def _rounds_to(value: float, number: Decimal) -> bool:
    """Say whether `number` is `value`, to as many decimals as it has. A sign may be in words."""
    decimals = max(0, -int(number.as_tuple().exponent))
    return abs(abs(value) - abs(float(number))) <= 0.5 * 10.0**-decimals * (1 + 1e-9)


def _shown(value: Value) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
