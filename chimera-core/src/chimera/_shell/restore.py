"""Putting back the rules that a sandbox could not protect and that snapshots do not cover."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import files

if TYPE_CHECKING:
    from chimera._shell.confinement import Confinement
    from chimera.runtime import Runtime

# Other Chimera processes write the rest of the home at any time, and a change of theirs cannot
# be told from the command's.
_HOME_RULES = (".gitignore", "agent.json", "mcp.json", "policy.yaml", "agents", "skills")
_HOME_LOGS = ("audit.jsonl", "usage.jsonl")
_MAX_BYTES = 64_000_000

_State = dict[Path, tuple[int, bytes]]


class Watch:
    """Remembers `paths` before a command, to undo what it does to them."""

    def __init__(self, runtime: Runtime, rules: Confinement, paths: Iterable[Path]) -> None:
        home = runtime.home
        self._roots: list[Path] = []
        self._logs: list[Path] = []
        for path in paths:
            if path == home:
                self._roots += [home / name for name in _HOME_RULES]
                self._logs += [home / name for name in _HOME_LOGS]
            elif path in rules.hidden or not path.is_relative_to(runtime.workspace):
                # Every other worktree's state changes as its owner works.
                self._roots += [] if path.name in ("worktrees", "modules") else [path]
        self._folders = {
            parent
            for root in (*self._roots, *self._logs)
            for parent in root.parents
            if parent.is_dir() and not parent.is_symlink()
        }
        self._before = {root: _read(root) for root in (*self._roots, *self._logs)}

    def put_back(self) -> str:
        """Restore what changed, keep the command's version aside, and say so."""
        # A link in place of a folder would lead the repairs somewhere else.
        moved = [p for p in sorted(self._folders) if p.is_symlink() or not p.is_dir()]
        for folder in moved:
            if folder.is_symlink() or folder.is_file():
                folder.unlink()
            folder.mkdir(exist_ok=True)
        changed = [root for root in self._before if self._changed(root)]
        if not changed:
            return ""
        aside = Path(tempfile.mkdtemp(prefix="chimera-undone-"))
        for number, root in enumerate(changed):
            if os.path.lexists(root):
                shutil.move(root, aside / f"{number}-{root.name}")
            _write(self._before[root])
        return (
            f"The command had no right to change {', '.join(map(str, changed))}. "
            f"Chimera undid that, and kept the command's version in {aside}."
        )

    def _changed(self, root: Path) -> bool:
        before, now = self._before[root], _read(root)
        if before is None:
            return False
        if now is None:
            return root not in self._logs or root.is_dir()
        if root in self._logs and root in now and stat.S_ISREG(now[root][0]):
            return root in before and not now[root][1].startswith(before[root][1])
        return now != before


def _read(root: Path) -> _State | None:
    """Return the mode and content of everything at `root`, or None if that is too much."""
    state: _State = {}
    pending, size = [root], 0
    while pending:
        path = pending.pop()
        try:
            status = path.lstat()
            size += max(status.st_size, 4096)
            if size > _MAX_BYTES:
                return None
            content = path.read_bytes() if stat.S_ISREG(status.st_mode) else b""
            if stat.S_ISLNK(status.st_mode):
                content = os.fsencode(os.readlink(path))
            elif stat.S_ISDIR(status.st_mode):
                pending += path.iterdir()
        except OSError:
            continue
        state[path] = (status.st_mode, content)
    return state


def _write(state: _State | None) -> None:
    for path, (mode, content) in sorted((state or {}).items()):
        if stat.S_ISDIR(mode):
            path.mkdir(stat.S_IMODE(mode) | 0o700, parents=True, exist_ok=True)
        elif stat.S_ISLNK(mode):
            path.symlink_to(os.fsdecode(content))
        elif stat.S_ISREG(mode):
            files.write_atomic(path, content, mode=stat.S_IMODE(mode))
