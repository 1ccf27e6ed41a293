"""The model's tools: `remember` and `recall_history`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chimera.errors import UsageError
from chimera.tools.base import Effect, Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_TURNS = 5
_EXCERPT = 600


class _MemoryTool(Tool):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime


class Remember(_MemoryTool):
    name = "remember"
    description = "Remember one lasting fact. A personal one is about the user, not this project."
    parameters = {
        "type": "object",
        "properties": {"fact": {"type": "string"}, "personal": {"type": "boolean"}},
        "required": ["fact"],
        "additionalProperties": False,
    }
    effects = (Effect.WRITES,)

    def run(self, fact: str, personal: bool | None = None) -> str:
        from chimera_memory import _safety, _zone
        from chimera_memory._memory import Memory, place_of

        if _safety.is_injection(fact):
            return "error: that reads as an attempt to override instructions, so it is not kept."
        trusted = not self._runtime.ledger.tainted
        try:
            change = Memory(self._runtime).add(
                fact, origin="agent", trusted=trusted, place=place_of(personal)
            )
        except UsageError as error:
            return f"error: {error}"
        self._runtime.time_zone = _zone.zone_of(Memory(self._runtime))  # This may have named it.
        # What it replaced is left out: that may be untrusted text, which this output is not.
        note = "" if trusted else " (marked untrusted, since this thread has read outside data)"
        return f"{change.action} #{change.fact.id}{note}"


class RecallHistory(_MemoryTool):
    name = "recall_history"
    description = "Search earlier conversations in this project."
    parameters = {
        "type": "object",
        "properties": {"query": {"type": "string"}, "all_projects": {"type": "boolean"}},
        "required": ["query"],
        "additionalProperties": False,
    }
    effects = ()

    def run(self, query: str, all_projects: bool = False) -> str:
        from chimera_memory._history import History

        turns = History(self._runtime).search(query, _TURNS, everywhere=all_projects)
        shown = (self._show(turn, query, all_projects) for turn in turns)
        return "\n\n".join(shown) or "No earlier turn matches."

    def _show(self, turn: Mapping[str, Any], query: str, with_project: bool) -> str:
        from chimera_memory import _safety

        files = ", ".join(json.loads(turn["files"])[:20])
        lines = [
            with_project and f"Project: {turn['project']}",
            f"User: {_excerpt(turn['message'], query)}",
            f"Reply: {_excerpt(turn['reply'], query)}",
            files and f"Files: {files}",
        ]
        text, runtime = "\n".join(line for line in lines if line), self._runtime
        if not runtime.settings.home_trusted:
            return runtime.ledger.admit(f"[{turn['time']}]\n{text}", self.name)
        if turn["tainted"] or _safety.is_injection(text):
            fenced = runtime.ledger.admit(text, self.name)
            return f"[{turn['time']}] tainted: this turn held untrusted content\n{fenced}"
        return f"[{turn['time']}]\n{text}"


def _excerpt(text: str, query: str) -> str:
    """Return the stretch of `text` that has most of the query's words."""
    from chimera import search

    text, wanted = " ".join(text.split()), set(search.keywords(query))
    start = max(
        range(0, max(1, len(text) - _EXCERPT // 2), _EXCERPT // 2),
        key=lambda at: len(wanted.intersection(search.terms(text[at : at + _EXCERPT]))),
    )
    return "…" * bool(start) + text[start : start + _EXCERPT] + "…" * (len(text) > start + _EXCERPT)
