"""Setting money aside before a request is sent."""

from __future__ import annotations

import asyncio
import math
import os
import time
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking
from chimera._gateway import ceilings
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
        self._budgets, self._days = ceilings.budgets(runtime), ceilings.days(runtime)
        self._usd = 0.0

    @property
    def needed(self) -> bool:
        limited = any(budget.left is not None for budget in self._budgets.values())
        return limited or any(daily.cap is not None for daily in self._days)

    async def take(self, model: str, price: Price | None, prompt: int, reply: int) -> int | None:
        """Hold the cost of `prompt` tokens, and of as many of `reply` as the ceilings leave.

        Return how many that is, or None for a free model. While requests in flight hold what
        this one needs, it waits: they rarely use all they hold.
        """
        if price is None:
            managed = self._runtime.settings.managed
            if "CHIMERA_PRICES" in managed.fixed:
                raise UsageError(
                    f"A managed ceiling cannot hold, because the price of {model} is unknown. "
                    f"Your administrator can set CHIMERA_PRICES in {managed.path}."
                )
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
            for budget in self._budgets.values():
                budget._add(receipt)
        try:
            if all(not day.hold and isinstance(day.store, FileSpendStore) for day in self._days):
                self._store(receipt)  # One appended line costs less than a thread.
            elif receipt or any(daily.hold for daily in self._days):
                # Shielded, so that a cancelled call still leaves its receipt.
                await asyncio.shield(asyncio.to_thread(self._store, receipt))
        finally:
            if receipt:
                self._runtime.emit(ModelCalled(receipt))

    def _store(self, receipt: Receipt | None) -> None:
        # The managed count first: a store that the user chose must not make it miss a call.
        for daily in reversed(self._days):
            daily.store.settle(daily.hold, receipt)
            daily.hold = None

    async def _tightest_ceiling(self, day: str) -> tuple[float, str]:
        """Return what it leaves, and its name."""
        rooms = [(math.inf, "")]
        for name, budget in self._budgets.items():
            if budget.left is not None:
                rooms.append((budget.left, name))
        for daily in self._days:
            if daily.cap is not None:
                spent = await asyncio.to_thread(daily.store.spent, day)
                rooms.append((daily.cap - spent, daily.name))
        return min(rooms)

    async def _try(self, day: str, least: float, most: float) -> bool:
        amount = min(most, *(budget._free() for budget in self._budgets.values()))
        if amount < least:
            return False
        self._set_held(amount)
        for daily in self._days:
            if daily.cap is None:
                continue
            daily.hold = os.urandom(8).hex()
            reserve = partial(daily.store.reserve, daily.hold, day, daily.cap, least, self._usd)
            try:
                granted = await blocking.in_thread(reserve, grace=None)
            except BaseException:
                await self.settle(None)
                raise
            if granted is None:
                daily.hold = None
                await self.settle(None)
                return False
            self._set_held(granted)
        return True

    def _set_held(self, usd: float) -> None:
        for budget in self._budgets.values():
            budget._hold(usd - self._usd)
        self._usd = usd


def blank_receipt(runtime: Runtime, model: str, stage: str, outcome: str) -> Receipt:
    return Receipt(
        model=model,
        outcome=outcome,
        command=runtime.command,
        stage=stage,
        thread=runtime.thread,
        run_id=runtime.run_id,
    )
