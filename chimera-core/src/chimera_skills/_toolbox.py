"""Which tools the model is shown at a step, and in what form."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera.contracts import TurnHook
from chimera.models import ToolSpec
from chimera.settings import Setting, boolean, count
from chimera.tools.base import Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.turn import Turn

COMPACT_SCHEMAS = Setting(
    "CHIMERA_COMPACT_SCHEMAS",
    boolean,
    False,
    "Send tool schemas without examples, titles, defaults and long prose.",
    harmless=True,
)
MAX_TOOLS = Setting(
    "CHIMERA_MAX_TOOLS",
    count,
    40,
    "Past this many tools, the model searches for them. 0 always sends them all.",
    harmless=True,
)

_FOUND_AT_ONCE = 5
_ALSO_NAMED = 10
_MAX_FOUND = 30
_MAX_FAMILIES = 30
_LOADED = "You can now call: "


class ToolSearch(TurnHook):
    """When there are too many tools to show, holds some back until the model searches for them."""

    name = "tool search"

    async def before_step(self, turn: Turn) -> None:
        if self.name not in turn.state:
            turn.state[self.name] = _Toolbox(turn)

    async def offer_tools(self, turn: Turn, tools: Sequence[ToolSpec]) -> Sequence[ToolSpec]:
        toolbox: _Toolbox = turn.state[self.name]
        return toolbox.shown(tools)


class _Toolbox:
    """One turn's tools. What is shown changes only on a find, so prompt caches keep working."""

    def __init__(self, turn: Turn) -> None:
        self._compacting = turn.runtime.settings[COMPACT_SCHEMAS]
        self._compacted: dict[str, ToolSpec] = {}
        self._found: list[str] = []
        self._waiting = _held_back(turn.runtime, turn.executor.specs())
        if not self._waiting:
            return
        if not turn.executor.add(_Search(self, self._waiting)):
            self._waiting = {}  # The model could never find them.
        for message in turn.messages:
            if message.role == "tool" and message.content.startswith(_LOADED):
                self.load(message.content.partition("\n")[0].removeprefix(_LOADED).split(", "))

    def shown(self, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
        """Return those of `tools` that are not held back, and then those that were found."""
        by_name = {tool.name: tool for tool in tools}
        shown = [tool for tool in tools if tool.name not in self._waiting]
        shown += [by_name[name] for name in self._found if name in by_name]
        if self._compacting:
            return [self._compact(tool) for tool in shown]
        return shown

    def load(self, names: Iterable[str]) -> None:
        """Show these tools too. Past the limit, the oldest of the others make room."""
        wanted = [name for name in names if name in self._waiting][:_MAX_FOUND]
        self._found = list(dict.fromkeys([*self._found, *wanted]))
        others = [name for name in self._found if name not in wanted]
        while len(self._found) > _MAX_FOUND:
            self._found.remove(others.pop(0))

    def _compact(self, tool: ToolSpec) -> ToolSpec:
        from chimera.schemas import compact

        if tool.name not in self._compacted:
            self._compacted[tool.name] = replace(tool, parameters=compact(tool.parameters))
        return self._compacted[tool.name]


def _held_back(runtime: Runtime, specs: Sequence[ToolSpec]) -> dict[str, ToolSpec]:
    """Keep whole tool packs in view, smallest first, while they fit. Mounted tools all wait."""
    room = runtime.settings[MAX_TOOLS]
    if not room or len(specs) <= room:
        return {}
    waiting = {spec.name: spec for spec in specs}
    packs = defaultdict(list)
    for name, tool in runtime.all(Tool).items():
        if name in waiting:
            packs[type(tool).__module__.partition(".")[0]].append(name)
    for pack in sorted(packs.values(), key=len):
        room -= len(pack)
        if room < 0:
            break
        for name in pack:
            del waiting[name]
    return waiting


class _Search(Tool):
    name = "search_tools"
    parameters = {
        "type": "object",
        "properties": {"query": {"type": "string"}},
        "required": ["query"],
    }
    effects = ()

    def __init__(self, toolbox: _Toolbox, waiting: dict[str, ToolSpec]) -> None:
        self._toolbox = toolbox
        self._waiting = waiting
        families = list(dict.fromkeys(name.partition("__")[0] for name in waiting))
        if len(families) > _MAX_FAMILIES:
            families[_MAX_FAMILIES:] = ["…"]
        self.description = (
            f"Find and load more tools, by keywords or exact name. {len(waiting)} are not shown: "
            f"{', '.join(families)}."
        )

    def run(self, query: str, **_: Any) -> str:
        from chimera_skills import _relevance

        exact = [word for word in query.replace(",", " ").split() if word in self._waiting]
        described = {name: spec.description for name, spec in self._waiting.items()}
        names = exact or [match.name for match in _relevance.rank(query, described)]
        if not names:
            return f"No tool matches {json.dumps(query[:200])}. Try other words."
        # Only names: a description may be a stranger's, and this result is not fenced.
        best, others = names[:_FOUND_AT_ONCE], names[_FOUND_AT_ONCE:][:_ALSO_NAMED]
        self._toolbox.load(best)
        more = f"\nSearch by name to load: {', '.join(others)}" if others else ""
        return _LOADED + ", ".join(best) + more
