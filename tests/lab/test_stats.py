"""The statistics, against SciPy and statsmodels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import confint_proportions_2indep

from chimera_lab import _stats
from chimera_lab._stats import Rate

rates = st.integers(1, 500).flatmap(lambda n: st.builds(Rate, st.integers(0, n), st.just(n)))
cells = st.tuples(*[st.integers(0, 40)] * 4).filter(sum)


def paired(both, only_first, only_second, neither):
    first = [True] * (both + only_first) + [False] * (only_second + neither)
    second = [True] * both + [False] * only_first + [True] * only_second + [False] * neither
    return first, second


@given(rates)
def test_wilson_intervals_here_and_in_memory(rate):
    expected = stats.binomtest(rate.hits, rate.total).proportion_ci(method="wilson")
    assert (rate.interval.low, rate.interval.high) == pytest.approx(tuple(expected), abs=1e-9)


@given(rates, rates)
def test_the_difference_of_two_rates(a, b):
    expected = confint_proportions_2indep(a.hits, a.total, b.hits, b.total, method="newcomb")
    found = _stats.difference(a, b)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-9)


@given(cells)
@settings(max_examples=50)
def test_mcnemar(table):
    expected = mcnemar([table[:2], table[2:]], exact=True).pvalue
    assert _stats.mcnemar(*paired(*table)) == pytest.approx(expected)


def test_unrelated_pairs_give_the_interval_of_independent_samples():
    found = _stats.paired_difference(*paired(12, 18, 4, 6))
    expected = confint_proportions_2indep(30, 40, 16, 40, method="newcomb")
    assert (found.value, found.low, found.high) == pytest.approx((0.35, *expected))


@pytest.mark.parametrize("chances", [(0.5, 0.2, 0.05, 0.25), (0.2, 0.3, 0.3, 0.2)])
def test_the_paired_interval_covers_the_truth_95_times_in_100(chances):
    """Neither library has this interval, so its exact coverage is summed over every table."""
    n, truth = 20, chances[1] - chances[2]
    tables = [
        (a, b, c, n - a - b - c)
        for a in range(n + 1)
        for b in range(n + 1 - a)
        for c in range(n + 1 - a - b)
    ]
    found = (_stats.paired_difference(*paired(*table)) for table in tables)
    covered = [interval.low <= truth <= interval.high for interval in found]
    assert 0.94 < stats.multinomial.pmf(tables, n, chances)[covered].sum() < 0.975


def test_the_bootstrap_of_a_total():
    random = np.random.default_rng(0)
    before = random.integers(50, 500, 40)
    after = before + random.integers(0, 200, 40)
    expected = stats.bootstrap(
        (before, after),
        lambda old, new, axis: new.sum(axis) / old.sum(axis) - 1,
        paired=True,
        method="percentile",
        rng=random,
    ).confidence_interval
    found = _stats.relative_change(before.tolist(), after.tolist())
    assert found.value == after.sum() / before.sum() - 1
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.01)


def test_the_bootstrap_of_a_mean():
    random = np.random.default_rng(0)
    values = random.integers(50, 500, 40)
    expected = stats.bootstrap((values,), np.mean, method="percentile", rng=random)
    found = _stats.mean(values.tolist())
    assert found.value == values.mean()
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval), rel=0.02)


def test_no_observations():
    assert (Rate(0, 0).interval.low, Rate(0, 0).interval.high) == (0, 1)
    assert _stats.longest_streak([]) == _stats.longest_streak([False]) == 0
    assert _stats.relative_change([0], [0]).value == 0
