"""Listing the files that a search should look at."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from chimera import formats
from chimera.errors import UsageError
from chimera_tools_builtin._workspace import ripgrep
from chimera_tools_builtin._workspace.paths import Workspace

_NOISE = {".git", ".hg", ".svn", "node_modules", "__pycache__", ".mypy_cache", ".tox"}
# A rule with more could backtrack without end, so it is passed over.
_MAX_STARS = 4

_Rules = tuple[tuple[str, GitIgnoreSpec], ...]


class Walk:
    """The files under `start`, in order, as paths relative to the workspace.

    Dependencies and what git ignores are left out, unless `start` lies in them. Links to folders
    are not followed, and links to files only within the workspace.
    """

    def __init__(self, workspace: Workspace, start: Path) -> None:
        self._workspace = workspace
        self._start = start
        self._prefix = len(os.path.join(workspace.root, ""))
        self._hidden = set(map(str, workspace.hidden))
        self.unread: list[str] = []
        """What could not be read, so far."""

    def files(self) -> Iterator[str]:
        start = self._start
        if not start.is_dir():
            yield from [str(start)[self._prefix :]] if start.is_file() else []
            return
        pending = [(str(start), self._outer_rules)]
        while pending:
            folder, rules = pending.pop()
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError:
                self.unread.append(f"{folder[self._prefix :] or '.'}/")
                continue
            names = {entry.name for entry in entries}
            if "pyvenv.cfg" in names and folder != str(start):
                continue
            if self._is_asked_for:
                rules = ()
            elif ".gitignore" in names:
                rules += _rules_in(folder)
            folders = []
            for entry in entries:
                if entry.name in _NOISE or entry.path in self._hidden:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if not _ignored(f"{entry.path}/", rules):
                        folders.append((entry.path, rules))
                elif _usable(self._workspace, entry) and not _ignored(entry.path, rules):
                    yield entry.path[self._prefix :]
            pending += reversed(folders)

    def ripgrep(
        self, program: str | None, arguments: Sequence[str] | None, deadline: float
    ) -> Iterator[str] | None:
        """Those of the files that ripgrep names, or None if it cannot say. It names no links."""
        if not (program and arguments and self._start.is_dir()):
            return None
        skipped = [*_NOISE, *(f"/{p.parent.name}" for p in self._start.glob("*/pyvenv.cfg"))]
        flags = [f"--glob=!{name}" for name in skipped]
        if self._is_asked_for:
            flags.append("--no-ignore")
        names = ripgrep.run(program, self._start, [*flags, *arguments], deadline)
        return None if names is None else self._allowed(sorted(names, key=order))

    def links_beside(self, names: Iterable[str]) -> Iterator[str]:
        """The links to files that lie in the folders of `names`."""
        for folder in {name.rpartition("/")[0] for name in names}:
            with contextlib.suppress(OSError), os.scandir(self._workspace.root / folder) as entries:
                for entry in entries:
                    if entry.is_symlink() and _usable(self._workspace, entry):
                        yield entry.path[self._prefix :]

    def _allowed(self, names: Iterable[str]) -> Iterator[str]:
        """Apply what ripgrep does not know: hidden paths, environments, and rules from above."""
        top = os.path.join(self._start, "")
        rules = () if self._is_asked_for else self._outer_rules

        @cache
        def rules_in(folder: str) -> _Rules | None:
            if folder and (
                top + folder in self._hidden or os.path.exists(f"{top}{folder}/pyvenv.cfg")
            ):
                return None
            above = rules_in(folder.rpartition("/")[0]) if folder else rules
            if not above:
                return above
            if folder and _ignored(f"{top}{folder}/", above):
                return None
            return above + _rules_in(os.path.normpath(top + folder))

        for name in names:
            path, own = top + name, rules_in(name.rpartition("/")[0])
            if own is not None and path not in self._hidden and not _ignored(path, own):
                yield path[self._prefix :]

    @cached_property
    def _outer_rules(self) -> _Rules:
        above = [p for p in reversed(self._start.parents) if p.is_relative_to(self._workspace.root)]
        return tuple(rules for folder in above for rules in _rules_in(str(folder)))

    @cached_property
    def _is_asked_for(self) -> bool:
        return _ignored(f"{self._start}/", self._outer_rules)


def order(name: str) -> tuple[str, str]:
    """Sorts as the walk goes: a folder's own files, then its folders."""
    folder, _, file = name.rpartition("/")
    return folder.replace("/", "\0"), file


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
