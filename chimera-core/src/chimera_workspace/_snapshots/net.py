"""The net effect of a series of steps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from chimera_workspace._snapshots import git
from chimera_workspace._snapshots.apply import contents, current, is_folder, is_unsaved, same
from chimera_workspace._snapshots.tree import Edits, State, Workspace, ancestors, reading


class Recorded(NamedTuple):
    """One step, as a journal holds it."""

    edits: Edits
    certain: bool
    git: dict[str, Any] | None

    @classmethod
    def load(cls, record: dict[str, Any]) -> Recorded:
        edits = {path: (_state(old), _state(new)) for path, (old, new) in record["edits"].items()}
        return cls(edits, not record.get("uncertain"), record.get("git"))


class Net:
    """Each path's last unbroken run of edits: of all, and of those certainly the agent's."""

    def __init__(self, workspace: Workspace, steps: list[Recorded]) -> None:
        self._workspace = workspace
        self.steps = steps
        self.edits, self.shared = _fold(workspace, steps)
        """`shared` has the paths where someone else saved between two steps."""
        self.certain = self.edits
        if not all(step.certain for step in steps):
            certain = _fold(workspace, [step for step in steps if step.certain])[0]
            self.certain = {path: edit for path, edit in certain.items() if path in self.edits}
        unsure = {path for path, edit in self.edits.items() if self.certain.get(path) != edit}
        moved = self._moved_from(unsure | self.shared)
        self.certain = {path: edit for path, edit in self.certain.items() if path not in moved}
        self.uncertain = {path: self.edits[path] for path in sorted(unsure | moved)}

    def _moved_from(self, blocked: set[str]) -> set[str]:
        """The files that came from paths which cannot go back, and so must stay where they are."""
        homeless: set[str] = set()
        for step in self.steps:
            homeless |= contents(step.edits[path][0] for path in blocked & step.edits.keys())
        holders = {path for path, (_, new) in self.certain.items() if contents([new]) & homeless}
        return holders - blocked

    def save_outgrown(self) -> Edits:
        """Save the files that the steps took past the size limit, so that they can be taken back.

        Return the edits that put them on record. Nothing is saved if a file that was past the
        limit from the start has changed, because one of these may be it under a new name.
        """
        if any(is_unsaved(old) for old, _ in self.edits.values()):
            return {}
        saved: Edits = {}
        with reading(self._workspace) as reader:
            for path, (old, new) in self.certain.items():
                outgrown = is_unsaved(new) and not is_unsaved(old)
                if outgrown and current(reader, path, save=False) == new:
                    saved[path] = (new, current(reader, path))
        return {path: edit for path, edit in saved.items() if edit[0] != edit[1]}


def choose(edits: Edits, paths: Iterable[str]) -> Edits:
    """The edits at and beneath `paths`, with the folders that came or went only for them."""
    named = set(paths)
    chosen = {path for path in edits if not named.isdisjoint([path, *ancestors(path)])}
    parents = {folder for path in chosen for folder in ancestors(path)} & edits.keys()
    staying = [path for path in edits.keys() - chosen - parents if edits[path][1]]
    for folder in parents - {folder for path in staying for folder in ancestors(path)}:
        if is_folder(edits[folder][0]) != is_folder(edits[folder][1]):
            chosen.add(folder)
    return {path: edits[path] for path in sorted(chosen)}


def _fold(workspace: Workspace, steps: list[Recorded]) -> tuple[Edits, set[str]]:
    net: Edits = {}
    shared = set()
    for step in steps:
        for path, (old, new) in step.edits.items():
            if path in net and same(workspace, path, net[path][1], old):
                old = net[path][0]
            elif path in net and net[path][0] != net[path][1] and not git.repository_of(path):
                shared.add(path)
            net[path] = (old, new)
    return {path: edit for path, edit in net.items() if edit[0] != edit[1]}, shared


def _state(saved: list[Any] | None) -> State | None:
    return State(*saved) if saved else None
