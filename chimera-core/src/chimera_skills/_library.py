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
from chimera_skills import _folders
from chimera_skills._folders import Folder

if TYPE_CHECKING:
    from chimera.runtime import Runtime

HEADING = "Skills that may help, through use_skill:"

_MAX_OFFERED = 3
_CATALOGUE_CHARACTERS = 12_000
_DESCRIPTION_LENGTHS = (1024, 600, 400, 250, 150)


class Library:
    """Of two skills with one name, a plugin's wins, then the home's, then the workspace's."""

    def __init__(self, runtime: Runtime) -> None:
        self.skills: dict[str, Skill | Folder] = dict(runtime.all(Skill))
        self.problems: list[str] = []
        for folder in _folders.find(runtime, self.problems):
            first = self.skills.setdefault(folder.name, folder)
            # Installers put one skill into several agents' folders, and a project may override it.
            if first is not folder and folder.origin != "user":
                self.problems.append(f"{folder.path}: another skill is named {folder.name}.")

    def offered(self) -> dict[str, Skill | Folder]:
        """Return the skills that the model may use."""
        return {n: s for n, s in self.skills.items() if isinstance(s, Skill) or s.offered}

    def one(self, name: str) -> Skill | Folder:
        if name not in self.skills:
            faults = [f" {problem}" for problem in self.problems if f"/{name}/" in problem]
            hint = "".join(faults) or did_you_mean(name, self.skills)
            hint = hint or " `chimera skills list` shows them."
            raise UsageError(f"There is no skill named {one_line(name, 80)}.{hint}")
        return self.skills[name]


class Offers(ContextSource):
    """Gives the catalogue of skill folders, and any other skill that fits the request."""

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
        skills = library.offered()
        folders = {name: s for name, s in skills.items() if isinstance(s, Folder)}
        catalogue = _catalogue(folders)
        found = []
        if catalogue:
            lines = [HEADING, *catalogue.values()]
            if left_out := len(folders) - len(catalogue):
                lines.append(f"And {left_out} more: give use_skill a `query` to search them all.")
            lines.append("If one fits the task, read it before you start.")
            found.append(Context("\n".join(lines), stable=True))
        others = {name: skill for name, skill in skills.items() if name not in catalogue}
        if lines := [line(others[name]) for name in _relevant(request, others)]:
            found.append(Context("\n".join([HEADING, *lines])))
        return found


def line(skill: Skill | Folder, length: int = 400) -> str:
    """Describe a skill to the model, with at most `length` characters of its description."""
    return f"- {skill.name}{signature(skill)}: {one_line(skill.description, length)}"


def _catalogue(folders: Mapping[str, Folder]) -> dict[str, str]:
    """Return a line for each skill. Past the budget, cut descriptions, and then the last skills."""
    for length in _DESCRIPTION_LENGTHS:
        lines = {name: line(folder, length) for name, folder in folders.items()}
        size = sum(map(len, lines.values()))
        if size <= _CATALOGUE_CHARACTERS:
            break
    while size > _CATALOGUE_CHARACTERS:
        size -= len(lines.popitem()[1])
    return lines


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
