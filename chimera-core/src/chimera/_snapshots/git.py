"""The little that snapshots know about git, which they work without."""

from __future__ import annotations

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from chimera._snapshots.store import Store
from chimera._snapshots.tree import FILE, State


def git(folder: Path, *arguments: str, index: str | None = None) -> bytes | None:
    """Run git with no hook or monitor of the repository's. None if it fails or is absent."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if index:
        env["GIT_INDEX_FILE"] = index
    command = ["git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout


def locate(workspace: Path) -> tuple[Path, Path] | None:
    """The top of the work tree that holds `workspace`, and its git folder."""
    for top in (workspace, *workspace.parents):
        with suppress(OSError, ValueError):
            marker = top / ".git"
            if marker.is_file():
                marker = top / marker.read_text().removeprefix("gitdir:").strip()
            if (marker / "HEAD").is_file():
                return top, marker.resolve()
    return None


def outside_files(workspace: Path) -> list[str]:
    """HEAD, the index and the branch, for a workspace that does not hold its git folder."""
    found = locate(workspace)
    if found is None or found[1].is_relative_to(workspace):
        return []
    folder = common = found[1]
    files = [folder / "HEAD", folder / "index"]
    with suppress(OSError, ValueError):
        common = (folder / (folder / "commondir").read_text().strip()).resolve()
    with suppress(OSError, ValueError):
        head = files[0].read_text().strip()
        if head.startswith("ref: refs/") and ".." not in head:
            files.append(common / head.removeprefix("ref: "))
    return [os.path.relpath(file, workspace) for file in files]


def repository_of(path: str) -> str | None:
    """Which repository's records a path belongs to, if any."""
    if path.startswith("../"):
        return ".."
    head, marker, _ = f"/{path}/".partition("/.git/")
    return (head + marker).strip("/") if marker else None


def same_index(root: Path, store: Store, path: str, one: State | None, two: State | None) -> bool:
    """Whether two versions of an index stage the same: `git status` rewrites it at will."""
    if not (path.endswith("/index") and repository_of(path) and one and two):
        return False
    if not one.kind == two.kind == FILE:
        return False
    folder = f"--git-dir={(root / path).parent}"
    first, second = (
        git(root, folder, "ls-files", "-s", index=store.path(s.data)) for s in (one, two)
    )
    return first is not None and first == second
