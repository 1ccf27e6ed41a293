"""The opt-in `decide` tool."""

from __future__ import annotations

import json
from typing import Any

from chimera.errors import ChimeraError
from chimera.runtime import Runtime
from chimera.tools.base import Tool


class DecideTool(Tool):
    name = "decide"
    description = "Get probabilities for a yes/no, choice or score question about a text."
    parameters = {
        "type": "object",
        "properties": {
            "question": {"type": "string"},
            "state": {"type": "string", "description": "The text."},
            "kind": {"enum": ["yes_no", "choice", "score"]},
            "options": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["question"],
        "additionalProperties": False,
    }
    effects = ()

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def run(self, **arguments: Any) -> str:
        try:
            outcome = await self._runtime.invoke("decide", arguments)
        except ChimeraError as error:
            return f"error: {error}"
        return json.dumps(outcome.data, ensure_ascii=False)
