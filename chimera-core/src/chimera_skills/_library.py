"""Every skill by name, and which of them a request calls for."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from chimera.contracts import Context, ContextSource
from chimera.errors import UsageError, did_you_mean
from chimera.events import Notice
from chimera.skills.base import Skill
from chimera.text import one_line
from chimera_skills import _folders, _tool
from chimera_skills._folders import Folder

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_OFFERED = 3


class Library:
    """Of two skills with one name, a plugin's wins, then the home's."""

    def __init__(self, runtime: Runtime) -> None:
        self.skills: dict[str, Skill | Folder] = dict(runtime.all(Skill))
        self.problems: list[str] = []
        for folder in _folders.find(runtime, self.problems):
            if self.skills.setdefault(folder.name, folder) is not folder:
                self.problems.append(f"{folder.path}: another skill is named {folder.name}.")

    def one(self, name: str) -> Skill | Folder:
        if name not in self.skills:
            faults = [f" {problem}" for problem in self.problems if f"/{name}/" in problem]
            hint = "".join(faults) or did_you_mean(name, self.skills)
            hint = hint or " `chimera skills list` shows them."
            raise UsageError(f"There is no skill named {one_line(name, 80)}.{hint}")
        return self.skills[name]


class Offers(ContextSource):
    name = "skills"

    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        if purpose != "turn":
            return []
        library = Library(runtime)
        warned: set[str] = runtime.shared("skills.warned", set)
        for problem in (p for p in library.problems if p not in warned):
            warned.add(problem)
            runtime.emit(Notice(f"A skill is skipped. {problem}", "warning"))
        skills = {n: s for n, s in library.skills.items() if isinstance(s, Skill) or s.offered}
        lines = [
            f"- {name}{signature(skills[name])}: {one_line(skills[name].description, 400)}"
            for name in _relevant(request, skills)
        ]
        return [Context("\n".join([_tool.HEADING, *lines]))] if lines else []


def signature(skill: Skill | Folder) -> str:
    """Return the arguments in brackets, with a question mark on the optional ones."""
    if isinstance(skill, Folder):
        return ""
    needed = {}
    if properties := skill.parameters.get("properties"):
        for name in properties:
            needed[name] = name in skill.parameters.get("required", ())
    else:
        for parameter in inspect.signature(skill.run).parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                needed["…"] = True
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                needed[parameter.name] = parameter.default is parameter.empty
    words = [name if required else f"{name}?" for name, required in needed.items()]
    return f"({', '.join(words)})"


def _relevant(request: str, skills: Mapping[str, Skill | Folder]) -> list[str]:
    """A skill needs its whole name in the request, two words with one of its name, or three."""
    if not skills:
        return []
    from chimera_skills import _relevance

    spelt = set(re.findall(r"[\w-]+", request.lower()))
    named = [name for name in skills if name.lower() in spelt]
    matches = _relevance.rank(request, {name: s.description for name, s in skills.items()})
    fitting = [
        match.name
        for match in matches
        if match.in_all + bool(match.in_name) >= 3
        or 0 < match.in_name >= len(_relevance.words(match.name))
    ]
    return list(dict.fromkeys([*named, *fitting]))[:_MAX_OFFERED]
