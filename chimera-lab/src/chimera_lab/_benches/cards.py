"""`skillcard-bench`: the same questions with and without reasoning cards."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from chimera.capabilities import SKILL_CARDS, SkillCardsArguments
from chimera.errors import UsageError
from chimera_lab import _running, _stats, _suites
from chimera_lab._benches.report import Report
from chimera_lab._stats import Rate

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_TOLERANCE_POINTS = 1


async def run(
    runtime: Runtime, tasks: str, limit: int | None, model: str, *, use_store: bool
) -> Report:
    suite = _suites.questions(tasks, limit)
    cards = suite.cards or _suites.questions("hard", None).cards
    source = SkillCardsArguments(task="")
    if not use_store:
        source["cards"] = [card.model_dump() for card in cards]
    if not (await SKILL_CARDS.invoke(runtime, source)).data["available"]:
        raise UsageError("The store has no cards yet. Solve some tasks, or leave out --use-store.")
    model = model or await runtime.default_model()

    async def work(task: _suites.Question) -> dict[str, Any]:
        found = await SKILL_CARDS.invoke(runtime, {**source, "task": task.prompt})
        plain = carded = await _running.ask(runtime, task.prompt, task.answer, model=model)
        # With no card the request would be the same, and asking again would only add noise.
        if found.data["cards"]:
            prompt = f"{found.output}\n\n{task.prompt}"
            carded = await _running.ask(runtime, prompt, task.answer, model=model)
        return {
            "id": task.id,
            "cards": len(found.data["cards"]),
            "baseline_passed": plain.passed,
            "cards_passed": carded.passed,
            "baseline_tokens": plain.tokens,
            "cards_tokens": carded.tokens,
        }

    done = await _running.each(runtime, "skillcard-bench", suite.unchained(), work)
    report = Report("skillcard-bench", tasks, model, done.rows, done.problem)
    _describe(report, done.rows)
    return report


def _describe(report: Report, rows: list[dict[str, Any]]) -> None:
    def column(key: str) -> list[Any]:
        return [row[key] for row in rows]

    plain, carded = column("baseline_passed"), column("cards_passed")
    hits, misses = [r for r in rows if r["cards"]], [r for r in rows if not r["cards"]]
    report.rate("baseline_accuracy", "without cards", Rate.of(plain))
    report.rate("cards_accuracy", "with cards", Rate.of(carded))
    report.gap("accuracy_change", "difference", _stats.paired_difference(carded, plain))
    report.rate("hit_rate", "hit rate", Rate(len(hits), len(rows)))
    for key, label, among, arm in (
        ("hit_accuracy", "on hits, with cards", hits, "cards_passed"),
        ("hit_baseline_accuracy", "on hits, without", hits, "baseline_passed"),
        ("miss_accuracy", "on misses", misses, "cards_passed"),
    ):
        report.rate(key, label, Rate.of(row[arm] for row in among))
    before, after = column("baseline_tokens"), column("cards_tokens")
    report.tokens = {"without cards": sum(before), "with cards": sum(after)}
    report.change("token_change", "tokens", _stats.relative_change(before, after))
    holds = 100 * (sum(plain) - sum(carded)) <= _TOLERANCE_POINTS * len(rows)
    verdict = "PASS" if holds else "FAIL"
    report.say("verdict", verdict + ("" if hits else ", but no card was used"), verdict=verdict)
    if not holds:
        report.problem = f"{report.problem} Cards cost more than one point of accuracy.".strip()
