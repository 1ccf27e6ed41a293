"""One repository's part of an undo or a redo: its refs, its stash and its work trees' state.

A checkout is the folder with a work tree's HEAD and index: the git folder, or one in `worktrees`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from chimera.snapshots import Restored
from chimera_workspace._snapshots import git, refs
from chimera_workspace._snapshots.apply import apply
from chimera_workspace._snapshots.refs import STASH, SYMBOLIC, Moment, Position
from chimera_workspace._snapshots.tree import FILE, Edits, State, Workspace

_T = TypeVar("_T")
_Steps = Sequence[tuple[Edits, Any]]
_Entries = dict[bytes, list[bytes]]

# With HEAD and the index, these say where a work tree stands. A reftable is opaque, so is one too.
_CHECKOUT_FILES = (
    *git.OPERATIONS,
    *("MERGE_", "BISECT_", "REBASE_HEAD", "AUTO_MERGE", "SQUASH_MSG", "reftable"),
)


def moments(workspace: Workspace, edits: Edits) -> tuple[Moment, Moment]:
    """The files before and after `edits`."""
    before = Moment(workspace, {path: old for path, (old, _) in edits.items()})
    return before, Moment(workspace, {path: new for path, (_, new) in edits.items()})


def checkouts(workspace: Workspace, folder: str, paths: Iterable[str]) -> list[str]:
    """A repository's checkouts: those there now, and those that `paths` lie in."""
    prefix = f"{folder}/worktrees/"
    names = {path.name for path in (workspace.root / prefix).glob("*")}
    names.update(p.removeprefix(prefix).partition("/")[0] for p in paths if p.startswith(prefix))
    return [folder, *(prefix + name for name in sorted(names))]


class History:
    """Plans when it is made. `files` are then to be copied, and `carry_out` does the rest.

    `edits` lead from the state to leave to the state to reach. `steps` run forwards, each with its
    note on this repository. `skipped` are checkouts that are being added or removed whole.
    """

    def __init__(
        self,
        workspace: Workspace,
        folder: str,
        edits: Edits,
        steps: _Steps,
        backwards: bool,
        skipped: Collection[str],
    ) -> None:
        self._workspace = workspace
        self._folder = folder
        self._backwards = backwards
        self._now = Moment(workspace, {})
        self._kept: list[str] = []
        self._heads: list[tuple[str, str, str, str]] = []
        self._staging: dict[str, _Entries] = {}
        self._refs = self._plan_refs(steps)
        self.files = dict(edits)
        pinned = []
        for checkout in checkouts(workspace, folder, []):
            if checkout not in skipped:
                pinned += self._plan_checkout(checkout, steps)
        for name, value in pinned:
            if name in self._refs and self._refs[name][1] != value:
                del self._refs[name]
                self._kept.append(f"{folder}/{name}")
        for path in edits:
            if self._is_gits_to_write(path):
                del self.files[path]
        self._stashes = [(step, *self._stash_of(step)) for step, _ in steps]
        self._lost_lines = self._lines_lost(steps) if backwards else {}

    def carry_out(self, result: Restored, dry_run: bool) -> None:
        """Do what goes through git, and add it to the `result` of copying the files."""
        root, reason = self._workspace.root, f"chimera: {'undo' if self._backwards else 'redo'}"
        self._move_stash(result, dry_run)
        result.kept.extend(self._kept)
        for checkout, entries in self._staging.items():
            done = dry_run or git.stage(root / checkout, entries)
            (result.paths if done else result.lost).append(f"{checkout}/index")
        moves = [(self._folder, name, now, goal) for name, (now, goal) in self._refs.items()]
        # A branch is deleted only after HEAD has left it.
        moves = sorted([*moves, *self._heads], key=lambda move: not move[3])
        failed = [] if dry_run else moves
        for _ in range(2):  # `a/b` can be made only once `a` is gone.
            failed = [move for move in failed if not refs.move(root / move[0], *move[1:], reason)]
        for move in moves:
            (result.lost if move in failed else result.paths).append(f"{move[0]}/{move[1]}")
        for path, lines in self._lost_lines.items():
            if not dry_run:
                refs.mend_log(root / self._folder, path.removeprefix(f"{self._folder}/"), lines)

    def _ends(self, changes: Sequence[Sequence[_T]]) -> tuple[_T, _T]:
        """The value to leave and the value to reach, for an unbroken run of changes."""
        first, last = changes[0][0], changes[-1][1]
        if self._backwards:
            return last, first
        return first, last

    def _is_due(self, path: str, changes: Sequence[Sequence[_T]], now: _T) -> tuple[bool, _T]:
        """Whether to move a value, and where to. One that someone else changed is noted as kept."""
        run = changes[_last_run(changes) :]
        expected, goal = self._ends(run)
        if len(run) < len(changes) or (expected != goal and now not in (expected, goal)):
            self._kept.append(path)
        return now == expected and now != goal, goal

    def _plan_refs(self, steps: _Steps) -> dict[str, tuple[str, str]]:
        """The refs to move, each with its value now and the value to reach."""
        changes: dict[str, list[list[str]]] = {}
        for _, note in steps:
            for name, change in note["refs"].items():
                changes.setdefault(name, []).append(change)
        planned = {}
        for name in sorted(changes):
            now = self._now.ref(self._folder, name)
            due, goal = self._is_due(f"{self._folder}/{name}", changes[name], now)
            if due:
                planned[name] = (now, goal)
        return planned

    def _plan_checkout(self, checkout: str, steps: _Steps) -> list[tuple[str, str | None]]:
        """Plan HEAD, the index and an operation in progress, which go back together or not at all.

        Returns the branches that the work tree will stand on, with the only value each may get.
        """
        prefixes = tuple(f"{checkout}/{name}" for name in _CHECKOUT_FILES)
        state = {path: edit for path, edit in self.files.items() if path.startswith(prefixes)}
        index = f"{checkout}/index"
        steps = [step for step in steps if all(step[1]["checkouts"].get(checkout, [None]))]
        changes = [[Position(*end) for end in note["checkouts"][checkout]] for _, note in steps]
        now, start = self._now.position(self._folder, checkout), _last_run(changes)
        if now and changes:
            expected, goal = self._ends(changes[start:])
            if self._can_move(now, expected, goal, state):
                if now.head != goal.head:
                    self._heads.append((checkout, "HEAD", now.head, goal.head))
                self._plan_index(
                    checkout, [step[index] for step, _ in steps[start:] if index in step]
                )
                return [(goal.head.removeprefix(SYMBOLIC), goal.commit)]
            if state or expected.head != goal.head:
                self._kept.append(f"{checkout}/HEAD")
        for path in [*state, index]:
            self.files.pop(path, None)
        names = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name")
        texts = [self._now.text(f"{checkout}/{name}") for name in names]
        return [(text.strip().removeprefix(SYMBOLIC), None) for text in texts]

    def _can_move(self, now: Position, expected: Position, goal: Position, state: Edits) -> bool:
        """Nobody has committed, switched or begun a merge here, or moved the branch to go to."""
        if now[:2] not in (expected[:2], goal[:2]):
            return False
        if set(now.operations) - {*expected.operations, *goal.operations}:
            return False
        branch = goal.head.removeprefix(SYMBOLIC)
        moved = branch not in self._refs and self._now.ref(self._folder, branch) != goal.commit
        if goal.head.startswith(SYMBOLIC) and moved:
            return False
        return not apply(self._workspace, state, dry_run=True).kept

    def _plan_index(self, checkout: str, edits: list[tuple[State | None, State | None]]) -> None:
        """Plan the index path by path, so that what someone else staged stays staged."""
        path, folder = f"{checkout}/index", self._workspace.root / checkout

        @cache
        def staged(state: State | None) -> _Entries | None:
            if state is None or state.kind != FILE:
                return None if state else {}
            with self._workspace.store.as_file(state.data) as file:
                return git.staged(folder, file)

        now = git.staged(folder, str(folder / "index"))
        changes: dict[bytes, list[tuple[list[bytes], list[bytes]]]] = {}
        for old, new in edits:
            before, after = staged(old), staged(new)
            if now is None or before is None or after is None:
                return  # What git cannot read can only be copied back.
            for name in before.keys() | after.keys():
                if before.get(name) != after.get(name):
                    changes.setdefault(name, []).append((before.get(name, []), after.get(name, [])))
        whole, due = self.files.pop(path, None), {}
        for name in changes:
            is_due, goal = self._is_due(path, changes[name], (now or {}).get(name, []))
            if is_due:
                due[name] = goal
        wanted = {name: entries for name, entries in ((now or {}) | due).items() if entries}
        if due and whole and [staged(state) for state in whole] == [now, wanted]:
            self.files[path] = whole  # Nobody else staged, and the file keeps every flag.
        elif due:
            self._staging[checkout] = due

    def _is_gits_to_write(self, path: str) -> bool:
        """Whether a file holds refs or their logs, which move through git and are not copied."""
        name = path.removeprefix(f"{self._folder}/")
        if name.startswith("worktrees/") and name.count("/") > 1:
            return name.split("/")[2] in ("HEAD", "logs")
        top = name.partition("/")[0]
        return top in ("HEAD", "packed-refs", "refs", "logs") and not name.endswith(".lock")

    def _stash_of(self, step: Edits) -> tuple[dict[str, str], dict[str, str]]:
        """The stash that a step is to be taken from, and to."""
        if f"{self._folder}/logs/{STASH}" not in step:
            return {}, {}
        return self._ends([[side.stash(self._folder) for side in moments(self._workspace, step)]])

    def _move_stash(self, result: Restored, dry_run: bool) -> None:
        """Drop and add the steps' own stash entries, and keep everyone else's in their order."""
        path, now = f"{self._folder}/{STASH}", self._now.stash(self._folder)
        stayed = {*result.kept, *result.lost}
        order, lines = list(now), dict(now)
        for step, old, new in self._stashes[:: -1 if self._backwards else 1]:
            dropped = [commit for commit in order if commit in old and commit not in new]
            if dropped and any(not git.repository_of(name) for name in stayed & step.keys()):
                # A file that was stashed could not be put back, so the entry is its only copy.
                self._kept.append(path)
            else:
                order = [commit for commit in order if commit not in dropped]
            place = 0
            for commit in new:
                if commit not in old and commit not in order:
                    order.insert(place, commit)
                    lines[commit] = new[commit]
                if commit in order:
                    place = order.index(commit) + 1
        if order != list(now):
            folder, wanted = self._workspace.root / self._folder, {c: lines[c] for c in order}
            stack = [line.split(" ")[1] for line in self._now.lines(f"{self._folder}/logs/{STASH}")]
            done = dry_run or refs.set_stash(folder, stack, wanted)
            (result.paths if done else result.lost).append(path)

    def _lines_lost(self, steps: _Steps) -> dict[str, list[str]]:
        """The lines that the steps took out of reflogs, as by deleting a branch."""
        lost: dict[str, list[str]] = {}
        for step, _ in steps:
            before, after = moments(self._workspace, step)
            for path in step:
                if path.startswith(f"{self._folder}/logs/") and not path.endswith(f"/{STASH}"):
                    left = set(after.lines(path))
                    lines = [line for line in before.lines(path) if line not in left]
                    lost.setdefault(path, []).extend(lines)
        return {path: lines for path, lines in lost.items() if lines}


def _last_run(changes: Sequence[Sequence[object]]) -> int:
    """Where the last run of (old, new) changes begins that nobody else broke into."""
    breaks = [n for n, (one, two) in enumerate(pairwise(changes), 1) if one[1] != two[0]]
    return max(breaks, default=0)
