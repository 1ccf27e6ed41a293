"""Which tools the model is shown at a step, and in what form."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera.models import Message, ToolSpec
from chimera.settings import Setting, boolean, count
from chimera.skills import _tool as skill_tool
from chimera.tools.base import Tool

if TYPE_CHECKING:
    from chimera.executor import Executor
    from chimera.runtime import Runtime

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
_LOADED = "You can now call: "


class Toolbox:
    """`specs` changes only when a search finds something new, so prompt caches keep working."""

    def __init__(
        self, runtime: Runtime, executor: Executor, messages: Sequence[Message], *, limited: bool
    ) -> None:
        """`limited` says that the agent was given a list of tools, which a skill must not widen."""
        self._compact = runtime.settings[COMPACT_SCHEMAS]
        self._found: dict[str, ToolSpec] = {}
        self._waiting = _deferred(runtime, executor.specs())
        if self._waiting and not executor._add(_Search(self, self._waiting)):
            self._waiting = {}
        if executor.specs() and (tool := skill_tool.wanted(runtime, messages, limited)):
            executor._add(tool)
        self._fixed = [self._shown(s) for s in executor.specs() if s.name not in self._waiting]
        self.specs: Sequence[ToolSpec] = self._fixed
        for message in messages if self._waiting else ():
            if message.role == "tool" and message.content.startswith(_LOADED):
                self.load(message.content.partition("\n")[0].removeprefix(_LOADED).split(", "))

    def load(self, names: Iterable[str]) -> None:
        """Show these tools too. Past the limit, the oldest of the others make room."""
        wanted = [name for name in names if name in self._waiting][:_MAX_FOUND]
        self._found |= {name: self._shown(self._waiting[name]) for name in wanted}
        excess = max(len(self._found) - _MAX_FOUND, 0)
        for name in [name for name in self._found if name not in wanted][:excess]:
            del self._found[name]
        self.specs = [*self._fixed, *self._found.values()]

    def _shown(self, spec: ToolSpec) -> ToolSpec:
        if not self._compact:
            return spec
        from chimera.schemas import compact

        return replace(spec, parameters=compact(spec.parameters))


def _deferred(runtime: Runtime, specs: Sequence[ToolSpec]) -> dict[str, ToolSpec]:
    """Keep whole tool packs in view, smallest first, while they fit. Mounted tools all wait."""
    room = runtime.settings[MAX_TOOLS]
    if not room or len(specs) <= room:
        return {}
    waiting, packs = {spec.name: spec for spec in specs}, defaultdict(list)
    for name, tool in runtime.all(Tool).items():
        if name in waiting:
            packs[type(tool).__module__.partition(".")[0]].append(name)
    for pack in sorted(packs.values(), key=len):
        room -= len(pack)
        for name in pack if room >= 0 else ():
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

    def __init__(self, toolbox: Toolbox, waiting: dict[str, ToolSpec]) -> None:
        self._toolbox = toolbox
        self._waiting = waiting
        families = dict.fromkeys(name.partition("__")[0] for name in waiting)
        self.description = (
            f"Find and load more tools, by keywords or exact name. {len(waiting)} are not shown: "
            f"{', '.join(list(families)[:30])}{', …' * (len(families) > 30)}."
        )

    def run(self, query: str, **_: Any) -> str:
        from chimera import _relevance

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
