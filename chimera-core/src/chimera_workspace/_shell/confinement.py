"""What a sandboxed command may touch."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import shell
from chimera.shell import Confinement
from chimera_workspace._temp import temp_for

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Settings

# Downloads that cannot be redirected without losing those already made.
_DOWNLOADS = (".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository")
GIT_RULES = ("hooks", "config", "config.worktree", "commondir")
NESTED_GIT = ("modules", "worktrees")


def build(
    runtime: Runtime,
    granted: shell.Granted,
    command: str,
    cwd: Path,
    network: bool,
    readable: Iterable[Path],
    writable: Iterable[Path],
) -> Confinement:
    """Join what the caller asks for, what the owner grants, and what must stay out of reach."""
    settings, workspace, user = runtime.settings, runtime.workspace, runtime.settings.user_folder
    temp = temp_for(workspace)
    closed = _closed_repository(runtime, user, granted.readable)
    git = []
    if re.search(r"\bgit\b", command) and not closed:
        git = _outside_git(workspace, user)
    write = _resolved([workspace, temp, *writable, *git])
    write += granted.writable
    asked = [*_resolved(readable), *granted.readable]
    hide = [path for path in (*shell.hidden(runtime), *closed) if path not in write]
    # Chimera's own helpers run in the sandbox, and may be installed in that repository.
    own = _resolved(map(Path, (sys.prefix, sys.base_prefix)))
    asked += [path for path in own if _beneath(path, closed) and not _beneath(path, write)]
    # Naming a path to read must not take away the right to write it.
    read = [path for path in asked if _beneath(path, hide) or not _beneath(path, write)]
    guarded = [folder / name for folder in (workspace / ".git", *git) for name in GIT_RULES]
    guarded += [folder / name for folder in git for name in NESTED_GIT]
    guarded += [p for p in (workspace / ".env", settings.cwd / ".env") if not os.path.isdir(p)]
    rules = Confinement(
        cwd=cwd,
        temp=temp,
        writable=write,
        read_only=read,
        hidden=hide,
        network=network or granted.network,
    )
    # Only what is writable anyway, or a planted link could lift the cover from a hidden path.
    guarded = [*_resolved(guarded), settings.home, settings.config_dir.resolve()]
    protect = [path for path in guarded if rules.access(path) == "write" and path not in write]
    return replace(rules, read_only=[*read, *protect])


def _closed_repository(runtime: Runtime, user: Path, opened: Sequence[Path]) -> list[Path]:
    """Name the repositories around a gateway's workspace, which its chats may not read."""
    if runtime.scope is None and runtime.chat is None:
        return []
    return [
        folder
        for folder in runtime.project.parents
        # A home folder under git is no project, and holds the programs that commands need.
        if os.path.exists(folder / ".git")
        and not user.resolve().is_relative_to(folder)
        and folder not in opened
    ]


def _resolved(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _beneath(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def downloads(settings: Settings) -> list[Path]:
    """Return the folders that a command may write while it may download."""
    user = settings.user_folder
    found = [user / name for name in _DOWNLOADS if os.path.isdir((user / name).parent)]
    for folder in found:
        if os.access(folder.parent, os.W_OK):
            folder.mkdir(exist_ok=True)
    return found


def _start_of(path: Path) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    try:
        with path.open("rb") as file:
            return file.read(100_000)
    except OSError:
        return b""


def _outside_git(workspace: Path, user: Path) -> list[Path]:
    """Find the folders that a commit writes, for a worktree, a submodule or a subfolder."""
    root = next((p for p in (workspace, *workspace.parents) if (p / ".git").exists()), None)
    if root is None or root == user or (root / ".git").is_symlink():
        return []
    if (root / ".git").is_dir():
        return [] if root == workspace else [root / ".git"]

    def follow(file: Path) -> Path:
        text = os.fsdecode(_start_of(file)).removeprefix("gitdir:").strip().replace("\0", "")
        return Path(os.path.realpath(file.parent / text))

    # A command can rewrite the .git file, so believe it only if the repository points back.
    own = follow(root / ".git")
    if _beneath(own, (workspace, temp_for(workspace))):
        return []
    if own.parent.name == "worktrees":
        common = own.parent.parent
        mutual = follow(own / "gitdir") == root / ".git" and follow(own / "commondir") == common
        return [own, common] if mutual else []
    submodule = re.search(rb"(?m)^\s*worktree = ([^\0\n]+)$", _start_of(own / "config"))
    return [own] if submodule and (own / os.fsdecode(submodule[1])).resolve() == root else []
