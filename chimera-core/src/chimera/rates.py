"""How far a counted rate can be trusted."""

from __future__ import annotations

import math

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations.


def wilson(hits: int, total: int) -> tuple[float, float]:
    """Return the ends of Wilson's 95% interval. With no observations, every rate is possible."""
    if not total:
        return 0.0, 1.0
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    low, high = (centre - spread) / (total + _Z**2), (centre + spread) / (total + _Z**2)
    # Rounding would leave these ends a hair short.
    if hits == 0:
        low = 0.0
    if hits == total:
        high = 1.0
    return low, high
