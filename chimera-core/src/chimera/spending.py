"""Ceilings, running totals, and the contract for where receipts are kept."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from chimera.hookspecs import Contribution
from chimera.models import Receipt


def dollars(usd: float) -> str:
    """Write an amount with enough digits that a real cost never reads as zero."""
    digits = 4 if usd <= 0 else max(4, 1 - math.floor(math.log10(usd)))
    return f"${usd:.{digits}f}"


@dataclass
class Tally:
    """A sum of receipts. Calls with no known price are counted apart, never as zero."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    usd: float = 0.0
    unpriced_calls: int = 0
    estimated_usd: float = 0.0
    """The part of `usd` that is an upper estimate, because no usage was reported."""

    @classmethod
    def of(cls, receipts: Iterable[Receipt]) -> Tally:
        tally = cls()
        for receipt in receipts:
            tally.add(receipt)
        return tally

    def add(self, receipt: Receipt) -> None:
        used = receipt.outcome not in ("failed", "note")
        self.calls += used
        self.input_tokens += receipt.input_tokens
        self.output_tokens += receipt.output_tokens
        self.cached_tokens += receipt.cached_tokens
        self.usd = round(self.usd + (receipt.usd or 0), 12)
        self.unpriced_calls += used and receipt.usd is None
        if receipt.estimated:
            self.estimated_usd = round(self.estimated_usd + (receipt.usd or 0), 12)

    @property
    def cost(self) -> str:
        if self.unpriced_calls and self.unpriced_calls == self.calls:
            return "unavailable"
        text = dollars(self.usd)
        if self.estimated_usd:
            text += f" ({dollars(self.estimated_usd)} of it estimated)"
        if self.unpriced_calls:
            text += f" and {self.unpriced_calls} unpriced"
        return text

    def __str__(self) -> str:
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        calls = f" · {self.calls} calls" if self.calls > 1 else ""
        tokens = f"{self.input_tokens:,} in{cached}, {self.output_tokens:,} out"
        return f"tokens: {tokens}{calls} · cost: {self.cost}"


class Budget:
    """A running total with an optional ceiling. What it spends, its parents spend too."""

    def __init__(
        self, limit: float | None = None, *, spent: float = 0.0, parent: Budget | None = None
    ) -> None:
        self.limit = limit
        self.total = Tally()
        self.stages: dict[str, Tally] = {}
        self._spent_before = spent
        self._held = 0.0
        self._parent = parent
        self._last_run_id: str | None = None

    @property
    def spent(self) -> float:
        return self._spent_before + self.total.usd

    @property
    def left(self) -> float | None:
        """What the tightest ceiling above this one leaves, or None if there is none."""
        rooms = [max(0.0, b.limit - b.spent) for b in self._chain() if b.limit is not None]
        return min(rooms, default=None)

    def _free(self) -> float:
        rooms = [b.limit - b.spent - b._held for b in self._chain() if b.limit is not None]
        return min(rooms, default=math.inf)

    def _hold(self, usd: float) -> None:
        for budget in self._chain():
            budget._held = round(budget._held + usd, 12)

    def _add(self, receipt: Receipt) -> None:
        for budget in self._chain():
            budget.total.add(receipt)
            budget._last_run_id = receipt.run_id
            budget.stages.setdefault(receipt.stage, Tally()).add(receipt)

    def _chain(self) -> Iterator[Budget]:
        budget: Budget | None = self
        while budget:
            yield budget
            budget = budget._parent


class SpendStore(Contribution, ABC):
    """Keeps receipts, and the day's total for every process that shares it.

    Methods are called on worker threads. A receipt's day is the first ten characters of `time`.
    """

    hook = "spend_stores"

    @abstractmethod
    def reserve(self, hold: str, day: str, cap: float, least: float, most: float) -> float | None:
        """Atomically set aside as much of `most` as the cap leaves after receipts and holds.

        Return the amount, or None if it would be under `least`. A hold that is still open after
        an hour belongs to a dead process, and from then on counts as `least`.
        """

    @abstractmethod
    def settle(self, hold: str | None, receipt: Receipt | None) -> None:
        """Store the receipt and release the hold."""

    @abstractmethod
    def spent(self, day: str) -> float:
        """Return the sum of a day's receipts."""

    @abstractmethod
    def receipts(self) -> Iterator[Receipt]:
        """Yield every receipt, oldest first."""
