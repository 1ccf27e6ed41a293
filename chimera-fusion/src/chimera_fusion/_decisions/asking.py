"""Putting a question to the active backend."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from chimera.decisions import Decision, DecisionBackend, Query
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._decisions import calibration
from chimera_fusion._decisions.backends import LocalLogprob, distribution

YES_NO = {"yes": "", "no": ""}


@dataclass(frozen=True, kw_only=True)
class Answer(Decision):
    query: Query
    backend: str
    calibrated: bool

    def to_dict(self) -> dict[str, Any]:
        data = {
            "kind": self.query.kind,
            "answer": self.answer,
            "confidence": round(self.probabilities[self.answer], 6),
            "probabilities": {option: round(p, 6) for option, p in self.probabilities.items()},
            "calibrated": self.calibrated,
            "backend": self.backend,
            "model": self.model,
        }
        return data | ({"expected": round(self._mean(), 4)} if self.query.kind == "score" else {})

    def __str__(self) -> str:
        scale = "calibrated" if self.calibrated else "raw"
        mean = f", expected {self._mean():.2f}" if self.query.kind == "score" else ""
        return f"{self.answer} (confidence {self.probabilities[self.answer]:.2f} {scale}{mean})"

    def _mean(self) -> float:
        """Average the score, counting levels from 1 unless they are all numbers."""
        levels = list(self.probabilities)
        numeric = all(re.fullmatch(r"-?\d{1,15}(\.\d+)?", level) for level in levels)
        values = map(float, levels) if numeric else range(1, len(levels) + 1)
        return sum(v * p for v, p in zip(values, self.probabilities.values(), strict=True))


@dataclass(frozen=True)
class Choice:
    """A backend, and its model ("" for its own default)."""

    backend: str
    model: str = ""

    @classmethod
    def active(cls, runtime: Runtime, backend: str = "", model: str = "") -> Choice:
        """Fill in from the settings. The stored model belongs to the stored backend."""
        stored = runtime.settings[_settings.BACKEND] or LocalLogprob.name
        if backend in ("", stored):
            return cls(stored, model or runtime.settings[_settings.DECISION_MODEL])
        return cls(backend, model)

    def require(self, runtime: Runtime) -> DecisionBackend:
        """Return the backend, unless it is unknown or refuses the model."""
        backend = runtime.one(DecisionBackend, self.backend)
        if self.model and (why := backend.refusal(self.model)):
            raise UsageError(f"{self.model} is refused: {why}. See `chimera decisions models`.")
        return backend

    async def ask(self, runtime: Runtime, query: Query, use: str | None) -> Answer:
        """Answer, through the calibration map that was fitted for `use`, if there is one."""
        decision = await self.require(runtime).decide(runtime, query, self.model or None)
        raw = distribution(decision.probabilities, query, slack=0.02, source=self.backend)
        fitted = calibration.load(runtime, self.backend, decision.model, use) if use else None
        return Answer(
            probabilities=fitted.apply(raw) if fitted else raw,
            model=decision.model,
            query=query,
            backend=self.backend,
            calibrated=bool(fitted),
        )
