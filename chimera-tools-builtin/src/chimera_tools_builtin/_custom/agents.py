"""The kinds of sub-agent that `delegate` has: two of its own, and Markdown files."""

from __future__ import annotations

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from chimera_tools_builtin import _naming
from chimera_tools_builtin._custom import markdown, tool_names

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_AGENTS = 100
_DESCRIPTION_CHARACTERS = 300


class Kind(NamedTuple):
    """A kind of sub-agent. It can only narrow what its parent has."""

    description: str
    role: str = ""
    model: str = ""
    tools: Collection[str] | None = None
    """Names or patterns, ours or Claude Code's. None is every tool of its parent's."""
    denied: Collection[str] = ()
    read_only: bool = False

    def has(self, tool: str) -> bool:
        if _is_among(tool, self.denied):
            return False
        return self.tools is None or _is_among(tool, self.tools)


_BUILT_IN = {
    "general": Kind(description="the default; can edit"),
    "explore": Kind(description="only reads; starts faster", read_only=True),
}


def kinds(runtime: Runtime, problems: list[str]) -> dict[str, Kind]:
    """Return the sub-agents that can be asked for, by name. A file replaces a built-in one."""
    return _BUILT_IN | load(runtime, problems)


def load(runtime: Runtime, problems: list[str]) -> dict[str, Kind]:
    """Return the agents of the Markdown files. Each that is left out adds to `problems`."""
    found: dict[str, Kind] = {}
    for document in markdown.find(runtime, "agents", problems):
        name = _naming.plain(document.field("name") or document.path.stem)[:64]
        if name in found:
            problems.append(f"{document.path} is unused: another agent is named {name}.")
        elif len(found) >= _MAX_AGENTS:
            problems.append(f"{document.path} is past the limit of {_MAX_AGENTS} agents.")
        else:
            found[name] = _kind(runtime, document)
    return found


def _kind(runtime: Runtime, document: markdown.Document) -> Kind:
    # "sonnet" and "inherit" name no model of ours, and a project may not choose who gets its code.
    model = document.field("model")
    return Kind(
        description=document.summary(_DESCRIPTION_CHARACTERS),
        role=runtime.settings.redact(document.text(runtime)),
        model=model if "/" in model and document.is_own else "",
        tools=_listed(document.head.get("tools")),
        denied=_listed(document.head.get("disallowedtools")) or (),
        read_only=document.field("permissionmode").lower() == "plan",
    )


def _listed(given: object) -> list[str] | None:
    """Read "Read, Bash(git:*)" or a list. What is in brackets is left to governance."""
    if given is None or given == "":
        return None
    return re.findall(r"[\w*-]+", re.sub(r"\([^()]*\)", "", str(given)))


def _is_among(tool: str, patterns: Collection[str]) -> bool:
    for name in tool_names.names_of(tool):
        for pattern in patterns:
            # "mcp__git" stands for every tool of that server.
            if fnmatchcase(name.lower(), pattern.lower()) or name.startswith(f"{pattern}__"):
                return True
    return False
