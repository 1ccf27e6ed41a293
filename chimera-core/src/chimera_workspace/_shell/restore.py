"""Putting back the rules that a sandbox could not protect and that snapshots do not cover."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import files
from chimera_workspace._shell.confinement import GIT_RULES, NESTED_GIT

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.shell import Confinement

# Other Chimera processes write the rest of the home at any time, and a change of theirs cannot
# be told from the command's.
_HOME_RULES = (
    ".gitignore",
    "agent.json",
    "mcp.json",
    "policy.yaml",
    "hooks.json",
    "agents",
    "commands",
    "skills",
)
_HOME_LOGS = ("audit.jsonl", "usage.jsonl")
_MAX_BYTES = 64_000_000
_MAX_HELD = 400
# Closing an ordinary descriptor would drop this process's locks on a SQLite file.
_HOLD = getattr(os, "O_PATH", os.O_RDONLY)

_State = dict[Path, tuple[int, bytes]]
"""The mode and the content of each path."""


class Watch:
    """Remembers `paths` before a command, to undo what it does to them."""

    def __init__(self, runtime: Runtime, rules: Confinement, paths: Iterable[Path]) -> None:
        home = runtime.home
        self._roots: list[Path] = []
        self._logs: list[Path] = []
        self._held: dict[Path, int] = {}
        self._landmarks: list[Path] = []
        for path in paths:
            if path == home:
                self._hold(home)
                self._roots += [home / name for name in _HOME_RULES]
                self._logs += [home / name for name in _HOME_LOGS]
            elif path in rules.hidden or not path.is_relative_to(runtime.workspace):
                self._roots += _git_rules(path) if path.name in NESTED_GIT else [path]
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
        deleted = self._undelete()
        changed = [root for root in self._before if self._changed(root)]
        if not changed:
            return deleted
        aside = Path(tempfile.mkdtemp(prefix="chimera-undone-"))
        for number, root in enumerate(changed):
            if os.path.lexists(root):
                shutil.move(root, aside / f"{number}-{root.name}")
            _write(self._before[root])
        return (
            f"The command had no right to change {', '.join(map(str, changed))}. "
            f"Chimera undid that, and kept the command's version in {aside}. {deleted}"
        ).strip()

    def _hold(self, home: Path) -> None:
        """Keep the home's files open, so that they outlast `rm -rf` or `git clean -fdx`."""
        self._landmarks = [home / ".gitignore", *(p for p in home.iterdir() if p.is_dir())]
        pending = [home]
        while pending and len(self._held) < _MAX_HELD:
            path = pending.pop(0)
            with contextlib.suppress(OSError):
                mode = path.lstat().st_mode
                if stat.S_ISDIR(mode):
                    pending += [p for p in path.iterdir() if p != home / "cache"]
                elif stat.S_ISREG(mode) and not path.name.endswith(("-shm", ".lock")):
                    self._held[path] = os.open(path, _HOLD)

    def _undelete(self) -> str:
        """Write the held files back if the home was wiped, let go of them, and say so."""
        # Chimera deletes single files too, but never one of the landmarks.
        wiped = not all(map(os.path.lexists, self._landmarks))
        restored = False
        for path, held in self._held.items():
            with contextlib.suppress(OSError):
                if wiped and not os.path.lexists(path) and path.resolve() == path:
                    mode = stat.S_IMODE(os.fstat(held).st_mode)
                    files.write_atomic(path, Path(f"/dev/fd/{held}").read_bytes(), mode=mode)
                    restored = True
            os.close(held)
        if not restored:
            return ""
        return "The command had no right to delete from Chimera's home, so that was undone."

    def _changed(self, root: Path) -> bool:
        """Whether the command changed what is at `root`. A log may have grown at its end."""
        before, now = self._before[root], _read(root)
        if before is None:
            return False
        if now is None:
            return root not in self._logs or root.is_dir()
        if root in self._logs and root in now and stat.S_ISREG(now[root][0]):
            return root in before and not now[root][1].startswith(before[root][1])
        return now != before


def _git_rules(folder: Path) -> list[Path]:
    # The rest of another worktree or submodule changes as its owner works.
    return [place / name for place in folder.glob("*/") for name in GIT_RULES]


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
