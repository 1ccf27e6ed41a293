"""Listing the files that a search should look at."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from chimera import formats
from chimera.errors import UsageError
from chimera_tools_builtin._workspace.paths import Workspace

_NOISE = {".git", ".hg", ".svn", "node_modules", "__pycache__", ".mypy_cache", ".tox"}
# A rule with more could backtrack without end, so it is passed over.
_MAX_STARS = 4

_Rules = tuple[tuple[str, GitIgnoreSpec], ...]


def files(workspace: Workspace, start: Path) -> Iterator[str]:
    """Yield the absolute paths of the files under `start`, in order.

    Dependencies and what git ignores are left out, unless `start` lies in them. Links to folders
    are not followed, and links to files only within the workspace.
    """
    if not start.is_dir():
        yield from [str(start)] if start.is_file() else []
        return
    rules: _Rules = ()
    for parent in reversed(start.parents):
        rules += _rules_in(str(parent)) if parent.is_relative_to(workspace.root) else ()
    asked_for = _ignored(f"{start}/", rules)
    hidden = set(map(str, workspace.hidden))
    pending = [(str(start), rules)]
    while pending:
        folder, rules = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if "pyvenv.cfg" in names and folder != str(start):
            continue
        rules = () if asked_for else rules + (_rules_in(folder) if ".gitignore" in names else ())
        folders = []
        for entry in entries:
            if entry.name in _NOISE or entry.path in hidden:
                continue
            if entry.is_dir(follow_symlinks=False):
                folders += [] if _ignored(f"{entry.path}/", rules) else [(entry.path, rules)]
            elif _usable(workspace, entry) and not _ignored(entry.path, rules):
                yield entry.path
        pending += reversed(folders)


def _usable(workspace: Workspace, entry: os.DirEntry[str]) -> bool:
    if not entry.is_symlink():
        return entry.is_file()
    return os.path.isfile(entry) and workspace.contains(Path(os.path.realpath(entry)))


def _rules_in(folder: str) -> _Rules:
    path = Path(folder, ".gitignore")
    if os.path.isfile(path) and not path.is_symlink():
        with contextlib.suppress(UsageError, ValueError):
            lines = formats.read_text(path).split("\n")
            tame = [line for line in lines if line.replace("**", "*").count("*") <= _MAX_STARS]
            return ((folder, GitIgnoreSpec.from_lines(tame)),)
    return ()


def _ignored(path: str, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path[len(folder) + 1 :]).include
        if verdict is not None:
            return verdict
    return False
