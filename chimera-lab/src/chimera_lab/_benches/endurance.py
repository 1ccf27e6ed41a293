"""`bench`: the pass rate over a run of tasks, and whether it falls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from chimera.contracts import Router
from chimera.models import Message
from chimera_lab import _grading, _running, _stats, _suites
from chimera_lab._benches.report import Report
from chimera_lab._stats import Rate

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_FEWEST_IN_A_HALF = 10
_CARRIED_MESSAGES = 40


async def run(
    runtime: Runtime, tasks: str, limit: int | None, model: str, *, chain: bool, fuse: bool
) -> Report:
    suite = _suites.questions(tasks, limit)
    router = runtime.one(Router, "fusion").name if fuse else None
    has_state = any("{state}" in task.prompt for task in suite.tasks)
    history: list[Message] = []
    state = suite.start

    async def work(task: _suites.Question) -> dict[str, Any]:
        nonlocal state
        prompt, carried = task.prompt.replace("{state}", state), history[-_CARRIED_MESSAGES:]
        state = task.answer[0]
        answer = await _running.ask(
            runtime, prompt, task.answer, model=model, router=router, history=carried
        )
        if chain and has_state and not answer.passed:
            state = _grading.value(answer.text)
        elif chain and not has_state:
            history.extend([Message("user", prompt), Message("assistant", answer.text or "…")])
        found = {"passed": answer.passed, "answer": answer.final, "expected": task.answer}
        return {"id": task.id, **found, "tokens": answer.tokens}

    done = await _running.each(runtime, "bench", suite.tasks, work, skip_errors=not chain)
    used = "fusion" if fuse else model or await runtime.default_model()
    report = Report("bench --chain" if chain else "bench", tasks, used, done.rows, done.problem)
    describe(report, [row["passed"] for row in done.rows])
    if chain:
        report.say("note", "Chained results depend on each other, so the intervals are too narrow.")
    return report


def describe(report: Report, outcomes: Sequence[bool]) -> None:
    middle = len(outcomes) // 2
    first, second = Rate.of(outcomes[:middle]), Rate.of(outcomes[middle:])
    drop, streak = _stats.difference(first, second), _stats.longest_streak(outcomes)
    report.course = outcomes
    report.rate("pass_rate", "pass rate", Rate.of(outcomes))
    report.rate("first_half", "first half", first)
    report.rate("second_half", "second half", second)
    report.gap("degradation", "drop", drop if middle else _stats.Interval(0.0, -1.0, 1.0))
    if middle < _FEWEST_IN_A_HALF:
        flag, verdict = -1.0, f"too few tasks to tell; it takes {2 * _FEWEST_IN_A_HALF}"
    elif drop.low > 0:
        flag, verdict = 1.0, "the second half is worse"
    else:
        flag, verdict = 0.0, "no drop beyond chance"
    report.say("degraded_significant", f"{flag} ({verdict})", degraded_significant=flag)
    report.say("longest streak", streak, longest_streak=streak)
