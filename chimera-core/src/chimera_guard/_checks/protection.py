"""The agent cannot change its own rules, or leave something for git to run later."""

from __future__ import annotations

import os
import re
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from chimera import formats, trust
from chimera.governance import Action, Check, Level, Verdict
from chimera.tools.base import Effect

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_OWN_RULES = "the agent may not change its own rules"
_GIT_RULES = "the agent may not plant git hooks or git configuration"
_RULE_FILES = (".env", "policy.yaml", "mcp.json", "hooks.json", "agent.json")
_GIT_FOLDER = r"(^|/)\.git/((modules|worktrees)/.+/)?"
_HOOK = re.compile(
    _GIT_FOLDER + r"(hooks(/[^/]+(?<!\.sample))?|config\.worktree)$|^\.git/commondir$"
)
_CONFIG = re.compile(_GIT_FOLDER + "config$")
_BRANCH = re.compile(r"\.git/(.+/)?refs/(heads|remotes|tags)/")
_HOOKS_PATH = re.compile(rb'^\s*hookspath\s*=\s*"?([^"\r\n]+)', re.I | re.M)
_CONFIGURES_CHIMERA = re.compile(r"CHIMERA_|_API_BASE|_BASE_URL")
_MAX_BYTES = 2_000_000


class _Before(NamedTuple):
    """How things stood before a call, to compare with what it leaves."""

    git_config: bytes
    env_files: list[Path]


class SelfProtection(Check):
    """Declared paths are refused before the call. What a command changed is judged after it."""

    name = "self-protection"

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._before: dict[int, _Before] = {}

    def judge(self, action: Action) -> Verdict | None:
        if action.effects is not None and action.effects <= {Effect.READS_OUTSIDE, Effect.SENDS}:
            return None
        before = self._remember(action)
        workspace = self._runtime.workspace
        for path in action.paths:
            # Both as it is spelt and where its links lead.
            for full in (os.path.normpath(workspace / path), os.path.realpath(workspace / path)):
                if ".git" in Path(os.path.relpath(full, workspace).lower()).parts:
                    return Verdict(Level.BLOCK, f"{path}: {_GIT_RULES}")
                if reason := self._guarded(Path(full), before):
                    return Verdict(Level.BLOCK, f"{path}: {reason}")
        return None

    def forbidden_changes(self, action: Action, changed: Sequence[str]) -> Mapping[str, str]:
        before = self._before.get(id(action)) or _Before(b"", self._env_files)
        found = {}
        for path in changed:
            if reason := self._objection(path, before):
                found[path] = reason
        git_records = [path for path in changed if ".git" in path.split("/")]
        if git_records and any(map(self._runtime.settings.trusts, self._distrusted)):
            # Untracking a repository's .env or home would pass it off as the user's own.
            found |= dict.fromkeys(git_records, _OWN_RULES)
        return found

    def _remember(self, action: Action) -> _Before:
        """Note how things stand, and keep the note for as long as `action` exists."""
        git_config = _content(self._runtime.workspace / ".git/config")
        before = _Before(git_config, [path for path in self._env_files if path.is_file()])
        self._before[id(action)] = before
        weakref.finalize(action, self._before.pop, id(action), None)
        _ = self._distrusted  # Cached now, before any call can change git's index.
        _ = self._rule_files  # And before one can change a hook's script.
        return before

    def _objection(self, path: str, before: _Before) -> str:
        """Why a change that a call made to `path` must be put back, or ""."""
        full = Path(os.path.normpath(self._runtime.workspace / path))
        real_folder = os.path.isdir(full) and not os.path.islink(full)
        if real_folder and full.name in (".env", "hooks") and full not in before.env_files:
            return ""  # A virtual environment, or the empty folder that `git init` makes.
        lower = path.lower()
        if not _BRANCH.search(lower):  # A branch may be called "hooks" or "config".
            if _HOOK.search(lower) or (lower == ".git" and not real_folder):
                return _GIT_RULES
            if _CONFIG.search(lower):
                old = before.git_config if path == ".git/config" else b""
                if _plants(old, _content(full)):
                    return _GIT_RULES
                return ""
        # Any other .env is the project's own, unless it would configure a Chimera started there.
        if full.name.lower() == ".env" and _CONFIGURES_CHIMERA.search(
            formats.decode(_content(full))
        ):
            return _OWN_RULES
        return self._guarded(full, before)

    def _guarded(self, full: Path, before: _Before) -> str:
        """Why nothing may be written at `full`, whatever the content, or ""."""
        path = _comparable(full)
        if "/.chimera/" in path.removeprefix(str(self._runtime.workspace).lower()):
            return _OWN_RULES
        if path.startswith(self._rule_folders) or path in self._rule_files:
            return _OWN_RULES
        for hooks in _HOOKS_PATH.findall(before.git_config):
            # Husky points git at `.husky/_`, whose scripts run those in `.husky`.
            folder = self._runtime.workspace / os.fsdecode(hooks).strip().removesuffix("/_")
            if path.startswith(_comparable(os.path.normpath(folder))):
                return _GIT_RULES
        return ""

    @cached_property
    def _env_files(self) -> list[Path]:
        return [self._runtime.workspace / ".env", self._runtime.settings.cwd / ".env"]

    @cached_property
    def _rule_files(self) -> set[str]:
        """The files that configure Chimera, and whatever they link to."""
        settings = self._runtime.settings
        paths = list(self._env_files)
        for folder in (settings.home, settings.config_dir):
            paths += [folder / name for name in _RULE_FILES]
        for folder in {self._runtime.workspace, self._runtime.project}:
            paths += [folder / name for name in (*trust.SERVER_FILES, *trust.HOOK_FILES)]
        paths += self._hook_scripts()
        targets = [Path(os.path.realpath(path)) for path in paths]
        return {_comparable(path) for path in [*paths, *targets]}

    def _hook_scripts(self) -> list[Path]:
        """The scripts of approved hooks. Editing one would end the trust, and so stop the hook."""
        runtime = self._runtime
        found = []
        for path in (runtime.project / name for name in trust.HOOK_FILES):
            text = formats.decode(_content(path))
            if text and trust.is_approved(runtime, path, text):
                found += trust.scripts(runtime, text)
        # A change in an isolated copy would be merged into the project.
        inside = [path for path in found if path.is_relative_to(runtime.project)]
        return found + [runtime.workspace / path.relative_to(runtime.project) for path in inside]

    @cached_property
    def _rule_folders(self) -> tuple[str, ...]:
        settings = self._runtime.settings
        profile = platformdirs.user_data_path("chimera")
        folders = (settings.home, settings.config_dir.resolve(), profile.resolve())
        # An isolated copy may lie in the home, and is not made of rules.
        around_workspace = self._runtime.workspace.parents
        return tuple(_comparable(folder) for folder in folders if folder not in around_workspace)

    @cached_property
    def _distrusted(self) -> list[Path]:
        """The .env files and homes that came with a repository and are not trusted."""
        folders = {self._runtime.workspace, self._runtime.settings.cwd}
        paths = [folder / name for folder in folders for name in (".env", ".chimera")]
        return [path for path in paths if not self._runtime.settings.trusts(path)]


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
    # A new remote is bookkeeping, but not a new address for one that the user already pushes to.
    known_addresses = {key for key, _ in before if key.endswith(".url")}
    if any(key in known_addresses for key, _ in after - before):
        return True
    for key, value in before.symmetric_difference(after):
        if not INERT_SETTING.fullmatch(key) or value.startswith("ext::"):
            return True
    return False


def _entries(config: bytes) -> set[tuple[str, str]] | None:
    """Read configuration as git does, or return None if git cannot."""
    command = ["git", "config", "--file", "-", "--no-includes", "--null", "--list"]
    try:
        done = subprocess.run(command, input=config, capture_output=True, check=True, cwd="/")
    except (OSError, subprocess.CalledProcessError):
        return None
    entries = set()
    for entry in os.fsdecode(done.stdout).split("\0"):
        if entry:
            key, _, value = entry.partition("\n")
            entries.add((key, value))
    return entries


def _comparable(path: Path | str) -> str:
    """A path in lower case, as a file system may ignore case, and ending in a slash."""
    return f"{path}/".lower()
