"""The governance entry module. If it fails to load, no tool runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_automation._schedule_tool import AskToSchedule

if TYPE_CHECKING:
    from chimera.governance import Check
    from chimera.runtime import Runtime


@hookimpl
def chimera_governance_checks(runtime: Runtime) -> list[Check]:
    return [AskToSchedule(runtime)]
