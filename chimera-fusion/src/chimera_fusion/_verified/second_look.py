"""Settling a doubtful verdict: the verifier answers the question itself, and compares the two.

A small model finds an answer in a text, and tells two answers apart, more surely than it judges
one that is put before it. It often looks in the wrong sentence, though, so an answer that stands
where the question points gets another chance.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from chimera.errors import ChimeraError
from chimera.governance import fence
from chimera.models import Message
from chimera.runtime import Runtime
from chimera_fusion._decisions.backends import LocalLogprob
from chimera_fusion._language import words

_ANSWER = "Copy the short answer from the source, in its language. Do not write a sentence."
_COMPARE = "Another reader answered: {}\n\nIs that the same answer? Reply yes or no."
_ANSWER_AGAIN = "Reply with one to five words from the sentence."
_CHOOSE = "A. {}\nB. {}\n\nWhich answer is correct? Reply with the letter alone."

# What is found multiplies the odds of support, within these bounds.
# Two readers seldom agree on a wrong answer, but the verifier's own is often the wrong one.
_MOST = 50.0
_LEAST = 1 / 5
# The model leans towards calling any two answers the same, so a weaker yes is no agreement.
_SURE_ODDS = 19.0
# Its odds in a choice are extreme, and both answers may be wrong: they count by their cube root,
# and a tie counts against the answer.
_CHOICE_WEIGHT = 1 / 3
_TIE = 0.4
_NEARLY_AS_RELEVANT = 0.6
_OWN_WORDING = 1 / 3


def shown(sources: Sequence[str]) -> str:
    """Return the opening of every request about `sources`, which a local model reads once."""
    text = fence("\n\n".join(sources))
    return f"Source:\n{text}\n\n"


def is_doubtful(support: float, threshold: float) -> bool:
    """Say whether a second look could change the verdict."""
    return _weighed(support, _LEAST) < threshold <= _weighed(support, _MOST)


@dataclass(frozen=True)
class SecondLook:
    runtime: Runtime
    model: str
    sources: Sequence[str]
    question: str
    answer: str

    async def weigh(self, support: float) -> float:
        """Return `support`, revised."""
        try:
            factor = await self._factor()
        except ChimeraError:
            return support
        return _weighed(support, min(max(factor, _LEAST), _MOST))

    async def _factor(self) -> float:
        task = f"{self._asked}\n{_ANSWER}"
        own = await LocalLogprob().answer(self.runtime, task, self.model)
        if not own:
            return 1.0
        earlier = [Message("user", task), Message("assistant", own)]
        same = await self._odds(_COMPARE.format(self._one_line), ["yes", "no"], earlier)
        # The doubt may be about what an answer adds, of which agreement says nothing.
        if self._reverses(own):
            return min(same, 1.0)
        sentences = [part for source in self.sources for part in words.unwrapped(source)]
        if same >= _SURE_ODDS or self._shares_words(own):
            if any(map(self._keeps_to, sentences)):
                return same
        elif self._keeps_to(sentence := self._likeliest(sentences)):
            return await self._another_chance(sentence, own)
        return min(same, 1.0)

    async def _another_chance(self, sentence: str, own: str) -> float:
        """Have the model answer from `sentence`, and failing that, choose between the answers."""
        pointer = f"Sentence:\n{fence(sentence)}\n\n{self.question}\n{_ANSWER_AGAIN}"
        again = await LocalLogprob().answer(self.runtime, shown(self.sources) + pointer, self.model)
        if self._shares_words(again) and not self._reverses(again) and not self._clashes(again):
            return _MOST
        choice = f"{self._asked}\n{_CHOOSE.format(self._one_line, own)}"
        preferred = await self._odds(choice, ["A", "B"])
        return float(_TIE * preferred**_CHOICE_WEIGHT)

    async def _odds(self, text: str, labels: list[str], earlier: Sequence[Message] = ()) -> float:
        first, second = await LocalLogprob().shares(self.runtime, text, labels, self.model, earlier)
        return first / max(second, 1e-9)

    @property
    def _asked(self) -> str:
        return f"{shown(self.sources)}Question: {self.question}"

    @property
    def _one_line(self) -> str:
        return " ".join(self.answer.split())

    def _news(self, text: str) -> set[str]:
        """Return the terms of `text` that the question does not have."""
        return set(words.terms(text)) - set(words.terms(self.question))

    def _shares_words(self, other: str) -> bool:
        """Say whether the shorter of the answer and `other` is at least half in the longer."""
        ours, theirs = self._news(self.answer), self._news(other)
        return bool(ours & theirs) and 2 * len(ours & theirs) >= min(len(ours), len(theirs))

    def _clashes(self, other: str) -> bool:
        """Say whether each has a name or a number that the other lacks."""
        ours, theirs = self._news(self.answer), self._news(other)
        return bool(_facts(self.answer) & (ours - theirs) and _facts(other) & (theirs - ours))

    def _reverses(self, other: str) -> bool:
        """Say whether only one of the two is negated. A sentence may repeat the question's not."""
        language = words.language_of(f"{self.question} {self.answer}")
        asked, ours, theirs = (
            words.is_negated(text, language) for text in (self.question, self.answer, other)
        )
        return ours != theirs and not (asked and ours)

    def _likeliest(self, sentences: Sequence[str]) -> str:
        """Of the sentences most like the question, return the one with most of the answer."""
        asked, claimed = set(words.terms(self.question)), self._news(self.answer)
        relevance = {line: len(asked & set(words.terms(line))) for line in sentences}
        least = _NEARLY_AS_RELEVANT * max(relevance.values(), default=0)
        near = [line for line in sentences if relevance[line] >= least]
        return max(
            near, key=lambda line: (len(claimed & self._news(line)), relevance[line]), default=""
        )

    def _keeps_to(self, text: str) -> bool:
        """Say whether the answer is drawn from `text`, and adds no claim to it.

        A whole sentence needs some words of its own, but no name or number, and few.
        """
        claimed = self._news(self.answer)
        added = claimed - self._news(text)
        names = set(words.terms(" ".join(words.names(self.answer))))
        if added == claimed or any(term in names or not term.isalpha() for term in added):
            return False
        most = _OWN_WORDING * len(set(words.terms(self.answer)))
        return len(added) <= min(max(most, 1), 2)


def _facts(text: str) -> set[str]:
    """Return the terms of the names and numbers in `text`."""
    names = words.terms(" ".join(words.names(text, opening=True)))
    return {*names, *(term for term in words.terms(text) if not term.isalpha())}


def _weighed(probability: float, factor: float) -> float:
    return probability * factor / (probability * factor + 1 - probability)
