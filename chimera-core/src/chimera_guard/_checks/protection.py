"""The agent cannot change its own rules, or leave something for git to run later."""

from __future__ import annotations

import os
import re
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import formats
from chimera.governance import Action, Check, Level, Verdict
from chimera.tools.base import Effect

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_OWN_RULES = "the agent may not change its own rules"
_GIT_RULES = "the agent may not plant git hooks or git configuration"
_GIT_FOLDER = r"(^|/)\.git/((modules|worktrees)/.+/)?"
_HOOK = re.compile(
    _GIT_FOLDER + r"(hooks(/[^/]+(?<!\.sample))?|config\.worktree)$|^\.git/commondir$"
)
_CONFIG = re.compile(_GIT_FOLDER + "config$")
_BRANCH = re.compile(r"\.git/(.+/)?refs/(heads|remotes|tags)/")
_OURS = re.compile(r"CHIMERA_|_API_BASE|_BASE_URL")
_MAX_BYTES = 2_000_000


@dataclass(frozen=True)
class _Before:
    git_config: bytes
    env_files: list[Path]


class SelfProtection(Check):
    name = "self-protection"

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._before: dict[int, _Before] = {}

    def judge(self, action: Action) -> Verdict | None:
        if action.effects is not None and action.effects <= {Effect.READS_OUTSIDE, Effect.SENDS}:
            return None
        workspace = self._runtime.workspace
        before = _Before(
            _content(workspace / ".git/config"), [p for p in self._env_files if p.is_file()]
        )
        self._before[id(action)] = before
        weakref.finalize(action, self._before.pop, id(action), None)
        _ = self._distrusted  # Settled before anything can change the index.
        for path in action.paths:
            for full in (os.path.normpath(workspace / path), os.path.realpath(workspace / path)):
                in_git = ".git" in Path(os.path.relpath(full, workspace).lower()).parts
                if reason := _GIT_RULES if in_git else self._guarded(Path(full), before):
                    return Verdict(Level.BLOCK, f"{path}: {reason}")
        return None

    def forbidden_changes(self, action: Action, changed: Sequence[str]) -> Mapping[str, str]:
        before = self._before.get(id(action)) or _Before(b"", self._env_files)
        found = {path: why for path in changed if (why := self._objection(path, before))}
        records = [path for path in changed if re.search(r"(^|/)\.git(/|$)", path)]
        if records and any(self._runtime.settings.trusts(path) for path in self._distrusted):
            # Untracking a repository's .env or home would pass it off as the user's own.
            found |= dict.fromkeys(records, _OWN_RULES)
        return found

    def _objection(self, path: str, before: _Before) -> str:
        full = Path(os.path.normpath(self._runtime.workspace / path))
        real_folder = full.is_dir() and not full.is_symlink()
        if real_folder and full.name in (".env", "hooks") and full not in before.env_files:
            return ""  # A virtual environment, or the empty folder that `git init` makes.
        lower = path.lower()
        if not _BRANCH.search(lower):
            if _HOOK.search(lower) or (lower == ".git" and not real_folder):
                return _GIT_RULES
            if _CONFIG.search(lower):
                old = before.git_config if path == ".git/config" else b""
                return _GIT_RULES if _plants(old, _content(full)) else ""
        # Any other .env is the project's own, unless it would configure a Chimera started there.
        if full.name.lower() == ".env" and _OURS.search(formats.decode(_content(full))):
            return _OWN_RULES
        return self._guarded(full, before)

    def _guarded(self, full: Path, before: _Before) -> str:
        lower = str(full).lower() + "/"
        if "/.chimera/" in lower.removeprefix(str(self._runtime.workspace).lower()):
            return _OWN_RULES
        if lower.startswith(self._rule_folders) or lower in self._rule_files:
            return _OWN_RULES
        for hooks in re.findall(rb'(?im)^\s*hookspath\s*=\s*"?([^"\r\n]+)', before.git_config):
            # Husky points git at `.husky/_`, whose scripts run those in `.husky`.
            folder = self._runtime.workspace / os.fsdecode(hooks).strip().removesuffix("/_")
            if lower.startswith(os.path.normpath(folder).lower() + "/"):
                return _GIT_RULES
        return ""

    @cached_property
    def _env_files(self) -> list[Path]:
        return [self._runtime.workspace / ".env", self._runtime.settings.cwd / ".env"]

    @cached_property
    def _rule_files(self) -> set[str]:
        """With whatever they link to."""
        settings = self._runtime.settings
        folders = (settings.home, settings.config_dir)
        names = (".env", "policy.yaml", "mcp.json", "agent.json")
        paths = [*self._env_files, *(folder / name for folder in folders for name in names)]
        return {f"{p}/".lower() for path in paths for p in (path, os.path.realpath(path))}

    @cached_property
    def _rule_folders(self) -> tuple[str, ...]:
        settings = self._runtime.settings
        folders = (settings.home, settings.config_dir.resolve())
        # An isolated copy may lie in the home, and is not made of rules.
        mine = [f for f in folders if f not in self._runtime.workspace.parents]
        return tuple(f"{folder}/".lower() for folder in mine)

    @cached_property
    def _distrusted(self) -> list[Path]:
        folders = {self._runtime.workspace, self._runtime.settings.cwd}
        paths = [folder / name for folder in folders for name in (".env", ".chimera")]
        return [p for p in paths if not self._runtime.settings.trusts(p)]


def _content(path: Path) -> bytes:
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(_MAX_BYTES)
    except OSError:
        return b""


def _plants(old: bytes, new: bytes) -> bool:
    """Whether a change to git's configuration is more than the bookkeeping of everyday commands."""
    from chimera_guard._analyser.rules.git import INERT_SETTING

    before, after = _entries(old), _entries(new)
    if before is None or after is None or len(new) >= _MAX_BYTES:
        return True
    redirected = {key for key, _ in before if key.endswith(".url")} & {k for k, _ in after - before}
    return bool(redirected) or any(
        not INERT_SETTING.fullmatch(key) or value.startswith("ext::")
        for key, value in before ^ after
    )


def _entries(config: bytes) -> set[tuple[str, str]] | None:
    """Read configuration as git does, or return None if git cannot."""
    command = ["git", "config", "--file", "-", "--no-includes", "--null", "--list"]
    try:
        done = subprocess.run(command, input=config, capture_output=True, check=True, cwd="/")
    except (OSError, subprocess.CalledProcessError):
        return None
    entries = filter(None, os.fsdecode(done.stdout).split("\0"))
    return {entry.partition("\n")[::2] for entry in entries}
