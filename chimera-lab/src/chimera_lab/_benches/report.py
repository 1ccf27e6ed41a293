"""What a bench found, as text, as data and as a page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from chimera import cli
from chimera_lab._stats import Interval, Rate

_VERSION = 1


@dataclass
class Report:
    bench: str
    suite: str
    model: str
    rows: Sequence[Mapping[str, Any]]
    problem: str = ""
    lines: list[tuple[str, str]] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    rates: dict[str, Rate] = field(default_factory=dict)
    """Drawn with their intervals."""
    tokens: dict[str, int] = field(default_factory=dict)
    """Drawn as bars."""
    course: Sequence[bool] = ()
    """Outcomes in order, drawn as a running rate."""

    def say(self, label: str, text: object, **figures: Any) -> None:
        self.lines.append((label, str(text)))
        self.figures |= figures

    def rate(self, key: str, label: str, rate: Rate) -> None:
        """Add a rate to the text, the chart and the data, where one of no cases is null."""
        self.say(label, rate)
        self._interval(key, rate.interval if rate.total else None)
        if rate.total:
            self.rates[label] = rate

    def gap(self, key: str, label: str, gap: Interval) -> None:
        self.say(label, gap)
        self._interval(key, gap)

    def change(self, key: str, label: str, change: Interval) -> None:
        self.say(label, f"{change.value:+.1%} ({change.low:+.1%} to {change.high:+.1%})")
        self._interval(key, change)

    def amount(self, key: str, label: str, amount: Interval) -> None:
        self.say(label, f"{amount.value:,.0f} ({amount.low:,.0f} to {amount.high:,.0f})")
        self._interval(key, amount)

    def _interval(self, key: str, found: Interval | None) -> None:
        values = (found.value, found.low, found.high) if found else (None,) * 3
        self.figures |= zip((key, f"{key}_ci_low", f"{key}_ci_high"), values, strict=True)

    @property
    def subject(self) -> str:
        return ", ".join(filter(None, (self.suite, f"n = {len(self.rows)}", self.model)))

    def text(self) -> str:
        return f"{self.bench}: {self.subject}\n{cli.table(self.lines)}\nIntervals are 95%."

    def data(self) -> dict[str, Any]:
        head = {"version": _VERSION, "bench": self.bench, "suite": self.suite, "model": self.model}
        return {**head, "n": len(self.rows), **self.figures, "results": list(self.rows)}

    def html(self, receipt: str) -> str:
        """Return one page that needs no script and no network."""
        import jinja2

        source = (Path(__file__).parents[1] / "templates/report.html").read_text(encoding="utf-8")
        pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        running, hits = [], 0
        for count, passed in enumerate(self.course, 1):
            hits += passed
            running.append(Rate(hits, count).interval)
        when = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
        return pages.from_string(source).render(r=self, running=running, receipt=receipt, when=when)
