"""Project files that start programs outside the sandbox, and the user's approval of them.

An approval covers one file as it is now, with the project's scripts that it names, whether git
tracks them or not. For a `.env` or a home that git tracks, see `Settings.trusts`.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import _trust, formats
from chimera.errors import UsageError

if TYPE_CHECKING:
    from chimera.runtime import Runtime

__all__ = ["HOOK_FILES", "SERVER_FILES", "accept", "is_approved", "revoke", "scripts"]

SERVER_FILES = (".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json")
HOOK_FILES = (
    ".chimera/hooks.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks/hooks.json",
)

_SCRIPTS = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php")
_WORD = re.compile(r"[\w./@+-]{1,200}")


def is_approved(runtime: Runtime, path: Path, text: str) -> bool:
    """Say whether `chimera trust` accepted this `text` of a file, and its scripts as they are."""
    approved = _trust.recorded(path, runtime.settings.config_dir)
    return approved is not None and approved == _digest(runtime, text)


def scripts(runtime: Runtime, text: str) -> list[Path]:
    """Return the project's scripts and programs that the text of such a file names."""
    project = runtime.project
    # Claude Code's settings also name scripts in their permissions, which start nothing here.
    with suppress(UsageError, LookupError, TypeError):
        text = json.dumps(formats.parse_json(text, "", comments=True)["hooks"], ensure_ascii=False)
    # A path often follows a variable that stands for one of these folders.
    folders = [project, project / (runtime.settings.raw("CLAUDE_PLUGIN_ROOT") or ".claude")]
    found = set()
    for word in set(_WORD.findall(text.replace(str(project), ""))):
        for folder in folders:
            path = Path(os.path.normpath(folder / word.lstrip("/")))
            if os.path.isfile(path) and (path.suffix in _SCRIPTS or os.access(path, os.X_OK)):
                found.add(path)
    return sorted(found)


def accept(runtime: Runtime) -> list[Path]:
    """Trust what in the project needs it, as it is now, and return those paths.

    This is the user's decision, so only a command that they typed may call it.
    """
    digests = {path: _trust.fingerprint(path) for path in _settings_paths(runtime)}
    for path in _program_files(runtime):
        digests[path] = _digest(runtime, formats.read_text(path))
    accepted = [path for path, digest in digests.items() if digest]
    for path in accepted:
        _trust.record(path, runtime.settings.config_dir, digests[path])
    return accepted


def revoke(runtime: Runtime) -> list[Path]:
    """Take back what `accept` gave, and return the paths."""
    config_dir = runtime.settings.config_dir
    paths = [runtime.project / name for name in (*SERVER_FILES, *HOOK_FILES)]
    revoked = [p for p in [*_settings_paths(runtime), *paths] if _trust.recorded(p, config_dir)]
    for path in revoked:
        _trust.record(path, config_dir, None)
    return revoked


def _settings_paths(runtime: Runtime) -> list[Path]:
    return [runtime.settings.cwd / ".env", runtime.settings.cwd / ".chimera"]


def _program_files(runtime: Runtime) -> list[Path]:
    paths = [runtime.project / name for name in (*SERVER_FILES, *HOOK_FILES)]
    return [path for path in paths if os.path.isfile(path)]


def _digest(runtime: Runtime, text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for script in scripts(runtime, text):
        digest.update(os.fsencode(script))
        with script.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()
