"""Giving a turn the tools that act on the turn itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.contracts import TurnHook
from chimera_tools_builtin._loop.ask import AskUser
from chimera_tools_builtin._loop.delegate import Delegate
from chimera_tools_builtin._loop.plan import Plan

if TYPE_CHECKING:
    from chimera.turn import Turn


class TurnTools(TurnHook):
    """An agent that was given a list of tools gets none of these, and nor does a small model."""

    name = "turn tools"

    async def before_step(self, turn: Turn) -> None:
        if turn.steps or turn.agent.tools is not None or turn.model_info.small:
            return
        turn.executor.add(Delegate(turn))
        turn.executor.add(Plan(turn))
        if turn.runtime.approver.takes_inquiries:
            turn.executor.add(AskUser(turn.runtime))
