"""The `use_skill` tool, which a conversation has only once a skill was offered in it."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from chimera.contracts import TurnHook
from chimera.errors import ChimeraError
from chimera.skills import base
from chimera.tools.base import Effect, Tool
from chimera_skills._library import HEADING, Library, line

if TYPE_CHECKING:
    from chimera.models import Message
    from chimera.runtime import Runtime
    from chimera.turn import Turn
    from chimera_skills._folders import Folder

_MAX_FOUND = 10


class SkillTool(TurnHook):
    """Gives a turn that has tools the `use_skill` tool, if a skill was offered in its thread."""

    name = "skills"

    async def before_step(self, turn: Turn) -> None:
        if turn.steps or not turn.executor.specs() or not _was_offered(turn.messages):
            return
        tool = UseSkill(turn.runtime, limited=turn.agent.tools is not None)
        turn.executor.add(tool)
        # Instructions read in an earlier turn may still call for the skill's scripts.
        for name in _used(turn.messages):
            skill = tool.library.skills.get(name)
            if skill and not isinstance(skill, base.Skill):
                _expose(turn.runtime, skill)


def _was_offered(messages: Sequence[Message]) -> bool:
    return any(HEADING in m.content for m in messages if m.role in ("system", "user"))


def _used(messages: Sequence[Message]) -> list[str]:
    """Return the names of the skills that the model has asked for."""
    names = []
    for message in messages:
        for call in message.tool_calls:
            if call.name == UseSkill.name:
                names.append(str(json.loads(call.sendable_arguments).get("name")))
    return names


def instructions(runtime: Runtime, skill: Folder) -> str:
    """Return a skill's body, and let shell commands read its folder."""
    _expose(runtime, skill)
    body = skill.body()
    for placeholder in ("{baseDir}", "${CLAUDE_SKILL_DIR}"):
        body = body.replace(placeholder, str(skill.path))
    if not (files := skill.files()):
        return body
    return f"{body}\n\nIts files, in {skill.path}: {', '.join(files)}"


def _expose(runtime: Runtime, skill: Folder) -> None:
    if skill.origin != "workspace" and skill.path not in runtime.shell_readable:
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
            "query": {"type": "string", "description": "Keywords, to search the skills instead."},
        },
        "additionalProperties": False,
    }

    def __init__(self, runtime: Runtime, *, limited: bool) -> None:
        """`limited` says that the agent was given a list of tools, which no skill may widen."""
        self._runtime = runtime
        self._limited = limited

    @cached_property
    def library(self) -> Library:
        return Library(self._runtime)

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        skill = self.library.skills.get(arguments.get("name", ""))
        return skill.effects if isinstance(skill, base.Skill) else ()

    async def run(
        self,
        name: str = "",
        arguments: Mapping[str, Any] | None = None,
        file: str = "",
        query: str = "",
    ) -> str:
        if not name:
            return self._search(query)
        try:
            skill = self.library.one(name)
            if isinstance(skill, base.Skill):
                return await self._run_skill(skill, arguments or {})
            if not skill.offered:
                return f"error: only the user can run {name}."
            return skill.read(file) if file else instructions(self._runtime, skill)
        except ChimeraError as error:
            return f"error: {error}"

    def _search(self, query: str) -> str:
        from chimera_skills import _relevance

        if not query.strip():
            return "error: give a skill's `name`, or a `query` to search for one."
        skills = self.library.offered()
        matches = _relevance.rank(query, {name: s.description for name, s in skills.items()})
        lines = [line(skills[match.name]) for match in matches[:_MAX_FOUND]]
        return "\n".join(lines) or "No skill matches. Try other words."

    async def _run_skill(self, skill: base.Skill, arguments: Mapping[str, Any]) -> str:
        if self._limited and (skill.effects is None or skill.effects):
            return f"error: {skill.name} may have side effects, and this agent's tools are limited."
        result = await base.run_skill(self._runtime, skill, arguments)
        if result.ok:
            return result.output
        return f"error: {result.error or 'the skill failed'}\n{result.output}".strip()
