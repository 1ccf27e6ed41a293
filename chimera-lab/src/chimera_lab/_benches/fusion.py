"""`fusion-bench`: one model, a vote, and full and selective fusion, on the same questions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from chimera.contracts import Router
from chimera_lab import _grading, _running, _stats, _suites
from chimera_lab._benches.report import Report
from chimera_lab._stats import Rate

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_ROUTERS = {"single": None, "full": "fusion-full", "selective": "fusion"}
_LABELS = {
    "single": "single model",
    "vote": "majority vote",
    "full": "full fusion",
    "selective": "selective fusion",
}
_COMPARED = (
    ("vote", "single"),
    ("full", "single"),
    ("full", "vote"),
    ("selective", "single"),
    ("selective", "full"),
)


async def run(runtime: Runtime, tasks: str, limit: int | None, model: str) -> Report:
    suite = _suites.questions(tasks, limit)
    panel = list(runtime.one(Router, "fusion").roles(runtime).get("panel", ()))
    configured = runtime.settings.raw("CHIMERA_DEFAULT_MODEL") or runtime.keyed_models()
    model = model or (panel[0] if panel and not configured else await runtime.default_model())
    runtime = _running.overriding(runtime, {"CHIMERA_FUSION_MODE": "selective"})
    views = {arm: runtime.derive() for arm in _ROUTERS}

    async def work(task: _suites.Question) -> dict[str, Any]:
        row: dict[str, Any] = {"id": task.id}
        traces = {}
        for arm, router in _ROUTERS.items():
            answer = await _running.ask(
                views[arm], task.prompt, task.answer, model=model, router=router
            )
            traces[arm] = answer.trace
            row[f"{arm}_answer"] = answer.final
            row[f"{arm}_passed"] = answer.passed
            row[f"{arm}_tokens"] = answer.tokens
        row["early_stop"] = traces["selective"]["early_stop"]
        return row | _panel_results(traces["full"], task.answer)

    done = await _running.each(runtime, "fusion-bench", suite.unchained(), work)
    report = Report("fusion-bench", tasks, model, done.rows, done.problem)
    report.say("panel", ", ".join(panel) or f"samples of {model}", panel=panel)
    _add_accuracy(report)
    _add_tokens(report, {arm: view.budget.total.cost for arm, view in views.items()})
    early = Rate.of(row["selective_passed"] for row in done.rows if row["early_stop"])
    report.rate("early_stop_rate", "early stops", Rate(early.total, len(done.rows)))
    report.rate("early_stop_accuracy", "early stops that were right", early)
    report.figures |= {"early_stops": early.total, "early_stops_right": early.hits}
    return report


def _panel_results(trace: Mapping[str, Any], accepted: Sequence[str]) -> dict[str, Any]:
    """Grade a vote among the answers that the judge saw, and the judge's choice among them."""
    members = [member for member in trace["members"] if member["status"] == "answered"]
    texts = [member["text"] for member in members]
    winner = _grading.commonest(texts)
    best = (trace["findings"] or {}).get("best")
    chosen = [member["text"] for member in members if member["label"] == best]
    return {
        "vote_answer": _grading.final(winner)[:200],
        "vote_passed": _grading.is_right(winner, accepted),
        "vote_tokens": sum(member["tokens"] for member in members),
        "panel_passed": [_grading.is_right(text, accepted) for text in texts],
        "judge_passed": any(_grading.is_right(text, accepted) for text in chosen),
    }


def _add_accuracy(report: Report) -> None:
    passed = {arm: [row[f"{arm}_passed"] for row in report.rows] for arm in _LABELS}
    for arm, label in _LABELS.items():
        report.rate(f"{arm}_accuracy", label, Rate.of(passed[arm]))
    for arm, other in _COMPARED:
        gap = _stats.paired_difference(passed[arm], passed[other])
        report.gap(f"{arm}_less_{other}", f"{arm} less {other}", gap)
    split = [row for row in report.rows if set(row["panel_passed"]) == {True, False}]
    judged = Rate.of(row["judge_passed"] for row in split)
    report.rate("judge_accuracy", "judge, on a split panel", judged)


def _add_tokens(report: Report, costs: Mapping[str, str]) -> None:
    tokens = {arm: [row[f"{arm}_tokens"] for row in report.rows] for arm in _LABELS}
    for arm, label in _LABELS.items():
        total = report.tokens[label] = sum(tokens[arm])
        cost = costs.get(arm, "part of full fusion's")
        report.say(f"tokens, {label}", f"{total:,} (cost: {cost})", **{f"{arm}_tokens": total})
    for arm, label in _LABELS.items():
        report.amount(f"{arm}_tokens_per_task", f"tokens a task, {label}", _stats.mean(tokens[arm]))
    change = _stats.relative_change(tokens["full"], tokens["selective"])
    report.change("selective_token_change", "tokens, selective against full", change)
