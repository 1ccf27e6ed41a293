"""`fusion-bench`: one model against full and selective fusion, on the same questions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from chimera.contracts import Router
from chimera_lab import _running, _stats, _suites
from chimera_lab._benches.report import Report
from chimera_lab._stats import Rate

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_ROUTERS = {"single": None, "full": "fusion-full", "selective": "fusion"}
_LABELS = {"single": "single model", "full": "full fusion", "selective": "selective fusion"}


async def run(runtime: Runtime, tasks: str, limit: int | None, model: str) -> Report:
    suite = _suites.questions(tasks, limit)
    panel = list(runtime.one(Router, "fusion").roles(runtime).get("panel", ()))
    configured = runtime.settings.raw("CHIMERA_DEFAULT_MODEL") or runtime.keyed_models()
    model = model or (panel[0] if panel and not configured else await runtime.default_model())
    runtime = _running.overriding(runtime, {"CHIMERA_FUSION_MODE": "selective"})
    views = {arm: runtime.derive() for arm in _ROUTERS}

    async def work(task: _suites.Question) -> dict[str, Any]:
        row: dict[str, Any] = {"id": task.id}
        for arm, router in _ROUTERS.items():
            answer = await _running.ask(
                views[arm], task.prompt, task.answer, model=model, router=router
            )
            row |= {f"{arm}_passed": answer.passed, f"{arm}_tokens": answer.tokens}
        return {**row, "early_stop": answer.stopped_early}

    done = await _running.each(runtime, "fusion-bench", suite.unchained(), work)
    report = Report("fusion-bench", tasks, model, done.rows, done.problem)
    passed = {arm: [row[f"{arm}_passed"] for row in done.rows] for arm in _ROUTERS}
    tokens = {arm: [row[f"{arm}_tokens"] for row in done.rows] for arm in _ROUTERS}
    report.say("panel", ", ".join(panel) or f"samples of {model}", panel=panel)
    for arm, label in _LABELS.items():
        report.rate(f"{arm}_accuracy", label, Rate.of(passed[arm]))
    for arm, other in (("full", "single"), ("selective", "single"), ("selective", "full")):
        gap = _stats.paired_difference(passed[arm], passed[other])
        report.gap(f"{arm}_less_{other}", f"{arm} less {other}", gap)
    for arm, label in _LABELS.items():
        total = report.tokens[label] = sum(tokens[arm])
        spent = f"{total:,} (cost: {views[arm].budget.total.cost})"
        report.say(f"tokens, {label}", spent, **{f"{arm}_tokens": total})
    change = _stats.relative_change(tokens["full"], tokens["selective"])
    report.change("selective_token_change", "tokens, selective against full", change)
    early = Rate.of(row["selective_passed"] for row in done.rows if row["early_stop"])
    report.rate("early_stop_rate", "early stops", Rate(early.total, len(done.rows)))
    report.rate("early_stop_accuracy", "early stops that were right", early)
    report.figures |= {"early_stops": early.total, "early_stops_right": early.hits}
    return report
