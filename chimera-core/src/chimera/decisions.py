"""The contract for typed questions that are answered with probabilities."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from chimera.hookspecs import Contribution

if TYPE_CHECKING:
    from chimera.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class Query:
    kind: Literal["yes_no", "choice", "score"]
    instructions: str
    options: Mapping[str, str]
    """Each possible answer, with what it means or "". They are "yes" and "no" for a yes/no
    question, and run from low to high for a score."""
    state: str = ""
    """The text that the question is about."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    probabilities: Mapping[str, float]
    """One for each option; they sum to 1."""
    model: str
    """The model that answered, as `DecisionBackend.models` names it."""

    @property
    def answer(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)


class DecisionBackend(Contribution, ABC):
    hook = "decision_backends"

    @abstractmethod
    async def decide(self, runtime: Runtime, query: Query, model: str | None = None) -> Decision:
        """Answer with `model`, or the backend's own default. Raise `MissingError` if it cannot."""

    async def models(self, runtime: Runtime) -> Sequence[str]:
        """List the models within reach, including those that `refusal` rules out."""
        return ()

    async def default_model(self, runtime: Runtime) -> str | None:
        """Name the model that `decide` would use. Raise `MissingError` if there is none."""
        return None

    def refusal(self, model: str) -> str:
        """Say why a model must not be used, or return ""."""
        return ""
