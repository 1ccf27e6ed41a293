"""The route of the Cost screen: the receipts, added up four ways."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

from starlette.requests import Request

from chimera import blocking, inventory
from chimera.errors import UsageError
from chimera.models import Receipt
from chimera.spending import Tally
from chimera.threads import thread_store
from chimera_server._app.routing import Routes
from chimera_server._app.sessions import Sessions

_PERIODS = ("7", "30", "90")
_MOST_ROWS = 12
_GROUPS = ("model", "command", "thread")


def routes(sessions: Sessions) -> Routes:
    runtime = sessions.runtime

    async def cost(request: Request) -> object:
        if (period := request.query_params.get("days", "30")) not in _PERIODS:
            raise UsageError(f"days is one of {', '.join(_PERIODS)}.")
        store = runtime.spending
        found = await blocking.in_thread(lambda: _add_up(store.receipts(), int(period)))
        rows = {row["name"]: row for row in found["thread"]}
        async for stored in thread_store(runtime).threads():
            if stored.id in rows:
                own = stored.first.get("scope") == runtime.scope
                rows[stored.id].update(title=await sessions.title(stored), own=own)
        cap = runtime.settings[inventory.settings(runtime)["CHIMERA_DAILY_USD_CAP"]]
        return {**found, "daily_cap": cap, "thread_cap": sessions.options.max_usd}

    return {"GET /api/cost": cost}


def _add_up(receipts: Iterable[Receipt], period: int) -> dict[str, Any]:
    today = date.today()
    days = {str(today - timedelta(back)): Tally() for back in reversed(range(period))}
    groups = {group: defaultdict[str, Tally](Tally) for group in _GROUPS}
    total, lifetime = Tally(), defaultdict[str | None, Tally](Tally)
    for receipt in receipts:
        lifetime[receipt.thread].add(receipt)
        if (day := days.get(receipt.time[:10])) is not None:
            for tally in (day, total, *(groups[g][getattr(receipt, g) or ""] for g in _GROUPS)):
                tally.add(receipt)
    ranked = {group: _ranked(tallies) for group, tallies in groups.items()}
    for row in ranked["thread"]:  # A thread's ceiling counts its whole life, not just the period.
        if row["name"]:
            row["lifetime_usd"] = lifetime[row["name"]].usd
    return {"total": asdict(total), "day": [_row(*pair) for pair in days.items()], **ranked}


def _ranked(tallies: Mapping[str, Tally]) -> list[dict[str, Any]]:
    """Return the dearest, and the others in one row, so that the rows add up to the total."""
    used = [_row(name, tally) for name, tally in tallies.items() if tally.calls]
    used.sort(key=lambda row: (-row["usd"], -row["calls"]))
    if len(used) <= _MOST_ROWS:
        return used
    rest = used[_MOST_ROWS - 1 :]
    sums = {field: sum(row[field] for row in rest) for field in asdict(Tally())}
    return [*used[: _MOST_ROWS - 1], {"name": "", "title": f"{len(rest):,} others", **sums}]


def _row(name: str, tally: Tally) -> dict[str, Any]:
    return {"name": name, **asdict(tally)}
