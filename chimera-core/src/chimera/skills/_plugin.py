"""The hooks through which the agent is offered skills and tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.contracts import ContextSource
    from chimera.settings import Setting


@hookimpl
def chimera_context_sources() -> list[ContextSource]:
    from chimera.skills._library import Offers

    return [Offers()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera import _toolbox

    return [_toolbox.COMPACT_SCHEMAS, _toolbox.MAX_TOOLS]
