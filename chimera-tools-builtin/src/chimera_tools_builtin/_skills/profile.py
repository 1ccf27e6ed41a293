"""A table's figures, as short text."""

from __future__ import annotations

import contextlib
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations, islice

from chimera_tools_builtin._base import clipped
from chimera_tools_builtin._skills.tables import Column

_MAX_GROUPS = 12
_MAX_CROSSED = 6
_SAMPLE_ROWS = 5


def describe(table: list[Column]) -> str:
    numeric = [column for column in table if column.numbers][:_MAX_CROSSED]
    lines = [f"{len(table[0].cells)} rows, {len(table)} columns", *map(_column, table)]
    lines += [*_correlations(numeric), *islice(_groups(table, numeric), 3 * _MAX_CROSSED)]
    return clipped("\n".join(lines), 20_000)


def sample(table: list[Column]) -> str:
    rows = zip(*([column.name, *column.cells[:_SAMPLE_ROWS]] for column in table), strict=True)
    lines = [" | ".join(_short(cell or "") for cell in row) for row in rows]
    return clipped("\n".join(["The first rows:", *lines]), 4000)


def _column(column: Column) -> str:
    missing = f", {column.cells.count(None)} missing" if None in column.cells else ""
    if values := [value for value in column.numbers or () if value is not None]:
        figures = {
            "sum": math.fsum(values),
            "mean": statistics.fmean(values),
            "median": statistics.median(values),
            "min": min(values),
            "max": max(values),
            **({"stdev": statistics.stdev(values)} if len(values) > 1 else {}),
        }
        shown = ", ".join(f"{name} {_number(value)}" for name, value in figures.items())
        return f"{column.name} (numbers{missing}): {shown}"
    counts = Counter(filter(None, column.cells))
    top = ", ".join(f"{_short(value)} ({count})" for value, count in counts.most_common(5))
    return f"{column.name} (text{missing}): {len(counts)} distinct; commonest {top or 'none'}"


def _correlations(numeric: list[Column]) -> Iterator[str]:
    for one, other in combinations(numeric, 2):
        both = zip(one.numbers or (), other.numbers or (), strict=True)
        pairs = [(x, y) for x, y in both if x is not None and y is not None]
        with contextlib.suppress(statistics.StatisticsError):  # A constant column has none.
            value = statistics.correlation([x for x, _ in pairs], [y for _, y in pairs])
            if len(pairs) > 2:
                yield f"correlation of {one.name} and {other.name}: {value:.2f}"


def _groups(table: list[Column], numeric: list[Column]) -> Iterator[str]:
    for by in (c for c in table if not c.numbers and 1 < len({*c.cells} - {None}) <= _MAX_GROUPS):
        for column in numeric:
            groups = defaultdict(list)
            for key, value in zip(by.cells, column.numbers or (), strict=True):
                if value is not None:
                    groups[key or "(missing)"].append(value)
            shown = (
                f"{_short(key)} {_number(math.fsum(v))} ({_number(statistics.fmean(v))})"
                for key, v in sorted(groups.items(), key=lambda group: -sum(group[1]))
            )
            yield f"sum (mean) of {column.name} by {by.name}: {', '.join(shown)}"


def _number(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 1 else f"{value:.4f}".rstrip("0").rstrip(".")


def _short(text: str) -> str:
    return " ".join(text.split())[:60]
