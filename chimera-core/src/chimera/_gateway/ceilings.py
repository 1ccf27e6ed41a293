"""The ceilings that a call must fit under: the user's own, and the managed ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from chimera import _managed_folder, _options
from chimera._gateway.store import FileSpendStore

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.spending import Budget, SpendStore


@dataclass(eq=False, repr=False)
class Daily:
    """A store of receipts, its cap if it has one, and what one call holds in it."""

    name: str
    store: SpendStore
    cap: float | None
    hold: str | None = None


def budgets(runtime: Runtime) -> dict[str, Budget]:
    """Return the running totals, each under the name of its ceiling."""
    found = {"--max-usd": runtime.budget}
    if runtime._run_budget.limit is not None:
        found["the managed ceiling for a run"] = runtime._run_budget
    return found


def days(runtime: Runtime) -> list[Daily]:
    settings = runtime.settings
    found = [Daily("CHIMERA_DAILY_USD_CAP", runtime.spending, settings[_options.DAILY_USD_CAP])]
    if settings.managed.daily_usd is not None:
        # Not in the home, or another folder or CHIMERA_HOME would begin the day afresh.
        store = FileSpendStore(_managed_folder.spending_folder())
        found.append(Daily("the managed ceiling for a day", store, settings.managed.daily_usd))
    return found
