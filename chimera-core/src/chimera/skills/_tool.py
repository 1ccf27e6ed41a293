"""The `use_skill` tool, which a conversation has only once a skill was offered in it."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError
from chimera.skills import base
from chimera.tools.base import Effect, Tool

if TYPE_CHECKING:
    from chimera.models import Message
    from chimera.runtime import Runtime
    from chimera.skills._folders import Folder
    from chimera.skills._library import Library

HEADING = "Skills that may help, through use_skill:"


def wanted(runtime: Runtime, messages: Sequence[Message], limited: bool) -> UseSkill | None:
    if not any(HEADING in m.content for m in messages if m.role in ("system", "user")):
        return None
    tool = UseSkill(runtime, limited)
    for call in (c for message in messages for c in message.tool_calls if c.name == tool.name):
        # Instructions read in an earlier turn may still call for the skill's scripts.
        skill = tool.library.skills.get(str(json.loads(call.sendable_arguments).get("name")))
        if skill and not isinstance(skill, base.Skill):
            _expose(runtime, skill)
    return tool


def instructions(runtime: Runtime, skill: Folder) -> str:
    """Return a skill's body, and let shell commands read its folder."""
    _expose(runtime, skill)
    body = skill.body().replace("{baseDir}", str(skill.path))
    if not (files := skill.files()):
        return body
    return f"{body}\n\nIts files, in {skill.path}: {', '.join(files)}"


def _expose(runtime: Runtime, skill: Folder) -> None:
    if skill.origin == "home" and skill.path not in runtime.shell_readable:
        runtime.shell_readable = [*runtime.shell_readable, skill.path]


class UseSkill(Tool):
    name = "use_skill"
    description = "Read a skill's instructions or one of its files, or run it with arguments."
    parameters = {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "arguments": {"type": "object"},
            "file": {"type": "string"},
        },
        "required": ["name"],
        "additionalProperties": False,
    }

    def __init__(self, runtime: Runtime, limited: bool) -> None:
        self._runtime = runtime
        self._limited = limited

    @cached_property
    def library(self) -> Library:
        from chimera.skills._library import Library

        return Library(self._runtime)

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        skill = self.library.skills.get(arguments["name"])
        return skill.effects if isinstance(skill, base.Skill) else ()

    def run(self, name: str, arguments: Mapping[str, Any] | None = None, file: str = "") -> str:
        try:
            skill = self.library.one(name)
            if not isinstance(skill, base.Skill):
                if not skill.offered:
                    return f"error: only the user can run {name}."
                return skill.read(file) if file else instructions(self._runtime, skill)
            if self._limited and (skill.effects is None or skill.effects):
                return f"error: {name} may have side effects, and this agent's tools are limited."
            result = base._run(self._runtime, skill, arguments or {})
        except ChimeraError as error:
            return f"error: {error}"
        failure = f"error: {result.error or 'the skill failed'}\n{result.output}"
        return result.output if result.ok else failure.strip()
