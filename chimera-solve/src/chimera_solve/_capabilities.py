"""The capabilities beside `solve`. Each imports its work when it runs."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera.capabilities import SavedAgent
from chimera.contracts import Capability, Outcome

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_TEXT = {"type": "string", "maxLength": 200_000}
_WORDS = {**_TEXT, "pattern": r"\S"}
_NAMES = {"type": "array", "items": {"type": "string"}, "maxItems": 1000}
_FLAG = {"type": "boolean"}
_COUNT = {"type": "integer", "minimum": 1}
_WORK = {"task": _WORDS, "model": _TEXT, "max_usd": {"type": "number", "minimum": 0}, "fuse": _FLAG}


def _schema(*required: str, **properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


class _Drift(Capability):
    name = "drift"
    description = "Check the workspace against a spec."
    parameters = _schema("spec", spec=_WORDS, only=_NAMES, check=_FLAG)

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve._drift.checks import drift

        given = Path(arguments["spec"]).expanduser()
        inside = runtime.workspace / given
        path = inside if inside.exists() else runtime.settings.cwd / given
        only = list(arguments.get("only", ()))
        return await drift(runtime, path, only, check=arguments.get("check", True))


class _Review(Capability):
    name = "review"
    description = "Review a diff, and give findings with file and line."
    parameters = _schema(
        base=_WORDS,
        focus=_TEXT,
        model=_TEXT,
        fuse=_FLAG,
        max_steps=_COUNT,
        max_usd=_WORK["max_usd"],
    )

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve._review.reviewing import Review

        return await Review(runtime, **arguments).run()


class _Crew(Capability):
    name = "crew"
    description = "Put a team of role agents on a task."
    parameters = _schema("task", **_WORK, agents=_NAMES, max_steps=_COUNT)

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve._teams.crew import Crew

        return await Crew(runtime, **arguments).run()


class _Lifecycle(Capability):
    name = "lifecycle"
    description = "Plan, build, test and review a task."
    parameters = _schema(
        "task", "verify", **_WORK, verify=_WORDS, max_attempts=_COUNT, max_steps=_COUNT
    )

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve._teams.lifecycle import lifecycle

        return await lifecycle(runtime, arguments)


class _Meta(Capability):
    name = "meta"
    description = "Design a specialised agent."
    parameters = _schema("task", **_WORK, name=_TEXT, save=_FLAG, force=_FLAG)

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve._teams.meta import meta

        return await meta(runtime, **arguments)


class _SavedAgent(Capability):
    name = "saved_agent"
    description = "Look up the role and tools of an agent that `meta` saved."
    parameters = _schema("name", name=_WORDS)

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve._teams import saved

        design = saved.load(runtime, arguments["name"])
        data = SavedAgent(name=design.name, role=design.role, tools=design.tools)
        return Outcome(True, str(design), data={**data, "version": design.version})


ALL = (_Drift, _Review, _Crew, _Lifecycle, _Meta, _SavedAgent)
