"""Project files that start programs outside the sandbox, and the user's approval of them.

An approval covers one file as it is now, with the project's scripts that it names, whether git
tracks them or not. A home that the folder itself chose may have come with it, as in an archive,
so its files can need approval too. For a `.env` or a home that git tracks, see `Settings.trusts`.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import _trust, formats
from chimera.errors import UsageError

if TYPE_CHECKING:
    from chimera.runtime import Runtime

__all__ = [
    "HOOK_FILES",
    "SERVER_FILES",
    "accept",
    "editing",
    "is_approved",
    "is_own",
    "revoke",
    "scripts",
]

SERVER_FILES = (".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json")
HOOK_FILES = (
    ".chimera/hooks.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks/hooks.json",
)

_SCRIPTS = (
    *(".sh", ".bash", ".zsh", ".ps1", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts"),
    *(".rb", ".pl", ".php", ".lua", ".go", ".jar", ".dll"),
)
_STARTING = ("command", "args", "cwd", "env")
"""The keys that say what starts. Claude Code's permissions also name scripts, and start none."""
_VARIABLE = re.compile(r"\$\{?\w+(:-)?\}?")
_WORD = re.compile(r"[\w./@+-]{1,200}")


def is_approved(runtime: Runtime, path: Path, text: str) -> bool:
    """Say whether `chimera trust` accepted this `text` of a file, and its scripts as they are."""
    approved = _trust.recorded(path, runtime.settings.config_dir)
    return approved is not None and approved == _digest(runtime, text)


def is_own(runtime: Runtime, path: Path) -> bool:
    """Say whether a file of the home is surely the user's: they chose the home, or approved it."""
    if path not in _home_files(runtime):
        return True
    return os.path.isfile(path) and is_approved(runtime, path, formats.read_text(path))


@contextmanager
def editing(runtime: Runtime, path: Path) -> Iterator[None]:
    """Approve a file of the home as the block leaves it, if it was new or the user's own before.

    Only a command that the user typed may use it.
    """
    was_own = not os.path.lexists(path) or is_own(runtime, path)
    yield
    if was_own and path in _home_files(runtime) and os.path.isfile(path):
        digest = _digest(runtime, formats.read_text(path))
        _trust.record(path, runtime.settings.config_dir, digest)


def scripts(runtime: Runtime, text: str) -> list[Path]:
    """Return the project's scripts, programs and files of variables that such a file names."""
    try:
        values = list(_texts(formats.parse_json(text, "", comments=True)))
    except UsageError:  # A file that cannot be read starts nothing.
        return []
    project = runtime.project
    words = {word for key, value in values if key in _STARTING for word in _words(value, project)}
    env_files = {_bare(value, project) for key, value in values if key == "envFile"}
    # A path may begin in the project, in a plugin, or in a folder such as a server's `cwd`.
    folders = {project, project / (runtime.settings.raw("CLAUDE_PLUGIN_ROOT") or ".claude")}
    folders |= {project / word for word in words if os.path.isdir(project / word)}
    found = set()
    for folder, word in product(folders, words | env_files):
        path = Path(os.path.normpath(folder / word))
        if not os.path.isfile(path):
            continue
        if word in env_files or path.suffix in _SCRIPTS or os.access(path, os.X_OK):
            found.add(path)
    return sorted(found)


def accept(runtime: Runtime) -> list[Path]:
    """Trust what in the project needs it, as it is now, and return those paths.

    This is the user's decision, so only a command that they typed may call it.
    """
    digests = {path: _trust.fingerprint(path) for path in _settings_paths(runtime)}
    for path in filter(os.path.isfile, _program_files(runtime)):
        digests[path] = _digest(runtime, formats.read_text(path))
    accepted = [path for path, digest in digests.items() if digest]
    for path in accepted:
        _trust.record(path, runtime.settings.config_dir, digests[path])
    return accepted


def revoke(runtime: Runtime) -> list[Path]:
    """Take back what `accept` gave, and return the paths."""
    config_dir = runtime.settings.config_dir
    paths = [*_settings_paths(runtime), *_program_files(runtime)]
    revoked = [path for path in paths if _trust.recorded(path, config_dir)]
    for path in revoked:
        _trust.record(path, config_dir, None)
    return revoked


def _texts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text in JSON data, with the key that it stands under. Variables are "env"."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, key if key == "env" and isinstance(item, str) else name)


def _words(value: str, project: Path) -> set[str]:
    """Return whatever in a command or an argument may be a path from one of our folders."""
    text = _bare(value, project)
    words = {text, *_WORD.findall(text)}
    with suppress(ValueError):
        words.update(shlex.split(text))  # A quoted path may have blanks.
    return {word.lstrip("/") for word in words}


def _bare(value: str, project: Path) -> str:
    """Take out the project's path, and variables such as `$CLAUDE_PROJECT_DIR`."""
    return _VARIABLE.sub("", value.replace(str(project), "")).lstrip("/")


def _settings_paths(runtime: Runtime) -> list[Path]:
    return [runtime.settings.cwd / ".env", runtime.settings.cwd / ".chimera"]


def _program_files(runtime: Runtime) -> list[Path]:
    paths = [runtime.project / name for name in (*SERVER_FILES, *HOOK_FILES)]
    return list(dict.fromkeys([*paths, *_home_files(runtime)]))


def _home_files(runtime: Runtime) -> list[Path]:
    """The home's files that start programs, unless the user named that home outside this folder."""
    settings = runtime.settings
    is_default = settings.raw("CHIMERA_HOME") in (None, ".chimera")
    if is_default or settings.origin("CHIMERA_HOME") == str(settings.cwd / ".env"):
        return [settings.home / "mcp.json", settings.home / "hooks.json"]
    return []


def _digest(runtime: Runtime, text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for script in scripts(runtime, text):
        digest.update(os.fsencode(os.path.relpath(script, runtime.project)))  # It may move.
        with script.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()
