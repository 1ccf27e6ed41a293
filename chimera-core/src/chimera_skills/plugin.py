"""The hooks through which the agent is offered skills and tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.contracts import ContextSource, TurnHook
    from chimera.settings import Setting


@hookimpl
def chimera_context_sources() -> list[ContextSource]:
    from chimera_skills._library import Offers

    return [Offers()]


@hookimpl
def chimera_turn_hooks() -> list[TurnHook]:
    from chimera_skills._tool import SkillTool
    from chimera_skills._toolbox import ToolSearch

    return [ToolSearch(), SkillTool()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera_skills import _toolbox

    return [_toolbox.COMPACT_SCHEMAS, _toolbox.MAX_TOOLS]
