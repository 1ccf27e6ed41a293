"""Setting money aside before a call is sent."""

from __future__ import annotations

import asyncio
import math
import os
import time
from dataclasses import dataclass
from datetime import date

from chimera import blocking
from chimera._gateway.store import FileSpendStore
from chimera.errors import BudgetError
from chimera.models import Price, Receipt
from chimera.spending import Budget, SpendStore, dollars

_SHORTEST_REPLY = 16
_FAIR_REPLY = 1024
_PATIENCE_SECONDS = 120.0


@dataclass
class Reservation:
    """Money held for one request. `max_tokens` is the reply that it pays for."""

    budget: Budget
    store: SpendStore
    usd: float = 0.0
    hold: str | None = None
    max_tokens: int | None = None

    async def settle(self, receipt: Receipt | None) -> None:
        self.budget._hold(-self.usd)
        self.usd = 0.0
        if receipt:
            self.budget._add(receipt)
        if not self.hold and isinstance(self.store, FileSpendStore):
            self.store.settle(None, receipt)  # One appended line costs less than a thread.
        elif receipt or self.hold:
            # Shielded, so that an interrupted call still leaves its receipt.
            await asyncio.shield(asyncio.to_thread(self.store.settle, self.hold, receipt))


async def reserve(
    budget: Budget, store: SpendStore, cap: float | None, price: Price, prompt: int, reply: int
) -> Reservation:
    """Hold the cost of the prompt and of as much of `reply` tokens as the ceilings leave.

    While calls in flight hold what this one needs, it waits: they rarely use all they hold.
    """
    prompt_usd = prompt * max(price.input, price.cache_write or 0) / 1e6
    shortest, fair, most = (
        prompt_usd + min(tokens, reply) * price.output / 1e6
        for tokens in (_SHORTEST_REPLY, _FAIR_REPLY, reply)
    )
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        day = date.today().isoformat()
        own = math.inf if budget.left is None else budget.left
        daily = math.inf if cap is None else cap - await asyncio.to_thread(store.spent, day)
        ceiling = "CHIMERA_DAILY_USD_CAP" if daily < own else "--max-usd"
        if (left := min(own, daily)) < shortest:
            raise BudgetError(
                f"The call was not sent: it needs up to {dollars(shortest)}, and {ceiling} "
                f"leaves {dollars(max(left, 0))}. Raise the ceiling to go on."
            )
        least = max(shortest, min(fair, left * 0.999))
        held = Reservation(budget, store)
        if await _take(held, day, cap, least, most):
            room = (held.usd - prompt_usd) * 1e6 / price.output if price.output else reply
            held.max_tokens = min(reply, int(room + 1e-6))
            return held
        if time.monotonic() > deadline:
            raise BudgetError(f"The call was not sent: others hold what {ceiling} leaves.")
        await asyncio.sleep(0.05)


async def _take(held: Reservation, day: str, cap: float | None, least: float, most: float) -> bool:
    amount = min(most, held.budget._free())
    if amount < least:
        return False
    held.usd = amount
    held.budget._hold(amount)
    if cap is None:
        return True
    hold = held.hold = os.urandom(8).hex()
    try:
        granted = await blocking.in_thread(
            lambda: held.store.reserve(hold, day, cap, least, amount), grace=None
        )
    except BaseException:
        await held.settle(None)
        raise
    held.usd = granted or 0.0
    held.budget._hold(held.usd - amount)
    return granted is not None
