"""Approvals kept for a project, in the user's config folder, which the agent cannot write.

Each is the phrase that the person agreed to, such as "`npm install …` with the network".
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import files, formats
from chimera.errors import UsageError

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_VERSION = 1
_MAX_COMMAND, _MAX_KEPT = 300, 500
# Whoever may edit the manifest and install from it may as well name the packages.
_INSTALL = (
    r"((?:npm|pnpm|yarn|bun|pip3?|uv|uv pip|python3? -m pip|poetry|cargo|go|bundle|composer)"
    r" (?:install|i|ci|add|sync|get|fetch|require))(?: [\w@][\w@./=~^+-]*)*"
)


def phrase(runtime: Runtime, command: str, *, any_packages: bool = False) -> str:
    """Name a command as it would be kept, or return "" if it is too long or holds a secret.

    It stands for this exact text. With `any_packages`, a lone install with no flag stands for the
    same with any package names.
    """
    command = command.strip()
    if len(command) > _MAX_COMMAND or not command.isprintable():
        return ""
    if runtime.settings.redact(command) != command:
        return ""
    if any_packages and (install := re.fullmatch(_INSTALL, command)):
        return f"`{install[1]} …`"
    return f"`{command}`"


def applies(runtime: Runtime) -> bool:
    """Say whether kept approvals count. Managed rules can forbid them, and no chat has them."""
    if not runtime.settings.managed.own_allow_rules:
        return False
    return runtime.scope is None and runtime.chat is None


def listed(runtime: Runtime) -> list[str]:
    return _load(_store(runtime)).get(str(runtime.project), [])


def add(runtime: Runtime, phrases: Sequence[str]) -> None:
    with files.locked(_store(runtime)):
        kept = list(dict.fromkeys([*listed(runtime), *phrases]))
        if len(kept) > _MAX_KEPT:
            raise UsageError(f"A project keeps at most {_MAX_KEPT} approvals. Withdraw some.")
        _save(runtime, kept)


def withdraw(runtime: Runtime, phrases: Collection[str]) -> None:
    with files.locked(_store(runtime)):
        _save(runtime, [kept for kept in listed(runtime) if kept not in phrases])


def _store(runtime: Runtime) -> Path:
    return runtime.settings.config_dir / "allowed.json"


def _save(runtime: Runtime, kept: list[str]) -> None:
    projects = _load(_store(runtime)) | {str(runtime.project): kept}
    data = {"version": _VERSION, "projects": {path: v for path, v in projects.items() if v}}
    files.write_atomic(_store(runtime), json.dumps(data, indent=1))


def _load(store: Path) -> dict[str, list[str]]:
    if not store.exists():
        return {}
    data = formats.parse_json(formats.read_text(store), store)
    if isinstance(data, dict):
        files.check_version(data.get("version"), _VERSION, store)
        projects = data.get("projects")
        if isinstance(projects, dict) and all(isinstance(v, list) for v in projects.values()):
            return projects
    raise UsageError(f"{store} is not a list of kept approvals. Delete it to start afresh.")
