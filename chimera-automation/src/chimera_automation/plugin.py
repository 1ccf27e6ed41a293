"""The entry module. Every model call imports it to look for a store, so it stays light."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_automation import _options

if TYPE_CHECKING:
    from chimera.contracts import Capability, Diagnostic, TurnHook
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.spending import SpendStore
    from chimera.threads import ThreadStore


@hookimpl
def chimera_capabilities() -> list[Capability]:
    from chimera_automation._capabilities import CAPABILITIES

    return list(CAPABILITIES)


@hookimpl
def chimera_turn_hooks() -> list[TurnHook]:
    from chimera_automation._schedule_tool import OfferSchedule

    return [OfferSchedule()]


@hookimpl
def chimera_spend_stores(runtime: Runtime) -> list[SpendStore]:
    if not runtime.settings[_options.DATABASE_URL]:
        return []
    from chimera_automation import _database, _spending

    return [_spending.PostgresSpendStore(_database.of(runtime))]


@hookimpl
def chimera_thread_stores(runtime: Runtime) -> list[ThreadStore]:
    if not (url := runtime.settings[_options.DATABASE_URL]):
        return []
    from chimera_automation import _database
    from chimera_automation._threads import PostgresThreadStore as Store

    db = _database.of(runtime)
    return [runtime.shared("automation.threads", lambda: Store(db, url), Store.close)]


@hookimpl
def chimera_diagnostics() -> list[Diagnostic]:
    from chimera_automation._diagnostic import Automation

    return [Automation()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return list(_options.SETTINGS)
