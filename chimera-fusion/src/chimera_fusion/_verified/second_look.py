"""Settling a doubtful verdict: the verifier answers the question itself, and compares the two.

A small model finds an answer in a text, and tells two answers apart, more surely than it judges
one that is put before it.
"""

from __future__ import annotations

from chimera.errors import ChimeraError
from chimera.models import Message
from chimera.runtime import Runtime
from chimera_fusion._decisions.backends import LocalLogprob
from chimera_fusion._language import words

_ANSWER = "Copy the short answer from the source, in its language. Do not write a sentence."
_COMPARE = "Another reader answered: {}\n\nIs that the same answer? Reply yes or no."

# The odds that the answers are the same multiply the odds of support, within these bounds.
# Two readers seldom agree on a wrong answer, but the verifier's own is often the wrong one.
_MOST = 50.0
_LEAST = 1 / 5


def is_doubtful(support: float, threshold: float) -> bool:
    """Say whether a second look could change the verdict."""
    return _weighed(support, _LEAST) < threshold <= _weighed(support, _MOST)


async def weigh(
    runtime: Runtime, model: str, asked: str, question: str, answer: str, support: float
) -> float:
    """Return `support`, revised. `asked` is the sources and the question, without the answer."""
    backend, task = LocalLogprob(), f"{asked}\n{_ANSWER}"
    try:
        own = await backend.answer(runtime, task, model)
        if not own:
            return support
        earlier = [Message("user", task), Message("assistant", own)]
        comparison = _COMPARE.format(" ".join(answer.split()))
        same = await backend.follow_up(runtime, earlier, comparison, model)
    except ChimeraError:
        return support
    odds = same / max(1 - same, 1e-9)
    # The doubt may be about what an answer adds, of which agreement says nothing.
    most = _MOST if _adds_nothing(asked, question, answer, own) else 1.0
    return _weighed(support, min(max(odds, _LEAST), most))


def _adds_nothing(asked: str, question: str, answer: str, own: str) -> bool:
    """Say whether an answer keeps to the words of `own` and of one sentence that `own` is from.

    It may have one more word, as a whole sentence often needs, unless that is a name or a number.
    """
    language = words.language_of(f"{question} {answer}")
    if words.is_negated(answer, language) != words.is_negated(own, language):
        return False
    known = set(words.terms(question))
    claimed, found = (set(words.terms(text)) - known for text in (answer, own))
    names = set(words.terms(" ".join(words.names(answer))))
    for sentence in words.sentences(asked):
        stated = set(words.terms(sentence))
        added = claimed - found - stated
        plain = all(term.isalpha() and term not in names for term in added)
        if claimed & found & stated and len(added) <= 1 and plain:
            return True
    return False


def _weighed(probability: float, factor: float) -> float:
    return probability * factor / (probability * factor + 1 - probability)
