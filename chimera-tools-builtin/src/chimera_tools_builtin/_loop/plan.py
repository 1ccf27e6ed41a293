"""The `plan` tool: a list of steps that the person sees being ticked off."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.events import Report
from chimera.text import one_line
from chimera.tools.base import Tool, ToolResult

if TYPE_CHECKING:
    from chimera.turn import Turn


class Plan(Tool):
    name = "plan"
    description = "For long work, show your steps. Call again with how many are done."
    parameters = {
        "type": "object",
        "properties": {
            "steps": {"type": "array", "items": {"type": "string"}, "maxItems": 50},
            "done": {"type": "integer", "minimum": 0},
        },
    }
    effects = ()
    concurrent = False

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._steps: list[str] = []

    async def run(self, steps: list[str] | None = None, done: int = 0) -> ToolResult:
        if steps:
            self._steps = [one_line(self._turn.runtime.settings.redact(step)) for step in steps]
        if not self._steps:
            return ToolResult("There is no plan yet in this turn. Give its steps.", error=True)
        done = min(int(done), len(self._steps))
        lines = [f"[x] {step}" for step in self._steps[:done]]
        lines += [f"[ ] {step}" for step in self._steps[done:]]
        text = "\n".join(lines)
        self._turn.state[self.name] = text
        self._turn.runtime.emit(Report("plan", text, {"steps": self._steps, "done": done}))
        return ToolResult(f"{done} of {len(self._steps)} steps are done.")
