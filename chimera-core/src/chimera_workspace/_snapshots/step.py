"""What one tool call, or one background process, changed."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from chimera.snapshots import Change, Restored
from chimera_workspace._snapshots import diff, recording
from chimera_workspace._snapshots.net import Net, Recorded, choose
from chimera_workspace._snapshots.tree import Edits
from chimera_workspace._snapshots.witness import Log, Written

if TYPE_CHECKING:
    from chimera_workspace._snapshots.journal import Journal

command_step: ContextVar[Step | None] = ContextVar("command_step", default=None)
"""The step that a shell command which starts now belongs to."""
background: dict[Step, Callable[[], None]] = {}
"""The steps of the background processes that are running, each with what stops it."""


class Step:
    """Records in parts: one for each comparison or watched command, certain or not."""

    def __init__(self, journal: Journal, name: str) -> None:
        self.unprotected: list[str] = []
        self.journal = journal
        self._name = name
        self._numbers = itertools.count()
        self._parts: dict[str, Recorded] = {}
        self.net = Net(journal.workspace, [])
        self._stop: Callable[[], None] | None = None
        """Ends the process, if this is the step of one in the background."""
        self.log: Log | None = None
        """The witness of the command that is running now."""

    def journal_id(self) -> str:
        return self.journal.id

    def changes(self) -> list[Change]:
        return diff.changes(self.net.edits)

    def diff(self, paths: Iterable[str] | None, limit: int) -> str:
        return diff.unified(self.journal.workspace.store, self.net.edits, paths, limit)

    def restore(self, paths: Iterable[str], only_certain: bool) -> Restored:
        self.save_outgrown(self.net)
        paths, net = list(paths), self.net
        chosen = choose(net.certain if only_certain else net.edits, paths)
        result = self.journal.discard(chosen)
        for name, part in list(self._parts.items()):
            rest = {path: edit for path, edit in part.edits.items() if path not in chosen}
            if rest != part.edits and (part.certain or not only_certain):
                self.record(name, rest, part.certain)
        if only_certain:
            return self.journal.naming_uncertain(result, choose(net.uncertain, paths), by_name=True)
        return result

    def save_outgrown(self, net: Net) -> None:
        """Save the files that grew past the size limit, before an undo discards them."""
        with self.journal.workspace.store.in_use():
            if saved := net.save_outgrown():
                self.record(f"{self._name}-{next(self._numbers)}", saved, certain=True)

    def outlasting(self, stop: Callable[[], None]) -> Step:
        """Return a step of the same journal, for a process that goes on until `stop`."""
        step = self.journal.new_step()
        step._stop = stop
        return step

    def touched(self) -> list[str]:
        return self.log.touched() if self.log else []

    @contextmanager
    def compare(self, paths: Sequence[Path] | None, *, certain: bool) -> Iterator[list[str]]:
        """Record the block by comparing. Yield the paths that the limits leave out."""
        workspace, pending = self.journal.workspace, self._pending("open")
        keep = self._keep_unexplained if self._stop else self.keep
        comparing = recording.comparing(workspace, pending, keep, paths, certain=certain)
        with self._running(), comparing as unprotected:
            yield unprotected

    @contextmanager
    def watch(self) -> Iterator[Log]:
        """Record the block by yielding a witness for the sandbox."""
        workspace, pending = self.journal.workspace, self._pending("writes")
        watching = recording.watching(workspace, pending, self.keep, lasting=bool(self._stop))
        with self._running(), watching as log:
            self.log = log
            try:
                yield log
            finally:
                self.log = None

    @contextmanager
    def _running(self) -> Iterator[None]:
        catch_up()
        if self._stop:
            background[self] = self._stop
        try:
            yield
        finally:
            background.pop(self, None)

    def _keep_unexplained(self, name: str, written: Written) -> None:
        """A comparison that spans other steps also finds their edits. Leave those out."""
        known = self.journal.net().edits
        for edits in (written.certain, written.uncertain):
            for path in edits.keys() & known.keys():
                if edits[path][1] == known[path][1]:
                    del edits[path]
        self.keep(name, Written(written.certain, written.uncertain))

    def _pending(self, kind: str) -> Path:
        """Name the file from which a part can be closed if this process dies."""
        return self.journal.path.with_suffix(f".{self._name}-{next(self._numbers)}.{kind}")

    def keep(self, name: str, written: Written) -> None:
        if written.times:
            self.journal.append({"times": written.times})
        # First, because a path that is in both was uncertain before it was certain.
        if written.uncertain:
            self.record(f"{name} uncertain", written.uncertain, certain=False)
        if written.certain:
            self.record(name, written.certain, certain=True)

    def record(self, name: str, edits: Edits, certain: bool) -> None:
        self.journal.record(name, edits, certain=certain)
        self._parts[name] = Recorded(edits, certain, None)
        self.net = Net(self.journal.workspace, list(self._parts.values()))


def catch_up() -> None:
    """Record what background processes have written, so that journals keep the order of events."""
    for step in list(background):
        if log := step.log:
            name = f"{step._name}-{next(step._numbers)}"
            log.hand_over(partial(step.keep, name), finished_only=True)
