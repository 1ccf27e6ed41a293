"""The entry module of the one check that this distribution has: shell hooks before a tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.governance import Check
    from chimera.runtime import Runtime


@hookimpl
def chimera_governance_checks(runtime: Runtime) -> list[Check]:
    from chimera_tools_builtin._custom.hooks import BeforeTool

    return [BeforeTool(runtime)]
