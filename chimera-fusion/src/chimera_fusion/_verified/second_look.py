"""Settling a doubtful verdict: the verifier answers the question itself, and the two are compared.

A small model finds an answer in a text more surely than it judges one that is put before it.
"""

from __future__ import annotations

from chimera.errors import ChimeraError
from chimera.runtime import Runtime
from chimera_fusion._decisions.backends import LocalLogprob
from chimera_fusion._language import words

INSTRUCTION = "Copy the short answer from the source, in its language. Do not write a sentence."

_WEIGHT = 10.0
"""Agreement multiplies the odds of support by this, and disagreement divides them."""


def is_doubtful(support: float, threshold: float) -> bool:
    """Say whether a second look could change the verdict."""
    return _weighed(support, 1 / _WEIGHT) < threshold <= _weighed(support, _WEIGHT)


async def weigh(
    runtime: Runtime, model: str, asked: str, question: str, answer: str, support: float
) -> float:
    """Return `support`, revised. `asked` is the sources and the question, without the answer."""
    try:
        own = await LocalLogprob().answer(runtime, f"{asked}\n{INSTRUCTION}", model)
    except ChimeraError:
        return support
    return _weighed(support, _likelihood(asked, question, answer, own))


def _likelihood(asked: str, question: str, answer: str, own: str) -> float:
    language = words.language_of(f"{question} {answer}")
    known = set(words.terms(question))
    claimed, found = (set(words.terms(text)) - known for text in (answer, own))
    source = set(words.terms(asked))
    # Words can compare two answers only where both are in the source's wording.
    if not found or any(2 * len(terms & source) < len(terms) for terms in (claimed, found)):
        return 1.0
    if words.yes_or_no(answer) is not None or words.yes_or_no(own) is not None:
        return 1.0
    if not claimed & found:
        return 1 / _WEIGHT
    # Only an answer that adds nothing gains, since the doubt may be about what it adds.
    same_sign = words.is_negated(answer, language) == words.is_negated(own, language)
    # A whole sentence of the source may hold the answers to other questions too.
    about_it = 3 * len(claimed) >= len(found)
    return _WEIGHT if claimed <= found and same_sign and about_it else 1.0


def _weighed(probability: float, factor: float) -> float:
    return probability * factor / (probability * factor + 1 - probability)
