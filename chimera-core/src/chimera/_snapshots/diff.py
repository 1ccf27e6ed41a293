"""Edits as people read them: a list of changes, and a unified diff."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chimera._snapshots import git
from chimera._snapshots.apply import is_folder, notable
from chimera._snapshots.store import Store
from chimera._snapshots.tree import FILE, FOLDER, LINK, Edits, State

MAX_DIFF_CHARS = 60_000
_MAX_TEXT_BYTES = 500_000
_CACHES = re.compile(
    r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.coverage|\.tox|\.venv"
    r"|node_modules|target/(debug|release|tmp|CACHEDIR\.TAG|\.rust\w+\.json))(/|$)"
)


@dataclass(frozen=True)
class Change:
    """One path that changed. A folder is listed only if it is empty or its mode changed."""

    path: str
    kind: Literal["added", "modified", "deleted"]
    folder: bool = False

    @property
    def incidental(self) -> bool:
        """Whether this is git's record, a cache or an installed package, which diffs leave out."""
        return bool(git.repository_of(self.path) or _CACHES.search(self.path))


def changes(edits: Edits) -> list[Change]:
    return [_change(path, *edits[path]) for path in notable(edits) if not path.startswith("../")]


def _change(path: str, old: State | None, new: State | None) -> Change:
    folder = all(is_folder(state) for state in (old, new) if state)
    return Change(path, "added" if not old else "modified" if new else "deleted", folder)


def unified(store: Store, edits: Edits, paths: Iterable[str] | None, limit: int) -> str:
    """A diff of `paths`, or of all but incidental changes, cut at about `limit` characters."""
    wanted = None if paths is None else set(paths)
    shown = [
        c for c in changes(edits) if (c.path in wanted if wanted is not None else not c.incidental)
    ]
    lines: list[str] = []
    for done, change in enumerate(shown):
        for line in _lines(store, change, *edits[change.path]):
            if (limit := limit - len(line)) < 0:
                return (
                    "".join(lines) + f"[diff cut; {len(shown) - done} file(s) not shown in full]\n"
                )
            lines.append(line)
    return "".join(lines)


def _lines(store: Store, change: Change, old: State | None, new: State | None) -> Iterator[str]:
    name = change.path.encode(errors="replace").decode()
    if old and new and old.kind == new.kind and old.mode != new.mode:
        yield f"Mode of {name} changed from {old.mode:o} to {new.mode:o}\n"
        if old.data == new.data:
            return
    before, after = _text(store, old), _text(store, new)
    if before is None or after is None:
        yield f"Binary or large file {name} {change.kind}\n"
    elif before == after:
        yield f"{'Folder' if change.folder else 'File'} {name} {change.kind}\n"
    else:
        names = (f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null")
        for line in difflib.unified_diff(before, after, *names):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _text(store: Store, state: State | None) -> list[str] | None:
    if state is None or state.kind == FOLDER:
        return []
    if state.kind == LINK:
        return [f"link to {state.data.encode(errors='replace').decode()}\n"]
    file = Path(store.path(state.data))
    if state.kind != FILE or not file.exists() or file.stat().st_size > _MAX_TEXT_BYTES:
        return None
    content = file.read_bytes()
    return None if b"\0" in content else re.findall(r".*\n|.+", content.decode(errors="replace"))
