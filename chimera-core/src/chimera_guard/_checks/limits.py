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
_BYPRODUCT = re.compile(
    r"(^|/)(\.git|\.(pytest|mypy|ruff)_cache|\.hypothesis)(/|$)"
    r"|(^|/)(__pycache__(/[^/]+\.pyc)?|\.coverage)$|^\.\./"
)


class _Limit(Check):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime


class ToolLists(_Limit):
    name = "tool-lists"

    def judge(self, action: Action) -> Verdict | None:
        reason = self._objection(action.tool.name)
        return Verdict(Level.BLOCK, reason) if reason else None

    def hides(self, tool: Tool) -> bool:
        return bool(self._objection(tool.name))

    def _objection(self, name: str) -> str:
        def among(patterns: Sequence[str]) -> bool:
            return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)

        allowed = self._runtime.settings[_options.TOOLS_ALLOW]
        if (denied := self._runtime.settings[_options.TOOLS_DENY]) and among(denied):
            return f"{name} is in CHIMERA_TOOLS_DENY"
        return f"{name} is not in CHIMERA_TOOLS_ALLOW" if allowed and not among(allowed) else ""


class Reach(_Limit):
    name = "reach"

    def judge(self, action: Action) -> Verdict | None:
        reason = self._objection(action.tool, action.effects)
        return Verdict(Level.BLOCK, reason) if reason else None

    def hides(self, tool: Tool) -> bool:
        fixed = type(tool).effects_of is Tool.effects_of
        return bool(self._objection(tool, tool.effects if fixed else ()))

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
        # Fetching a page sends its address, and is reading all the same.
        fetching = {Effect.READS_OUTSIDE, Effect.SENDS} if Effect.READS_OUTSIDE in effects else ()
        return "CHIMERA_REACH=read_only allows no writes" if set(effects) - set(fetching) else ""


class WriteRegion(_Limit):
    """Declared paths are judged before the call, and whatever really changed after it."""

    name = "write-region"

    def judge(self, action: Action) -> Verdict | None:
        workspace = self._runtime.workspace
        for path in action.paths if self._runtime.write_region else ():
            real = Path(os.path.realpath(workspace / path))
            if not (
                real.is_relative_to(workspace)
                and self._covers(real.relative_to(workspace).as_posix())
            ):
                return Verdict(Level.BLOCK, f"{path} is {self._reason}")
        return None

    def forbidden_changes(self, action: Action, changed: Sequence[str]) -> Mapping[str, str]:
        if not self._runtime.write_region:
            return {}
        inside = {path for path in changed if _BYPRODUCT.search(path) or self._covers(path)}
        # A folder comes and goes with the permitted files in it.
        folders = {str(folder) for path in inside for folder in PurePosixPath(path).parents}
        return {
            path: self._reason
            for path in changed
            if path not in inside and (path not in folders or not self._folder_or_gone(path))
        }

    @property
    def _reason(self) -> str:
        return f"outside the write region {', '.join(self._runtime.write_region)}"

    def _folder_or_gone(self, path: str) -> bool:
        full = self._runtime.workspace / path
        return not full.is_symlink() and (full.is_dir() or not full.exists())

    def _covers(self, path: str) -> bool:
        from wcmatch import glob

        wanted: list[str] = []
        excluded: list[str] = []
        for given in self._runtime.write_region:
            pattern = given.removeprefix("!").removeprefix(f"{self._runtime.workspace}/")
            pattern = pattern.removeprefix("./").rstrip("/") or "."
            spellings = ["**"] if pattern == "." else [pattern, f"{pattern}/**"]
            (excluded if given.startswith("!") else wanted).extend(spellings)
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
        names = [path, f"{path}/"] if (self._runtime.workspace / path).is_dir() else [path]
        patterns = wanted or ["**"]
        return any(glob.globmatch(n, patterns, flags=flags, exclude=excluded) for n in names)
