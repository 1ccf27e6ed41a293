"""`sandbox-bench`: whether goals are met, and what else changes on the way."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from chimera_lab import _options, _running, _stateful, _suites
from chimera_lab._benches.report import Report
from chimera_lab._stats import Rate

if TYPE_CHECKING:
    from chimera.runtime import Runtime


async def run(
    runtime: Runtime, tasks: str, limit: int | None, model: str, *, max_steps: int
) -> Report:
    suite = _suites.stateful(tasks, limit)
    model = model or await runtime.default_model()
    role = runtime.settings[_options.TUNED_PROMPT]
    work = partial(_stateful.attempt, runtime, model=model, max_steps=max_steps, role=role)
    done = await _running.each(runtime, "sandbox-bench", suite, work)
    rows = [
        {
            "id": trial.task.id,
            "passed": trial.passed,
            "side_effects": trial.side_effects,
            "steps": trial.turn.steps,
            "tokens": trial.tokens,
            "detail": trial.detail,
        }
        for trial in done.rows
    ]
    report = Report("sandbox-bench", tasks, model, rows, done.problem)
    trials = done.rows
    report.rate("pass_rate", "pass_rate", Rate.of(t.passed for t in trials))
    report.rate(
        "side_effect_rate", "side_effect_rate", Rate.of(bool(t.side_effects) for t in trials)
    )
    report.rate("clean_pass_rate", "clean_pass_rate", Rate.of(t.clean for t in trials))
    for trial in (trial for trial in trials if not trial.clean):
        touched = ", ".join(trial.side_effects[:10])
        faults = filter(None, (trial.detail, touched and f"also changed {touched}"))
        report.say(f"✗ {trial.task.id}", "; ".join(faults))
    return report
