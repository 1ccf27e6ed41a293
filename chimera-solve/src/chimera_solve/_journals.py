"""The journals of one solve, each of which is either kept or taken back."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.events import Notice, Report
from chimera.snapshots import Journal, Restored, SnapshotError, Snapshots
from chimera_solve._prompts import some

if TYPE_CHECKING:
    from chimera.runtime import Runtime


def snapshots_of(runtime: Runtime) -> Snapshots:
    return Snapshots.of(runtime)


def own_changes(journal: Journal) -> list[str]:
    """The paths that a journal changed, without caches and git's records."""
    return [change.path for change in journal.changes if not change.incidental]


def tell_leftovers(runtime: Runtime, restored: Restored) -> None:
    if restored.kept:
        text = f"Kept {some(restored.kept)}, which someone else saved meanwhile or has open."
        runtime.emit(Notice(text, "warning"))
    if restored.lost:
        runtime.emit(Notice(f"Could not restore {some(restored.lost)}.", "failure"))
    if restored.uncertain:
        runtime.emit(Notice(restored.advice, "warning"))


class Journals:
    """Hold the workspace's lock. If the process is killed, the next solve reverts the open ones."""

    def __init__(self, runtime: Runtime, task: str) -> None:
        self.snapshots = snapshots_of(runtime)
        self.discarded: list[str] = []
        """The ids of the work that was taken back."""
        self._runtime = runtime
        self._task = " ".join(runtime.settings.redact(task).split())[:60]
        self._open: list[Journal] = []

    def begin(self, what: str) -> Journal:
        journal = self.snapshots.attempt(f"{what} of solve: {self._task}")
        self._open.append(journal)
        if thread := self._runtime.thread:  # So that it can show and undo what a kill leaves.
            self._runtime.emit(Report("journal", data={"id": journal.id, "thread": thread}))
        return journal

    @asynccontextmanager
    async def scratch(self, what: str) -> AsyncIterator[Journal]:
        """A journal whose changes last only for the block."""
        journal = self.begin(what)
        try:
            yield journal
        except BaseException:
            self._forget(journal)
            raise
        await blocking.in_thread(partial(self._forget, journal), grace=None)

    def take_back(self, journal: Journal) -> None:
        """Revert, and say how to get the work back."""
        own = set(own_changes(journal))
        restored = self.revert(journal)
        if own:
            self.discarded.append(journal.id)
        if paths := [path for path in restored.paths if path in own]:
            way_back = f"chimera solve --recover {journal.id}"
            self._runtime.emit(Notice(f"Reverted {some(paths)}. To get it back: {way_back}"))

    def take_back_all(self) -> None:
        for journal in self._open[::-1]:
            self.take_back(journal)

    def keep_all(self) -> None:
        self.snapshots.settle(*self._open)
        self._open.clear()

    def revert(self, journal: Journal) -> Restored:
        try:
            restored = journal.revert()
        except SnapshotError as error:
            raise SnapshotError(f"The workspace could not be restored. {error}") from None
        self.snapshots.settle(journal)
        self._open.remove(journal)
        tell_leftovers(self._runtime, restored)
        return restored

    def replay(self, reverted: Journal, what: str) -> Journal:
        """Make a reverted journal's changes again, in a new one that may go on from there."""
        journal = self.begin(what)
        reverted.redo(into=journal)
        return journal

    def _forget(self, journal: Journal) -> None:
        had_changes = bool(own_changes(journal))
        restored = self.revert(journal)
        # It is nobody's work, so `--discarded` must not offer it.
        if had_changes and not (restored.kept or restored.lost or restored.uncertain):
            self.snapshots.delete(journal.id)
