"""Searching the spec, one change a round. Held-out scenarios can veto, but never guide."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import BudgetError, ChimeraError, UsageError
from chimera.events import Notice, Progress
from chimera.models import Request
from chimera_lab import _running, _stateful
from chimera_lab._evolve import spec as specs
from chimera_lab._evolve.spec import Spec
from chimera_lab._stateful import Trial
from chimera_lab._stats import Rate
from chimera_lab.tasks import StatefulTask

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_HOLD_OUT_EVERY = 3
_WORTHWHILE_SAVING = 0.15
_MOST_STEPS, _DEEPEST_MEMORY, _LONGEST_PROMPT = 80, 160, 1000
_COACH = (
    "You improve the standing instructions of an agent with file and shell tools. From its "
    "failures, write new instructions of at most four sentences that would help on any task. Name "
    "no task, file or answer. Reply with the instructions alone."
)


@dataclass(frozen=True)
class _Score:
    spec: Spec
    trials: Sequence[Trial]

    @property
    def rate(self) -> Rate:
        return Rate.of(trial.clean for trial in self.trials)

    @property
    def tokens(self) -> int:
        return sum(trial.tokens for trial in self.trials)

    def regressions(self, earlier: _Score) -> list[str]:
        pairs = zip(earlier.trials, self.trials, strict=True)
        return [
            new.task.id
            for old, new in pairs
            if old.passed > new.passed or set(new.side_effects) - set(old.side_effects)
        ]

    def beats(self, other: _Score) -> bool:
        if self.rate.hits != other.rate.hits:
            return self.rate.hits > other.rate.hits
        # Tokens of two models are not one currency, and failing sooner is no gain.
        alike = self.spec.model == other.spec.model and self.rate.hits > 0
        cheaper = self.tokens <= other.tokens * (1 - _WORTHWHILE_SAVING) < other.tokens
        return alike and cheaper and not self.regressions(other)


class Tuner:
    def __init__(
        self, runtime: Runtime, scenarios: Sequence[StatefulTask], models: Sequence[str]
    ) -> None:
        if len(scenarios) < _HOLD_OUT_EVERY:
            raise UsageError(f"Tuning needs {_HOLD_OUT_EVERY} scenarios, so that one is held out.")
        self._runtime, self._models = runtime, models
        self._held_out = scenarios[_HOLD_OUT_EVERY - 1 :: _HOLD_OUT_EVERY]
        self._searched = [task for task in scenarios if task not in self._held_out]
        self._tried: set[Spec] = set()
        self._vetoes: list[dict[str, Any]] = []

    async def run(self, start: Spec, rounds: int, *, apply: bool) -> Outcome:
        """A ceiling ends the search. What had passed the held-out scenarios by then stands."""
        _keep_to_one_provider(self._runtime, [start.model, *self._models])
        first = best = await self._score(start, self._searched, "The present spec")
        first_held = held = await self._score(start, self._held_out, "Held out")
        reason = ""
        try:
            for number in range(1, rounds + 1):
                if not (candidates := await self._candidates(best)):
                    break
                best, held = await self._round(number, candidates, best, held)
        except BudgetError as error:
            reason = f"The search stopped early. {error}"
        changes = best.spec.changes(start)
        if changes and apply:
            specs.keep(self._runtime, changes)
        rows = [
            (label, old.rate, "→", new.rate)
            for label, old, new in (("searched", first, best), ("held out", first_held, held))
        ]
        verdict = "No change did better, so nothing was changed."
        if changes:
            undo = "\nTo take it back: chimera evolve tune --undo" if apply else ""
            verdict = f"{'Kept' if apply else 'Would keep'} {specs.describe(changes)}{undo}"
        data = {
            "spec": asdict(best.spec),
            "changes": changes,
            "applied": bool(changes) and apply,
            "vetoed": self._vetoes,
            "searched": {"before": asdict(first.rate), "after": asdict(best.rate)},
            "held_out": {"before": asdict(first_held.rate), "after": asdict(held.rate)},
        }
        return Outcome(not reason, f"{cli.table(rows)}\n{verdict}", reason=reason, data=data)

    async def _round(
        self, number: int, candidates: Sequence[Spec], best: _Score, held: _Score
    ) -> tuple[_Score, _Score]:
        emit, better = self._runtime.emit, []
        for spec in candidates:
            change = specs.describe(spec.changes(best.spec))
            if score := await self._try(spec, self._searched, f"Round {number}"):
                emit(Notice(f"{score.rate.hits}/{score.rate.total} with {change}"))
                if score.beats(best):
                    better.append(score)
        for score in sorted(better, key=lambda score: (-score.rate.hits, score.tokens)):
            if not (checked := await self._try(score.spec, self._held_out, "Held out")):
                continue
            changes = score.spec.changes(best.spec)
            if not (broken := checked.regressions(held)):
                emit(Notice(f"✓ {specs.describe(changes)}", "success"))
                return score, checked
            self._vetoes.append({"changes": changes, "regressed": broken})
            emit(Notice(f"✗ {specs.describe(changes)}: worse on {', '.join(broken)}", "failure"))
        return best, held

    async def _try(self, spec: Spec, tasks: Sequence[StatefulTask], label: str) -> _Score | None:
        try:
            return await self._score(spec, tasks, label)
        except BudgetError:
            raise
        except ChimeraError as error:
            self._runtime.emit(Notice(f"A candidate could not be measured: {error}", "warning"))
            return None

    async def _score(self, spec: Spec, tasks: Sequence[StatefulTask], label: str) -> _Score:
        self._tried.add(spec)
        attempt = partial(
            _stateful.attempt,
            _running.overriding(self._runtime, spec.settings()),
            model=spec.model,
            max_steps=spec.max_steps,
            role=spec.system_prompt,
            router="fusion" if spec.panel else None,
        )
        trials: list[Trial] = []
        for task in tasks:
            self._runtime.emit(Progress(label, len(trials), len(tasks)))
            trials.append(await attempt(task))
        self._runtime.emit(Progress(label, len(tasks), len(tasks)))
        return _Score(spec, trials)

    async def _candidates(self, best: _Score) -> list[Spec]:
        found = list(self._neighbours(best))
        if prompt := await self._coach(best):
            found.append(replace(best.spec, system_prompt=prompt))
        return [spec for spec in dict.fromkeys(found) if spec not in self._tried]

    def _neighbours(self, best: _Score) -> Iterator[Spec]:
        """Change only what the scenarios show could matter: each try costs a full run."""
        spec, failed = best.spec, [trial for trial in best.trials if not trial.clean]
        yield from (replace(spec, model=model) for model in self._models)
        if any(trial.turn.stop == "steps" for trial in failed):
            for steps in (min(_MOST_STEPS, spec.max_steps * 2), max(1, spec.max_steps // 2)):
                yield replace(spec, max_steps=steps)
        if any(len(trial.task.memories) > spec.memory_depth for trial in failed):
            yield replace(spec, memory_depth=min(_DEEPEST_MEMORY, spec.memory_depth * 2 + 1))
        if any(len(trial.task.memories) > spec.memory_depth // 2 > 0 for trial in best.trials):
            yield replace(spec, memory_depth=spec.memory_depth // 2)
        for model in self._models:
            if spec.panel and model not in spec.panel:
                yield replace(spec, panel=(*spec.panel, model))
        if len(spec.panel) > 2:
            for index in range(len(spec.panel)):
                yield replace(spec, panel=spec.panel[:index] + spec.panel[index + 1 :])

    async def _coach(self, best: _Score) -> str:
        # What an outsider may have worded must not become a standing instruction.
        failed = [trial for trial in best.trials if not (trial.clean or trial.turn.tainted)]
        if not failed:
            return ""
        tried = sorted({spec.system_prompt for spec in self._tried} - {best.spec.system_prompt, ""})
        parts = [
            f"Present instructions: {best.spec.system_prompt or 'none'}",
            *(f"Tried already: {prompt}" for prompt in tried[-3:]),
            *map(_account, failed[:5]),
        ]
        request = Request.of("\n\n".join(parts), system=_COACH, model=best.spec.model, stage="tune")
        try:
            reply = await self._runtime.complete(request)
        except BudgetError:
            raise
        except ChimeraError as error:
            self._runtime.emit(Notice(f"No new prompt was proposed: {error}", "warning"))
            return ""
        # The settings file would expand `${NAME}`, which could put a key into the prompt.
        text = " ".join(self._runtime.settings.redact(reply.text).replace("${", "$ {").split())
        return text.strip("“”‘’ ") if len(text) <= _LONGEST_PROMPT and not reply.shortfall else ""


def _keep_to_one_provider(runtime: Runtime, models: Sequence[str]) -> None:
    """CHIMERA_API_BASE follows the default model, and would be sent another provider's key."""
    if runtime.settings.raw("CHIMERA_API_BASE"):
        named = filter(None, [runtime.settings.raw("CHIMERA_DEFAULT_MODEL"), *models])
        if len({model.partition("/")[0] for model in named}) > 1:
            raise UsageError(
                "CHIMERA_API_BASE belongs to the default model, so tuning cannot change provider. "
                "Give the address as the provider's own setting, such as OPENAI_API_BASE."
            )


def _account(trial: Trial) -> str:
    calls = ", ".join(f"{call.tool} ({call.status})" for call in trial.turn.calls[:12]) or "none"
    extra = trial.side_effects and f"it also changed {', '.join(trial.side_effects[:5])}"
    faults = "; ".join(filter(None, (trial.detail, extra or "", trial.turn.note)))
    return f"Task: {trial.task.prompt[:500]}\nTool calls: {calls}\nFailure: {faults}"
