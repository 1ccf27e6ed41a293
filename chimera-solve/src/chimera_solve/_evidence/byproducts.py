"""Changes that a commit of the work would not carry, so that a pass may not rest on them."""

from __future__ import annotations

import base64
import hashlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from chimera_solve._evidence.texts import mentions, read_text

if TYPE_CHECKING:
    from chimera.snapshots import Change, Journal
    from chimera_solve._evidence.footing import Footing
    from chimera_solve._evidence.records import Baseline

_DEPENDENCIES = {"site-packages", "node_modules", ".venv", ".tox"}
_NODE_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_INSTALL_SECONDS = 60
# ELF, Mach-O, Java classes, and archives of objects.
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")


def outside_the_diff(workspace: Path, baseline: Baseline, journal: Journal) -> set[str]:
    """The changed paths that are edited dependencies, build products or ignored by git."""
    changes = [c for c in journal.changes if not c.folder and not _is_cache(c.path)]
    installed = _installed(workspace, changes)
    found = {c.path for c in changes if is_dependency(c.path) and c.path not in installed}
    found |= {c.path for c in changes if c.path.endswith(".git/info/exclude")}
    own = [c.path for c in changes if not c.incidental and not is_dependency(c.path)]
    # What the task names is the work, wherever it lies.
    own = [path for path in own if not mentions(baseline.check.task, PurePosixPath(path).name)]
    found |= set(own) & set(baseline.run.created)
    found |= {path for path in own if _is_build_product(workspace / path, baseline.footing, path)}
    return found | _ignored(workspace, own)


def edited_dependencies(workspace: Path, since: float) -> list[str]:
    """The files of installed packages that were edited after their install, and after `since`."""
    found = []
    for record in workspace.glob("*/lib/*/site-packages/*.dist-info/RECORD"):
        later = max(since, record.stat().st_mtime)
        for path, digest in _noted(workspace, PurePosixPath(record.relative_to(workspace))):
            if (workspace / path).stat().st_mtime > later and digest != _digest(workspace / path):
                found.append(path)
    # npm notes no digests, but writes this file last. Only patch-package edits packages afterwards.
    record = workspace / "node_modules/.package-lock.json"
    if record.is_file() and not (workspace / "patches").is_dir():
        later = max(since, record.stat().st_mtime + _INSTALL_SECONDS)
        for file in _node_sources(record.parent):
            if file.lstat().st_mtime > later:
                found.append(str(file.relative_to(workspace)))
    return sorted(found)


def _node_sources(modules: Path) -> Iterator[Path]:
    """The code of installed packages. A link is not followed: it leads to the project's own."""
    for folder, folders, names in os.walk(modules):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if name.endswith((".js", ".cjs", ".mjs")))


def is_dependency(path: str) -> bool:
    return not _DEPENDENCIES.isdisjoint(PurePosixPath(path).parts[:-1])


def is_work(path: str, footing: Footing) -> bool:
    """Whether a change that diffs leave out can honestly make a check pass."""
    if ".git" in PurePosixPath(path).parts:
        return "git" in footing.programs
    return is_dependency(path) and not _is_cache(path)


def _is_cache(path: str) -> bool:
    return not {"__pycache__", ".cache", ".vite"}.isdisjoint(PurePosixPath(path).parts)


def is_compiled(content: bytes | None) -> bool:
    return content is not None and content.startswith(_COMPILED)


def _is_build_product(file: Path, footing: Footing, path: str) -> bool:
    if not file.is_file() or not os.access(file, os.R_OK) or footing.is_test(path, ""):
        return False
    with file.open("rb") as opened:
        return is_compiled(opened.read(8))


def _installed(workspace: Path, changes: list[Change]) -> set[str]:
    """The changed paths for which an installer's own record vouches."""
    paths = {change.path for change in changes if is_dependency(change.path)}
    added = {change.path for change in changes if change.kind == "added"}
    records = [PurePosixPath(path) for path in paths if path.endswith(".dist-info/RECORD")]
    found = {path for record in records for path in _recorded(workspace, record)}
    whole = [os.path.dirname(path) for path in added if path.endswith("/pyvenv.cfg")]
    if any(path.endswith(_NODE_RECORDS) for path in paths):
        found |= {path for path in paths if path.endswith(_NODE_RECORDS) or "/.bin/" in path}
        whole += [os.path.dirname(path) for path in paths if path.endswith("/package.json")]
    if records:  # An upgrade also deletes files.
        found |= {change.path for change in changes if change.kind == "deleted"} & paths
    folders = tuple(f"{folder}/" for folder in whole)
    return found | {path for path in paths if path.startswith(folders)}


def _recorded(workspace: Path, record: PurePosixPath) -> set[str]:
    """The files of a Python package that still have the digest that was noted on installing."""
    noted = _noted(workspace, record)
    return {str(record), *(path for path, digest in noted if digest == _digest(workspace / path))}


def _noted(workspace: Path, record: PurePosixPath) -> Iterator[tuple[str, str]]:
    """Each file of a Python package that is there, with the digest that its installer noted."""
    for line in read_text(workspace / record).splitlines():
        name, _, digest = line.rpartition(",")[0].rpartition(",")
        path = os.path.normpath(record.parent.parent / name)
        is_inside = not path.startswith(("/", "../"))
        if is_inside and digest.startswith("sha256=") and (workspace / path).is_file():
            yield path, digest


def _digest(file: Path) -> str:
    digest = hashlib.sha256(file.read_bytes()).digest()
    return "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _ignored(workspace: Path, paths: list[str]) -> set[str]:
    """Those of `paths` that git ignores. In a workspace that is ignored as a whole, none."""
    if not paths:
        return set()
    command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "-z", "--stdin"]
    asked = b"\0".join(map(os.fsencode, [f"../{workspace.name}", *paths]))
    if (workspace / ".git").exists():
        asked = b"\0".join(map(os.fsencode, paths))
    try:
        done = subprocess.run(command, cwd=workspace, input=asked, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return set()
    found = set(map(os.fsdecode, done.stdout.split(b"\0")))
    if f"../{workspace.name}" in found:
        return set()
    return found & set(paths)
