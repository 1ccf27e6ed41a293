"""The entry module for governance."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_fusion import _settings

if TYPE_CHECKING:
    from chimera.governance import Check
    from chimera.runtime import Runtime

CHIMERA_HOOK_API = 1


@hookimpl
def chimera_governance_checks(runtime: Runtime) -> list[Check]:
    if not runtime.settings[_settings.DECIDE_REVIEW]:
        return []
    from chimera_fusion._decisions.review import Review

    return [Review(runtime)]
