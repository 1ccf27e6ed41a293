"""A throwaway copy of the dirty workspace, and its three-way merge back."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from chimera._snapshots import git
from chimera._snapshots.apply import apply, current, is_folder
from chimera._snapshots.diff import Change
from chimera._snapshots.journal import Journal
from chimera._snapshots.store import Store, flocked, read_json, write_json
from chimera._snapshots.tree import (
    FILE,
    LINK,
    UNSAVED,
    Edits,
    State,
    Tree,
    Workspace,
    compare,
    reading,
    scan,
)

if TYPE_CHECKING:
    from chimera.snapshots import Snapshots

_SITE = ".chimera-site"


@dataclass(frozen=True)
class Merge:
    """A merge's journal in the original workspace. With conflicts, nothing was changed."""

    journal: Journal
    conflicts: list[str]


class Copy:
    """An isolated copy.

    Commands that run in `path` need `env` added to their environment, and must be able to read
    `source`, where its dependencies lie.
    """

    def __init__(self, snapshots: Snapshots, folder: Path) -> None:
        self._snapshots = snapshots
        self._origin = origin = snapshots._workspace
        self.source = _work_tree(origin.root) or origin.root
        self._top = folder / (self.source.name or "root")
        self._shared: list[Path] = []
        self.path = self._top / origin.root.relative_to(self.source)
        site = self.path / _SITE
        self.env = {
            "CHIMERA_ISOLATED_FROM": str(self.source),
            "CHIMERA_ISOLATED_IN": str(self._top),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])),
            # Syncing would point the shared environment's editable install at the copy.
            "UV_NO_SYNC": "1",
        }
        self._fill()
        site.mkdir(parents=True, exist_ok=True)
        (site / ".gitignore").write_text("*\n")
        shutil.copyfile(Path(__file__).with_name("redirect.py"), site / "sitecustomize.py")
        shared = [p.relative_to(self.path) for p in self._shared if p.is_relative_to(self.path)]
        hidden = origin.hidden | {_SITE, ".git", *(path.as_posix() for path in shared)}
        self._workspace = replace(origin, root=self.path, hidden=hidden)
        self._base = scan(self._workspace, ["."], Tree())

    def merge(self, label: str) -> Merge:
        """Bring the copy's changes into the original, all or none. Hold its lock meanwhile."""
        theirs = compare(self._base, scan(self._workspace, ["."], self._base, after=True))
        edits: Edits = {}
        conflicts = []
        with reading(self._origin) as reader:
            for path, (base, new) in theirs.items():
                if Change(path, "added").incidental or self._is_cache(path, base):
                    continue
                base, new = self._pointing_home(base), self._pointing_home(new)
                ours = current(reader, path)
                if ours == new or (is_folder(ours) and is_folder(new) and not base):
                    continue
                merged = new if ours == base else _merged(self._origin.store, base, ours, new)
                if (ours != base and not merged) or (new and new.kind == UNSAVED):
                    conflicts.append(path)
                edits[path] = (base, new) if path in conflicts else (ours, merged)
        journal = self._snapshots.attempt(label)  # So that half a merge is reverted after a kill.
        journal._record("merge", edits)
        if not conflicts:
            result = apply(self._origin, edits)
            if conflicts := result.kept + result.lost:
                journal.revert()
        journal._append({"reverted": bool(conflicts)})
        self._snapshots.settle(journal)
        return Merge(journal, conflicts)

    def _fill(self) -> None:
        found = git.locate(self.source) if _work_tree(self._origin.root) else None
        add = ["worktree", "add", "--quiet", "--detach", "--no-checkout", str(self._top)]
        if found and git.git(self.source, *add) is not None and (ours := git.locate(self._top)):
            for file in [found[1] / "index", *found[1].glob("sharedindex.*")]:
                with suppress(FileNotFoundError):
                    shutil.copy2(file, ours[1])
        self._copy(self.source, self._top)

    def _copy(self, source: Path, target: Path) -> None:
        target.mkdir(exist_ok=True)
        private = {self._origin.root / path for path in self._origin.hidden} | {self._top.parent}
        for old in source.iterdir():
            new = target / old.name
            if (
                old.name in (".git", "__pycache__")
                or old in private
                or old == self._origin.store.home
            ):
                continue
            with suppress(PermissionError, FileNotFoundError):
                self._copy_entry(old, new)
        shutil.copymode(source, target)

    def _copy_entry(self, old: Path, new: Path) -> None:
        if old.is_symlink():
            new.symlink_to(self._link_target(old))
        elif old.is_file() and old.stat().st_size <= self._origin.max_file_bytes:
            shutil.copy2(old, new)
        elif old.is_file() or (old / "pyvenv.cfg").exists() or (old / "conda-meta").exists():
            new.symlink_to(old)
            self._shared.append(new)
        elif old.name == "node_modules":
            self._mirror(old, new)
            self._shared.append(new)
        elif old.is_dir() and not (old / "CACHEDIR.TAG").exists():
            self._copy(old, new)

    def _mirror(self, source: Path, target: Path) -> None:
        """Link each package, so that a monorepo's links to its own packages stay in the copy."""
        target.mkdir()
        for old in source.iterdir():
            if old.is_symlink():
                (target / old.name).symlink_to(self._link_target(old))
            elif old.is_dir() and (old.name.startswith("@") or old.name == ".bin"):
                self._mirror(old, target / old.name)
            elif old.name not in (".cache", ".vite", ".vite-temp"):
                (target / old.name).symlink_to(old)

    def _link_target(self, link: Path) -> str:
        """A link into the project leads into the copy; one out of it leads where it did."""
        text = os.readlink(link)
        goal = Path(os.path.normpath(link.parent / text))
        if not goal.is_relative_to(self.source):
            return str(goal)
        return str(self._top / goal.relative_to(self.source)) if os.path.isabs(text) else text

    def _pointing_home(self, state: State | None) -> State | None:
        if state and state.kind == LINK and Path(state.data).is_relative_to(self._top):
            return state._replace(data=str(self.source / Path(state.data).relative_to(self._top)))
        return state

    def _is_cache(self, path: str, base: State | None) -> bool:
        folders = [Path(path), *Path(path).parents][:-1]
        return not base and any(os.path.exists(self.path / f / "CACHEDIR.TAG") for f in folders)


@contextmanager
def throwaway(origin: Workspace) -> Iterator[Path]:
    """A temporary folder, removed with its worktree after the block or, if killed, next time."""
    with origin.store.in_use():
        for note in origin.store.folder.glob("copy-*.json"):
            with suppress(OSError), flocked(note, wait=False):
                _remove(note)
        folder = Path(tempfile.mkdtemp(prefix="chimera-copy-")).resolve()
        note = origin.store.folder / f"{folder.name.removeprefix('chimera-')}.json"
        draft = note.with_suffix(".new")
        write_json(draft, {"folder": str(folder), "workspace": str(origin.root)})
        with flocked(draft):
            draft.replace(note)
            try:
                yield folder
            finally:
                _remove(note)


def _remove(note: Path) -> None:
    data = read_json(note)
    folder = Path(data.get("folder", ""))
    if folder.name.startswith("chimera-copy-") and folder.is_dir():
        for top in folder.iterdir():
            git.git(Path(data["workspace"]), "worktree", "remove", "--force", str(top))
        shutil.rmtree(folder, ignore_errors=True)
    note.unlink(missing_ok=True)


def _work_tree(root: Path) -> Path | None:
    """The top of the repository that tracks the workspace, if one does."""
    found = git.locate(root)
    if not found or (found[0] != root and found[0] == Path.home()):  # a repository of dotfiles
        return None
    return found[0] if git.git(root, "ls-tree", "HEAD", ".") else None


def _merged(
    store: Store, base: State | None, ours: State | None, new: State | None
) -> State | None:
    """Both sides' edits of one file together, or None if they conflict."""
    if not (base and ours and new and base.kind == ours.kind == new.kind == FILE):
        return None
    mode = ours.mode if new.mode == base.mode else new.mode
    if base.data in (ours.data, new.data):
        return State(FILE, mode, ours.data if new.data == base.data else new.data)
    with ExitStack() as held:
        versions = [held.enter_context(store.as_file(state.data)) for state in (ours, base, new)]
        content = git.git(store.folder, "merge-file", "--stdout", *versions)
    if content is None:
        return None
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return State(FILE, mode, store.put(file.name))
