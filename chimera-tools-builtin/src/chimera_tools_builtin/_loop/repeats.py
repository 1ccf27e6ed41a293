"""Noticing a call that keeps failing the same way."""

from __future__ import annotations

import json
from collections import Counter
from typing import TYPE_CHECKING

from chimera.contracts import TurnHook

if TYPE_CHECKING:
    from chimera.events import ToolFinished
    from chimera.turn import Turn

_POINT_OUT_AT = 3
_GIVE_UP_AT = 6


class Repeats(TurnHook):
    """Counts equal calls with equal failures. Changing a file starts every count afresh."""

    name = "repeats"

    async def after_tool(self, turn: Turn, result: ToolFinished) -> str | None:
        failures: Counter[str] = turn.state.setdefault(self.name, Counter())
        if result.changed:
            failures.clear()
        if result.ok:
            return None
        # A word with a digit in it, such as a duration or an id, may differ each time.
        said = [word for word in result.output.split() if not any(map(str.isdigit, word))]
        failure = json.dumps([result.tool, result.arguments, result.reason, said], sort_keys=True)
        failures[failure] += 1
        count = failures[failure]
        if count >= _GIVE_UP_AT:
            turn.give_up(f"Stopped unfinished: {result.tool} failed the same way {count} times.")
        if count < _POINT_OUT_AT:
            return None
        return (
            f"This exact call has now failed {count} times in the same way. Do something "
            f"different, or say what stops you. The turn ends at {_GIVE_UP_AT}."
        )
