"""The owner's limits: which tools, how far they reach, and which files they may write."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from chimera.governance import Action, Check, Level, Verdict
from chimera.tools.base import Effect, Tool
from chimera_guard import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime

# Running the tests or committing writes these, wherever the region is.
_BYPRODUCT = (
    r"(^|/)(\.git|\.(pytest|mypy|ruff)_cache|\.hypothesis)(/|$)"
    r"|(^|/)(__pycache__(/[^/]+\.pyc)?|\.coverage)$|^\.\./"
)


def _among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _only_reads(effects: Collection[Effect]) -> bool:
    if Effect.READS_OUTSIDE in effects:
        # Fetching a page sends its address, and is reading all the same.
        return set(effects) <= {Effect.READS_OUTSIDE, Effect.SENDS}
    return not effects


class _Limit(Check):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime


class ToolLists(_Limit):
    """Applies `CHIMERA_TOOLS_ALLOW` and `CHIMERA_TOOLS_DENY`."""

    name = "tool-lists"

    def judge(self, action: Action) -> Verdict | None:
        if reason := self._objection(action.tool.name):
            return Verdict(Level.BLOCK, reason)
        return None

    def hides(self, tool: Tool) -> bool:
        return bool(self._objection(tool.name))

    def _objection(self, name: str) -> str:
        allowed = self._runtime.settings[_options.TOOLS_ALLOW]
        denied = self._runtime.settings[_options.TOOLS_DENY]
        if _among(name, denied):
            return f"{name} is in CHIMERA_TOOLS_DENY"
        if allowed and not _among(name, allowed):
            return f"{name} is not in CHIMERA_TOOLS_ALLOW"
        return ""


class Reach(_Limit):
    """Applies `CHIMERA_REACH`, going by the effects that a tool declares."""

    name = "reach"

    def judge(self, action: Action) -> Verdict | None:
        if reason := self._objection(action.tool, action.effects):
            return Verdict(Level.BLOCK, reason)
        return None

    def hides(self, tool: Tool) -> bool:
        effects = tool.effects
        if type(tool).effects_of is not Tool.effects_of:
            effects = ()  # Its arguments decide its effects, so some call of it may have none.
        return bool(self._objection(tool, effects))

    def _objection(self, tool: Tool, effects: Collection[Effect] | None) -> str:
        reach = self._runtime.settings[_options.REACH]
        if reach == "workspace_shell":
            return ""
        if tool.command_argument or Effect.RUNS in (effects or ()):
            return f"CHIMERA_REACH={reach} allows no shell"
        if reach == "workspace":
            return ""
        if effects is None:
            return f"CHIMERA_REACH=read_only, and {tool.name} does not declare that it only reads"
        if not _only_reads(effects):
            return "CHIMERA_REACH=read_only allows no writes"
        return ""


class WriteRegion(_Limit):
    """Declared paths are judged before the call, and whatever really changed after it."""

    name = "write-region"
    spares_uncertain = True

    def judge(self, action: Action) -> Verdict | None:
        if not self._runtime.write_region:
            return None
        workspace = self._runtime.workspace
        for path in action.paths:
            real = Path(os.path.realpath(workspace / path))
            inside = real.is_relative_to(workspace)
            if not inside or not self._covers(real.relative_to(workspace).as_posix()):
                return Verdict(Level.BLOCK, f"{path} is {self._reason}")
        return None

    def forbidden_changes(self, action: Action, changed: Sequence[str]) -> Mapping[str, str]:
        if not self._runtime.write_region:
            return {}
        permitted = {path for path in changed if re.search(_BYPRODUCT, path) or self._covers(path)}
        # A folder comes and goes with the permitted files in it.
        folders = {str(folder) for path in permitted for folder in PurePosixPath(path).parents}
        permitted |= {path for path in changed if path in folders and self._folder_or_gone(path)}
        return {path: self._reason for path in changed if path not in permitted}

    @property
    def _reason(self) -> str:
        return f"outside the write region {', '.join(self._runtime.write_region)}"

    def _folder_or_gone(self, path: str) -> bool:
        full = self._runtime.workspace / path
        return not os.path.islink(full) and (os.path.isdir(full) or not os.path.exists(full))

    def _covers(self, path: str) -> bool:
        """Whether the region includes `path`, which is relative to the workspace."""
        from wcmatch import glob

        wanted: list[str] = []
        excluded: list[str] = []
        for entry in self._runtime.write_region:
            if entry.startswith("!"):
                excluded += self._globs(entry.removeprefix("!"))
            else:
                wanted += self._globs(entry)
        names = [path]
        if os.path.isdir(self._runtime.workspace / path):
            names.append(f"{path}/")
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
        patterns = wanted or ["**"]
        return any(glob.globmatch(name, patterns, flags=flags, exclude=excluded) for name in names)

    def _globs(self, entry: str) -> list[str]:
        """The patterns for one entry of the region: what it names, and everything under that."""
        pattern = entry.removeprefix(f"{self._runtime.workspace}/").removeprefix("./").rstrip("/")
        if pattern in ("", "."):
            return ["**"]
        return [pattern, f"{pattern}/**"]
