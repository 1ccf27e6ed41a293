"""Running git, and finding its folders. Snapshots also work without it."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from chimera_workspace._snapshots.store import Store
from chimera_workspace._snapshots.tree import FILE, State
from chimera_workspace._temp import scratch

OPERATIONS = (
    *("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG"),
    *("rebase-merge", "rebase-apply", "sequencer"),
)
"""What lies in a git folder while a merge, a rebase or the like is in progress."""

_NO_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def run(
    folder: Path,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    given: bytes = b"",
    seconds: float | None = None,
) -> subprocess.CompletedProcess[bytes] | None:
    """Run git with no hook or monitor of the repository's. None if it is absent or too slow."""
    ours = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    ours.update(env or {}, GIT_ALLOW_PROTOCOL="none")  # A partial clone must not fetch.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *arguments]
    try:
        return subprocess.run(
            command, cwd=folder, env=ours, input=given, capture_output=True, timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired):
        return None


def git(
    folder: Path, *arguments: str, env: Mapping[str, str] | None = None, given: bytes = b""
) -> bytes | None:
    """What git prints, or None if it fails or is absent."""
    done = run(folder, *arguments, env=env, given=given)
    return done.stdout if done and done.returncode == 0 else None


def hunks(before: bytes, after: bytes, seconds: float) -> str | None:
    """The hunks of a unified diff, or None if git cannot give them in time."""
    with scratch("diff") as folder:
        (folder / "a").write_bytes(before)
        (folder / "b").write_bytes(after)
        arguments = ["diff", "--no-index", "--no-ext-diff", "--text", "a", "b"]
        done = run(folder, *arguments, env=_NO_CONFIG, seconds=seconds)
    if done is None or b"\n@@" not in done.stdout:
        return None
    return done.stdout[done.stdout.index(b"\n@@") + 1 :].decode(errors="replace")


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


def common_folder(folder: Path) -> Path:
    """Where the refs and objects of a git folder lie: elsewhere, for a linked worktree."""
    with suppress(OSError, ValueError):
        return (folder / (folder / "commondir").read_text().strip()).resolve()
    return folder


def outside_folders(workspace: Path) -> list[Path]:
    """The git folder of a subfolder, a linked worktree or a submodule, which it does not hold."""
    found = locate(workspace)
    if found is None or found[1].is_relative_to(workspace):
        return []
    return [common_folder(found[1])]


def outside_files(workspace: Path) -> list[str]:
    """What to scan of such a folder: the refs, and the workspace's own HEAD and index."""
    found = locate(workspace)
    if found is None or found[1].is_relative_to(workspace):
        return []
    own = ("HEAD", "index", "MERGE_MSG", "MERGE_MODE", "REBASE_HEAD", *OPERATIONS)
    files = [found[1] / name for name in own]
    files += [common_folder(found[1]) / name for name in ("refs", "packed-refs", "logs/refs")]
    return [os.path.relpath(file, workspace) for file in files]


def repository_of(path: str) -> str | None:
    """Which repository's records a path belongs to, if any."""
    if path.startswith("../"):
        return ".."
    head, marker, _ = f"/{path}/".partition("/.git/")
    return (head + marker).strip("/") if marker else None


def inside(
    folder: Path, *arguments: str, env: Mapping[str, str] | None = None, given: bytes = b""
) -> bytes | None:
    """Run git on a git folder alone, so that no filter ever runs on the work tree's files."""
    return git(folder, "--git-dir=.", "--work-tree=.", *arguments, env=env, given=given)


def staged(folder: Path, index: str) -> dict[bytes, list[bytes]] | None:
    """Each path's entries in an index file: several in a conflict. None if git cannot read it."""
    listing = inside(folder, "ls-files", "--stage", "-v", "-z", env={"GIT_INDEX_FILE": index})
    if listing is None:
        return None
    entries: dict[bytes, list[bytes]] = {}
    for entry in listing.split(b"\0")[:-1]:
        entries.setdefault(entry.partition(b"\t")[2], []).append(entry)
    return entries


def stage(folder: Path, entries: Mapping[bytes, list[bytes]]) -> bool:
    """Give paths these entries in the index, as `staged` lists them. None at all unstages one."""
    any_id = (inside(folder, "hash-object", "--stdin") or b"").strip()  # Its length varies.
    lines = [b"0 %b\t%b\0" % (any_id, path) for path in entries]  # Mode 0 removes.
    lines += [entry[len("H ") :] + b"\0" for own in entries.values() for entry in own]
    return inside(folder, "update-index", "-z", "--index-info", given=b"".join(lines)) is not None


def same_index(root: Path, store: Store, path: str, one: State | None, two: State | None) -> bool:
    """Whether two versions of an index stage the same: `git status` rewrites it at will."""
    if not (path.endswith("/index") and repository_of(path) and one and two):
        return False
    if not one.kind == two.kind == FILE:
        return False
    folder = (root / path).parent
    with suppress(OSError), store.as_file(one.data) as first, store.as_file(two.data) as second:
        entries = staged(folder, first)
        return entries is not None and entries == staged(folder, second)
    return False
