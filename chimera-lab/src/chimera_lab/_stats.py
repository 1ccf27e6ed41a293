"""Rates, their differences and changes of a total, each with a two-sided 95% interval."""

from __future__ import annotations

import math
import random
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from chimera.rates import wilson

_Case = TypeVar("_Case")

_RESAMPLES = 2000


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value * 100:+.1f} points ({self.low * 100:+.1f} to {self.high * 100:+.1f})"


@dataclass(frozen=True)
class Rate:
    hits: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Rate:
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    @property
    def interval(self) -> Interval:
        return Interval(self.hits / max(1, self.total), *wilson(self.hits, self.total))

    def __str__(self) -> str:
        if not self.total:
            return "no cases"
        found = self.interval
        return f"{found.value:.1%} ({self.hits}/{self.total}, {found.low:.1%} to {found.high:.1%})"


def difference(first: Rate, second: Rate, correlation: float = 0.0) -> Interval:
    """Newcombe's interval for `first` less `second`, built from their Wilson intervals."""
    a, b = first.interval, second.interval

    def spread(x: float, y: float) -> float:
        return math.sqrt(max(0.0, x * x - 2 * correlation * x * y + y * y))

    gap = a.value - b.value
    low = gap - spread(a.value - a.low, b.high - b.value)
    return Interval(gap, low, gap + spread(a.high - a.value, b.value - b.low))


def paired_difference(first: Sequence[bool], second: Sequence[bool]) -> Interval:
    """`difference` for two results on the same tasks (Newcombe 1998, method 10)."""
    pairs = list(zip(first, second, strict=True))
    a, b, c, d = (pairs.count((x, y)) for x in (True, False) for y in (True, False))
    excess, margins = a * d - b * c, (a + b) * (c + d) * (a + c) * (b + d)
    corrected = max(0.0, excess - len(pairs) / 2) if excess > 0 else excess
    correlation = corrected / math.sqrt(margins) if margins else 0.0
    return difference(Rate.of(first), Rate.of(second), correlation)


def mcnemar(first: Sequence[bool], second: Sequence[bool]) -> float:
    """The exact two-sided p-value that two results on the same tasks differ only by chance."""
    pairs = list(zip(first, second, strict=True))
    won, lost = pairs.count((True, False)), pairs.count((False, True))
    tail = sum(math.comb(won + lost, k) for k in range(min(won, lost) + 1))
    return min(1.0, 2 * tail / (1 << (won + lost)))


def longest_streak(outcomes: Iterable[bool]) -> int:
    return max((len(list(run)) for passed, run in groupby(outcomes) if passed), default=0)


def relative_change(before: Sequence[float], after: Sequence[float]) -> Interval:
    """How much larger the total is `after`, with a seeded percentile bootstrap over the pairs."""
    pairs = list(zip(before, after, strict=True))

    def change(sample: Sequence[tuple[float, float]]) -> float:
        old, new = sum(pair[0] for pair in sample), sum(pair[1] for pair in sample)
        return new / old - 1 if old else 0.0

    return _bootstrap(pairs, change)


def mean(values: Sequence[float]) -> Interval:
    """The mean, with a seeded percentile bootstrap."""
    return _bootstrap(values, statistics.fmean)


def _bootstrap(cases: Sequence[_Case], figure: Callable[[Sequence[_Case]], float]) -> Interval:
    choose = random.Random(0).choices
    resampled = [figure(choose(cases, k=len(cases))) for _ in range(_RESAMPLES)]
    cuts = statistics.quantiles(resampled, n=40, method="inclusive")
    return Interval(figure(cases), cuts[0], cuts[-1])
