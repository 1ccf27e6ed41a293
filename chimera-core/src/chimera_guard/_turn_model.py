"""Tells the checks which model the running turn uses."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

from chimera.contracts import TurnHook

if TYPE_CHECKING:
    from chimera.turn import Turn

turn_model: ContextVar[str] = ContextVar("turn_model", default="")
"""Its slug, or "" for the default model."""


class TurnModel(TurnHook):
    name = "turn-model"

    async def before_step(self, turn: Turn) -> None:
        turn_model.set(turn.agent.model)
