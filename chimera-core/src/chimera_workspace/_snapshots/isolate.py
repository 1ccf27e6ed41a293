"""A throwaway copy of the dirty workspace, and its three-way merge back."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from chimera.snapshots import Change, Merge, Snapshots
from chimera_workspace._snapshots import git
from chimera_workspace._snapshots.apply import apply, current, is_folder
from chimera_workspace._snapshots.journal import Journal
from chimera_workspace._snapshots.store import Store, flocked, read_json
from chimera_workspace._snapshots.tree import (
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
from chimera_workspace._temp import scratch

_SITE = ".chimera-site"


class Copy:
    """Copies the project's own files, and links its installed dependencies and largest files."""

    def __init__(self, snapshots: Snapshots, origin: Workspace, folder: Path) -> None:
        self._snapshots = snapshots
        self._origin = origin
        self.source = _work_tree(origin.root) or origin.root
        self._top = folder / (self.source.name or "root")
        self._shared: list[Path] = []
        """What is linked to the original and not copied, and so takes no part in a merge."""
        self.path = self._top / origin.root.relative_to(self.source)
        site = self.path / _SITE
        self.env = {
            "CHIMERA_ISOLATED_FROM": str(self.source),
            "CHIMERA_ISOLATED_IN": str(self._top),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])),
            # Syncing would point the shared environment's editable install at the copy.
            "UV_NO_SYNC": "1",
        }
        self._copied = self._stamps()
        self._copy(self.source, self._top)
        site.mkdir(parents=True, exist_ok=True)
        (site / ".gitignore").write_text("*\n")
        shutil.copyfile(Path(__file__).with_name("redirect.py"), site / "sitecustomize.py")
        shared = [p.relative_to(self.path) for p in self._shared if p.is_relative_to(self.path)]
        hidden = origin.hidden | {_SITE, ".git", *(path.as_posix() for path in shared)}
        self._workspace = replace(origin, root=self.path, hidden=hidden)
        self._base = scan(self._workspace, ["."], Tree())

    def merge(self, label: str, into: Journal | None) -> Merge:
        diverged = self._stamps() != self._copied
        edits, conflicts = self._three_way()
        # Either way, half a merge can be reverted after a kill.
        begun = self._snapshots.begin(label) if into else self._snapshots.attempt(label)
        journal = Journal(self._origin, begun.id, begun.label, begun.created)
        journal.record("merge", edits)
        if not conflicts:
            if into:
                into.record(journal.id, edits)
            result = apply(self._origin, edits)
            if conflicts := result.kept + result.lost:
                begun.revert()
        if into and conflicts:
            into.record(journal.id, {})
        journal.append({"reverted": bool(conflicts)})
        self._snapshots.settle(begun)
        return Merge(begun, conflicts, diverged)

    def _three_way(self) -> tuple[Edits, list[str]]:
        """The edits that would merge the copy, and the paths at which both sides disagree."""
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
        return edits, conflicts

    def _stamps(self) -> dict[str, tuple[int, ...]]:
        """Enough of the original's files to tell whether one has changed."""
        found = {}
        for folder, folders, names in os.walk(self._origin.root):
            prefix = os.path.join(folder, "").removeprefix(f"{self._origin.root}/")
            folders[:] = [name for name in folders if self._matters(prefix + name)]
            for name in names:
                with suppress(OSError):
                    status = os.lstat(f"{folder}/{name}")
                    found[prefix + name] = (status.st_size, status.st_ctime_ns)
        return {path: stamp for path, stamp in found.items() if self._matters(path)}

    def _matters(self, path: str) -> bool:
        return path not in self._origin.hidden and not Change(path, "added").incidental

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
        if (source / ".git").exists():
            _copy_repository(source, target / ".git")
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
        """Turn a link into the copy into one to the same place in the original."""
        if state and state.kind == LINK and Path(state.data).is_relative_to(self._top):
            return state._replace(data=str(self.source / Path(state.data).relative_to(self._top)))
        return state

    def _is_cache(self, path: str, base: State | None) -> bool:
        """Whether a path is new, and in a folder that is tagged as a cache."""
        folders = [Path(path), *Path(path).parents][:-1]
        return not base and any(os.path.exists(self.path / f / "CACHEDIR.TAG") for f in folders)


def _copy_repository(source: Path, target: Path) -> None:
    """Make a git folder with refs and an index of its own, and no stash. It borrows the objects."""
    found = git.locate(source)
    if found is None or found[0] != source:
        return
    own, common = found[1], git.common_folder(found[1])
    refs = git.inside(own, "for-each-ref", "--format=%(objectname) %(refname)")
    branch = git.inside(own, "symbolic-ref", "--quiet", "HEAD")
    head = b"ref: " + branch if branch else git.inside(own, "rev-parse", "HEAD")
    if refs is None or head is None:
        return
    (target / "objects/info").mkdir(parents=True)
    (target / "refs").mkdir()
    (target / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    (target / "HEAD").write_bytes(head)
    lines = [line for line in refs.splitlines(keepends=True) if not line.endswith(b" refs/stash\n")]
    (target / "packed-refs").write_bytes(b"".join(lines))
    for file in [common / "config", common / "shallow", own / "index", *own.glob("sharedindex.*")]:
        if file.is_file() and not file.is_symlink():
            shutil.copy2(file, target)
    for folder in (common / "info", common / "hooks"):
        if folder.is_dir() and not folder.is_symlink():
            shutil.copytree(folder, target / folder.name, symlinks=True)
    for setting in ("core.worktree", "core.bare", "extensions.refStorage"):
        git.git(target.parent.parent, "config", f"--file={target}/config", "--unset-all", setting)


@contextmanager
def throwaway(origin: Workspace) -> Iterator[Path]:
    """A temporary folder, removed after the block or, if killed, next time."""
    with origin.store.in_use():
        for note in origin.store.folder.glob("copy-*.json"):
            with suppress(OSError), flocked(note, wait=False):
                _remove_noted(note)
        with scratch("copy") as folder:
            yield folder


def _remove_noted(note: Path) -> None:
    """Remove a copy that the first release left: a linked worktree, named in a note."""
    data = read_json(note)
    folder = Path(data.get("folder", ""))
    if folder.name.startswith("chimera-copy-") and folder.is_dir():
        for link in folder.glob("*/.git"):
            if link.is_file():
                git.git(Path(data["workspace"]), "worktree", "remove", "--force", str(link.parent))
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
