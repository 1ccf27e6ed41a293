"""Exact, crash-safe records of what an agent changed: behind revert, undo and isolation.

    journal = Snapshots(workspace, home).begin("turn 1")
    with journal.commands() as step:
        shell.run(runtime, "make", timeout=600)
    print(step.diff())
    journal.revert()

Everything here blocks, so asynchronous callers use a worker thread.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import files
from chimera._snapshots import git, listing, options, upkeep
from chimera._snapshots.apply import Restored
from chimera._snapshots.diff import Change
from chimera._snapshots.isolate import Copy, Merge, throwaway
from chimera._snapshots.journal import Journal
from chimera._snapshots.step import Step
from chimera._snapshots.store import (
    FORMAT,
    SnapshotError,
    Store,
    attempts_file,
    key,
    read_json,
    state_folder,
    writable,
    write_json,
)
from chimera._snapshots.tree import Workspace, unprotected

if TYPE_CHECKING:
    from chimera.runtime import Runtime

__all__ = [
    "Change",
    "Copy",
    "Journal",
    "Merge",
    "Recovery",
    "Restored",
    "SnapshotError",
    "Snapshots",
    "Step",
]


@dataclass(frozen=True)
class Recovery:
    """An attempt whose process was killed, and what reverting it did."""

    journal: Journal
    restored: Restored


class Snapshots:
    """The journals of one workspace.

    They lie in `<home>/snapshots`. When the home is inside the workspace they lie in the user's
    state folder instead, out of reach of `git clean -x` and `rm -r`. Files past the size limits,
    largest first, are left unprotected.
    """

    def __init__(
        self,
        workspace: Path,
        home: Path,
        *,
        max_file_bytes: int = 512 << 20,
        max_total_bytes: int = 4 << 30,
        max_store_bytes: int = 8 << 30,
        run_id: str | None = None,
    ) -> None:
        self._run_id = run_id
        root, home, state = workspace.resolve(), home.resolve(), state_folder()
        self._stores = [
            Store(folder, home, budget=max_store_bytes)
            for folder in (home / "snapshots", state / key(home))
        ]
        self._attempts = attempts_file(root, home)
        if writable(state) and home.is_relative_to(root):
            self._stores.reverse()
        private = [p for p in (home, home / "snapshots", state) if root in p.parents]
        hidden = frozenset(path.relative_to(root).as_posix() for path in private)
        self._workspace = Workspace(root, self._stores[0], hidden, max_file_bytes, max_total_bytes)

    @classmethod
    def of(cls, runtime: Runtime, workspace: Path | None = None) -> Snapshots:
        """Those of a runtime's workspace, or of another, with the user's size limits."""
        settings = runtime.settings
        folder, limits = workspace or runtime.workspace, options.limits(settings)
        return cls(folder, settings.home, run_id=runtime.run_id, **limits)

    @property
    def folder(self) -> Path:
        """Where the snapshots are stored."""
        return self._workspace.store.folder

    def usage(self) -> tuple[int, int]:
        """The bytes that the store takes on disk, and its budget."""
        store = self._workspace.store
        return sum(upkeep.sizes(store).values()), store.budget

    def begin(self, label: str) -> Journal:
        """Start a journal. Nothing in the workspace is read until its first step."""
        upkeep.collect_daily(self._workspace.store)
        return Journal._create(self._workspace, label, self._run_id)

    def open(self, id: str, *, here: bool = False) -> Journal:
        """A journal of this home, bound to the workspace that it was made in.

        With `here`, one from an isolated copy that is gone is bound to this workspace instead.
        """
        for store in self._stores if re.fullmatch(r"[0-9a-f]+", id) else []:
            for header in islice(files.read_records(store.journals / f"{id}.jsonl"), 1):
                if header.get("format") != FORMAT:
                    raise SnapshotError(f"Snapshot {id} is damaged or needs a later Chimera.")
                root = Path(header["workspace"])
                root = self._workspace.root if here and not root.exists() else root
                workspace = replace(self._workspace, root=root, store=store)
                return Journal(workspace, id, header["label"], header["created"])
        raise SnapshotError(f"Snapshot {id} is missing, so nothing was changed.")

    def journals(self) -> list[Journal]:
        """This workspace's journals, oldest first."""
        found = []
        for file in self._workspace.store.journals.glob("*.jsonl"):
            with suppress(SnapshotError):
                found.append(self.open(file.stem))
        here = [journal for journal in found if journal._workspace.root == self._workspace.root]
        return sorted(here, key=lambda journal: journal.created)

    def of_run(self, run_id: str) -> list[Journal]:
        """The journals that a run began, in any workspace of this home, oldest first."""
        found = []
        for store in self._stores:
            for file in store.journals.glob("*.jsonl"):
                if next(files.read_records(file), {}).get("run_id") == run_id:
                    found.append(self.open(file.stem))
        return sorted(found, key=lambda journal: journal.created)

    @contextmanager
    def stored(self, withholds: listing.Withholds) -> Iterator[dict[str, Path]]:
        """Every journal of this home and the contents that it needs, by their names in a store.

        Nothing is collected during the block. Copied under `folder`, the files make a store.
        """
        found = {}
        with ExitStack() as held:
            for store in (store for store in self._stores if store.journals.is_dir()):
                held.enter_context(store.in_use())
                for journal in sorted(store.journals.glob("*.jsonl")):
                    for path in (journal, *listing.contents(store, journal, withholds)):
                        found[path.relative_to(store.folder).as_posix()] = path
            yield found

    def delete(self, *ids: str) -> None:
        """Delete journals, and the contents that only they needed. Unknown ids are ignored."""
        for store in self._stores:
            for file in store.journals.glob("*"):
                if file.name.partition(".")[0] in ids:
                    file.unlink(missing_ok=True)
            upkeep.collect(store, upkeep.KEEP_DAYS)

    def collect(self, keep_days: float = upkeep.KEEP_DAYS) -> None:
        """Delete journals unused for `keep_days`. `begin` does so once a day."""
        upkeep.collect(self._workspace.store, keep_days)

    def prepare(self) -> list[str]:
        """Name what the limits could leave out of a step. It lists every file, and reads none."""
        return unprotected(self._workspace)

    @contextmanager
    def lock(self, wait: float = 0) -> Iterator[list[Recovery]]:
        """Have the workspace alone, or raise after `wait` seconds. Reverts killed attempts."""
        with upkeep.exclusive(self._workspace.root, wait):
            recoveries = []
            for id, home in reversed(self._unsettled().items()):
                with suppress(SnapshotError):
                    journal = Snapshots(self._workspace.root, Path(home)).open(id)
                    recoveries.append(Recovery(journal, _take_back(journal)))
            self._attempts.unlink(missing_ok=True)
            yield recoveries

    def recover(self) -> list[Recovery]:
        """Revert killed attempts, unless a live solve has the workspace."""
        if self._unsettled():
            with suppress(SnapshotError), self.lock() as recoveries:
                return recoveries
        return []

    def attempt(self, label: str) -> Journal:
        """Under the lock, begin a journal that the next `lock` reverts unless it is settled."""
        journal = self.begin(label)
        self._attempts.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        homes = self._unsettled() | {journal.id: str(self._workspace.store.home)}
        write_json(self._attempts, {"homes": homes})
        return journal

    def settle(self, *attempts: Journal) -> None:
        """Let attempts stand as they are, kept or reverted."""
        ids = {journal.id for journal in attempts}
        if homes := {id: home for id, home in self._unsettled().items() if id not in ids}:
            write_json(self._attempts, {"homes": homes})
        else:
            self._attempts.unlink(missing_ok=True)

    def _unsettled(self) -> dict[str, str]:
        return dict(read_json(self._attempts).get("homes", {}))

    @contextmanager
    def isolate(self) -> Iterator[Copy]:
        """A throwaway copy of the workspace as it is, with a repository of its own."""
        with throwaway(self._workspace) as folder:
            yield Copy(self, folder)


def _take_back(killed: Journal) -> Restored:
    """Revert a killed attempt, unless git's HEAD has moved since: its work may be committed."""
    found = git.locate(killed._workspace.root)
    died = max(file.stat().st_mtime_ns for file in killed._path.parent.glob(f"{killed.id}.*"))
    with suppress(OSError):
        if found and (found[1] / "logs/HEAD").stat().st_mtime_ns > died and not killed.reverted:
            return killed._leaving(Restored(), killed._net().edits)
    return killed.revert()
