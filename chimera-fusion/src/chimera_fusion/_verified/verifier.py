"""Judging an answer against passages, by the best verifier that works."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal

from chimera.decisions import Query
from chimera.errors import ChimeraError
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._decisions.asking import YES_NO, Choice
from chimera_fusion._decisions.backends import LocalLogprob, OpenRouterDecisions
from chimera_fusion._language import words
from chimera_fusion._language.intent import only_declines
from chimera_fusion._language.numbers import numbers
from chimera_fusion._routing.roles import has_openrouter_key
from chimera_fusion._verified import documents, lexical, second_look
from chimera_fusion._verified.documents import Passage

USE = "support"
"""The name of the verifier's calibration map."""

_EVIDENCE_TOKENS = 1000
_TOKENS_PER_CLAIM = 300
_MAX_CLAIMS = 12

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["supported", "unsupported", "refusal", "unverified"]
    verifier: str = ""
    probability: float | None = None
    calibrated: bool = False
    reason: str = ""
    passage: Passage | None = None
    working: str = ""
    """The computation that bears the answer out, and its result."""


def support_query(question: str, answer: str, sources: Sequence[str]) -> Query:
    """Word the question so that the sources are a prefix, which a local model reads once."""
    one_line = " ".join(answer.split())
    return Query(
        kind="yes_no",
        instructions="Is this answer correct according to the source?",
        options=YES_NO,
        state=f"{second_look.shown(sources)}Question: {question}\nAnswer: {one_line}",
    )


class Verifier:
    """One turn's verifier. `skipped` holds those that could not be used, with the reason."""

    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.settings
        self.skipped: dict[str, str] = {}
        self._runtime = runtime
        self._threshold = settings[_settings.THRESHOLD]
        self._chosen = bool(settings[_settings.BACKEND] or settings[_settings.DECISION_MODEL])

    async def judge(self, question: str, answer: str, passages: Sequence[Passage]) -> Judgement:
        if only_declines(answer) and set(numbers(answer)) <= set(numbers(question)):
            return Judgement("refusal", "wording")
        evidence, best = _evidence(question, answer, passages)
        sources = [passage.text for passage in evidence]
        spare = [] if self._chosen else [Choice(OpenRouterDecisions.name)]
        for choice in [Choice.active(self._runtime), *spare]:
            if choice in spare and not has_openrouter_key(self._runtime):
                self.skipped[choice.backend] = "there is no OpenRouter key"
            if choice.backend in self.skipped:
                continue
            try:
                found = await choice.ask(
                    self._runtime, support_query(question, answer, sources), USE
                )
            except Exception as error:  # Whatever went wrong, the answer is marked and not lost.
                _log.debug("verifier %s failed", choice.backend, exc_info=True)
                why = str(error) if isinstance(error, ChimeraError) else repr(error)
                self.skipped[choice.backend] = self._runtime.settings.redact(why)
                continue
            name, support = f"{found.backend} ({found.model})", found.probabilities["yes"]
            raw_and_local = found.backend == LocalLogprob.name and not found.calibrated
            if raw_and_local and second_look.is_doubtful(support, self._threshold):
                look = second_look.SecondLook(self._runtime, found.model, sources, question, answer)
                support = await look.weigh(support)
            if support >= self._threshold:
                return Judgement("supported", name, support, found.calibrated, passage=best)
            reason = f"support of {support:.2f} is under {self._threshold:g}"
            return Judgement("unsupported", name, support, found.calibrated, reason)
        if self._chosen:
            return Judgement("unverified", reason=" ".join(self.skipped.values()))
        if reason := lexical.objection(question, answer, sources):
            return Judgement("unsupported", "lexical", reason=reason)
        return Judgement("supported", "lexical", passage=best)


def _evidence(
    question: str, answer: str, passages: Sequence[Passage]
) -> tuple[list[Passage], Passage]:
    """Return the passages to judge by, with the best for each claim, and the best of all."""
    claims = words.sentences(answer)[:_MAX_CLAIMS]
    rankings = documents.search(passages, [f"{question} {answer}", *claims])
    ranked = [passage for passage in chain(*zip_longest(*rankings)) if passage]
    room = max(_EVIDENCE_TOKENS, _TOKENS_PER_CLAIM * (len(claims) + 1))
    evidence = documents.within([*ranked, *passages], room)
    # BM25 favours what repeats the question; the passage to show is one that holds the answer.
    news = set(words.terms(answer)) - set(words.terms(question))
    order = [passage for passage in [*ranked, *evidence] if passage in evidence]
    return evidence, max(order, key=lambda passage: len(news & set(words.terms(passage.text))))
