"""The check of last resort: numbers, names and negations, with no model."""

from __future__ import annotations

import re
from collections.abc import Sequence

from chimera_fusion._language import words
from chimera_fusion._language.numbers import numbers, respell

_SAME_CLAUSE = 0.6
_LEAST_WORDING = 0.5
_NEARLY_AS_RELEVANT = 0.75
_CITATION = re.compile(r"\[[^\]\n]{0,200}, page \d+[^\]\n]{0,20}\]|\((?:page|p\.) ?\d+\)")


def objection(question: str, answer: str, sources: Sequence[str]) -> str:
    """Say what in an answer its sources do not bear out, or return ""."""
    answer, source = _CITATION.sub("", answer), "\n".join(sources)
    language, theirs = words.language_of(f"{question} {answer}"), words.language_of(source)
    stated = set(numbers(answer, language))
    if missing := stated - set(numbers(source, theirs)):
        return f"the number {min(missing):f} is not in the sources"
    known = set(words.terms(f"{source} {respell(source, theirs)}"))
    for name in sorted(words.names(answer) - set(words.tokens(question))):
        if not set(words.terms(name)) <= known:
            return f"the name {name.title()} is not in the sources"
    asked = set(words.terms(question))
    news = {
        term for term in words.terms(respell(answer, language)) if not term[0].isdigit()
    } - asked
    if len(news & known) < _LEAST_WORDING * len(news):
        return "most of its wording is not in the sources"
    lines = words.sentences(source)
    if _reverses(question, answer, lines, language, theirs):
        return "it reverses a negation in the sources"
    # A number or name from anywhere in a document is no answer: it must stand near the subject.
    relevance = [len(asked & set(words.terms(line))) for line in lines]
    if not max(relevance, default=0):
        return "the sources do not mention what was asked" if asked else ""
    near = " ".join(
        line
        for line, score in zip(lines, relevance, strict=True)
        if score >= _NEARLY_AS_RELEVANT * max(relevance)
    )
    fresh = stated - set(numbers(question, language))
    if (fresh and not fresh & set(numbers(near, theirs))) or (
        not fresh and news and not news & set(words.terms(near))
    ):
        return "the sources do not say it of what was asked"
    return ""


def _reverses(question: str, answer: str, lines: list[str], language: str, theirs: str) -> bool:
    """Compare the sign of each claim with that of the source's clause that is most like it."""
    parts = (part for part in words.clauses(answer) if len(words.terms(part)) > 1)
    claims = [(part, words.is_negated(part, language)) for part in parts]
    verdict = words.yes_or_no(answer)
    if verdict is not None and words.terms(question) and not words.is_negated(question, language):
        claims.append((question, not verdict))
    clauses = [
        (set(words.terms(part)), words.is_negated(part, theirs))
        for line in lines
        for part in words.clauses(line)
    ]
    for claim, negated in claims:
        terms = set(words.terms(claim))
        scores = ((len(terms & other) / len(terms), sign == negated) for other, sign in clauses)
        score, same_sign = max(scores, default=(0.0, True))
        if score >= _SAME_CLAUSE and not same_sign:
            return True
    return False
