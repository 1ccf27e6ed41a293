"""The `schedule` tool, which a conversation has, and the question that guards it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from chimera.contracts import TurnHook
from chimera.errors import ChimeraError
from chimera.governance import Action, Check, Level, Verdict
from chimera.tools.base import Effect, Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.turn import Turn


class Schedule(Tool):
    name = "schedule"
    description = (
        "Add, list or cancel reminders and timed tasks. Give `message` to have it sent as it is, "
        "or `task` to have it done then, with no memory of this conversation."
    )
    parameters = {
        "type": "object",
        "properties": {
            "action": {"enum": ["add", "list", "cancel"]},
            "when": {
                "type": "string",
                "description": "On the user's clock: 2030-01-31T17:00, 17:00 (the next), "
                "tomorrow 9:00, friday 9:00, a delay (1h30m), or a cron line to repeat.",
            },
            "message": {"type": "string"},
            "task": {"type": "string"},
            "timezone": {"type": "string", "description": "IANA name, if the user gave one."},
            "id": {"type": "string", "description": "What to cancel."},
        },
        "required": ["action"],
        "additionalProperties": False,
    }
    effects = (Effect.SENDS,)

    def __init__(self, runtime: Runtime, model: str) -> None:
        self._runtime, self._model = runtime, model

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        return () if arguments["action"] == "list" else self.effects

    async def run(self, action: str, id: str | None = None, **given: str | None) -> str:
        from chimera_automation import _reminders

        wish = {name: value.strip() for name, value in given.items() if value}
        try:
            if action == "add":
                return await _reminders.add(self._runtime, model=self._model, **wish)
            if action == "cancel":
                return await _reminders.cancel(self._runtime, id or "")
            return await _reminders.listing(self._runtime)
        except ChimeraError as error:
            return f"error: {error}"


class OfferSchedule(TurnHook):
    """Only a conversation has anywhere to answer later, so no other turn pays for the tool."""

    name = "schedule"

    async def before_step(self, turn: Turn) -> None:
        agent = turn.agent
        if turn.steps or turn.runtime.thread is None or agent.inner or agent.tools is not None:
            return
        if turn.executor.specs():
            turn.executor.add(Schedule(turn.runtime, agent.model))


class AskToSchedule(Check):
    """A job outlives its thread and runs unwatched, so no request can vouch for it in advance."""

    name = "schedule"

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def judge(self, action: Action) -> Verdict | None:
        if isinstance(action.tool, Schedule) and action.effects and self._runtime.ledger.tainted:
            return Verdict(Level.REVIEW, "after untrusted input, it changes what is scheduled")
        return None
