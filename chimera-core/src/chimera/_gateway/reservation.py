"""Setting money aside before a request is sent."""

from __future__ import annotations

import asyncio
import math
import os
import time
from datetime import date
from typing import TYPE_CHECKING

from chimera import _options, blocking
from chimera._gateway.store import FileSpendStore
from chimera.errors import BudgetError, UsageError
from chimera.events import ModelCalled
from chimera.models import Price, Receipt
from chimera.spending import dollars

if TYPE_CHECKING:
    from chimera.runtime import Runtime

SHORTEST_REPLY = 16
"""Some providers take no lower limit, so this much is always held."""
_FAIR_REPLY = 1024
_PATIENCE_SECONDS = 120.0


class Reservation:
    """The money held for one request, which is none until `take`. Always `settle` it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._budget, self._store = runtime.budget, runtime.spending
        self._daily_cap = runtime.settings[_options.DAILY_USD_CAP]
        self._usd = 0.0
        self._hold: str | None = None

    @property
    def needed(self) -> bool:
        return self._budget.left is not None or self._daily_cap is not None

    async def take(self, model: str, price: Price | None, prompt: int, reply: int) -> int | None:
        """Hold the cost of `prompt` tokens, and of as many of `reply` as the ceilings leave.

        Return how many that is, or None for a free model. While requests in flight hold what
        this one needs, it waits: they rarely use all they hold.
        """
        if price is None:
            raise UsageError(
                f"A spending ceiling cannot hold, because the price of {model} is unknown. "
                f"Set CHIMERA_PRICES='{model}=INPUT/OUTPUT', in dollars per million tokens."
            )
        if not (price.input or price.output):
            return None
        prompt_usd = prompt * max(price.input, price.cache_write or 0) / 1e6
        token_usd = price.output / 1e6
        shortest = prompt_usd + SHORTEST_REPLY * token_usd
        fair = prompt_usd + min(reply, _FAIR_REPLY) * token_usd
        most = max(shortest, prompt_usd + reply * token_usd)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            day = date.today().isoformat()
            left, ceiling = await self._tightest_ceiling(day)
            if left < shortest:
                raise BudgetError(
                    f"The call was not sent: it needs up to {dollars(shortest)}, and {ceiling} "
                    f"leaves {dollars(max(left, 0))}. Raise the ceiling to go on."
                )
            if await self._try(day, max(shortest, min(fair, left * 0.999)), most):
                break
            if time.monotonic() > deadline:
                raise BudgetError(f"The call was not sent: others hold what {ceiling} leaves.")
            await asyncio.sleep(0.05)
        if not token_usd:
            return reply
        return min(reply, int((self._usd - prompt_usd) / token_usd + 1e-6))

    async def settle(self, receipt: Receipt | None) -> None:
        """Count the receipt, if there is one, and release what was held."""
        self._set_held(0.0)
        if receipt:
            self._budget._add(receipt)
        try:
            if not self._hold and isinstance(self._store, FileSpendStore):
                self._store.settle(None, receipt)  # One appended line costs less than a thread.
            elif receipt or self._hold:
                # Shielded, so that a cancelled call still leaves its receipt.
                await asyncio.shield(asyncio.to_thread(self._store.settle, self._hold, receipt))
        finally:
            if receipt:
                self._runtime.emit(ModelCalled(receipt))

    async def _tightest_ceiling(self, day: str) -> tuple[float, str]:
        """Return what it leaves, and its name."""
        left = self._budget.left
        ceilings = [(math.inf if left is None else left, "--max-usd")]
        if self._daily_cap is not None:
            spent = await asyncio.to_thread(self._store.spent, day)
            ceilings.append((self._daily_cap - spent, "CHIMERA_DAILY_USD_CAP"))
        return min(ceilings)

    async def _try(self, day: str, least: float, most: float) -> bool:
        amount, cap = min(most, self._budget._free()), self._daily_cap
        if amount < least:
            return False
        self._set_held(amount)
        if cap is None:
            return True
        hold = self._hold = os.urandom(8).hex()
        try:
            granted = await blocking.in_thread(
                lambda: self._store.reserve(hold, day, cap, least, amount), grace=None
            )
        except BaseException:
            await self.settle(None)
            raise
        self._set_held(granted or 0.0)
        return granted is not None

    def _set_held(self, usd: float) -> None:
        self._budget._hold(usd - self._usd)
        self._usd = usd


def blank_receipt(runtime: Runtime, model: str, stage: str, outcome: str) -> Receipt:
    return Receipt(
        model=model, outcome=outcome, command=runtime.command, stage=stage, thread=runtime.thread
    )
