"""The driver `snapshots`: the workings that the classes of `chimera.snapshots` hold."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from chimera import files
from chimera import snapshots as contract
from chimera.snapshots import Recovery, Restored, SnapshotError
from chimera_workspace._snapshots import git, listing, upkeep
from chimera_workspace._snapshots.isolate import Copy, throwaway
from chimera_workspace._snapshots.journal import Journal
from chimera_workspace._snapshots.recovery import revert_killed_attempts
from chimera_workspace._snapshots.step import Step
from chimera_workspace._snapshots.store import (
    FORMAT,
    Store,
    key,
    read_json,
    state_folder,
    writable,
    write_json,
)
from chimera_workspace._snapshots.tree import Workspace, unprotected

__all__ = ["Journal", "Snapshots", "Step", "revert_killed_attempts"]


class Snapshots:
    """A home has two stores, its own and one in the state folder. New journals go to the first."""

    def __init__(
        self,
        workspace: Path,
        home: Path,
        max_file_bytes: int,
        max_total_bytes: int,
        max_store_bytes: int,
        run_id: str | None,
    ) -> None:
        self._limits = (max_file_bytes, max_total_bytes, max_store_bytes)
        self._run_id = run_id
        root, home, state = workspace.resolve(), home.resolve(), state_folder()
        self._stores = [
            Store(folder, home, budget=max_store_bytes)
            for folder in (home / "snapshots", state / key(home))
        ]
        self._attempts = contract.attempts_file(root, home)
        if writable(state) and home.is_relative_to(root):
            self._stores.reverse()
        private = [p for p in (home, home / "snapshots", state) if root in p.parents]
        hidden = frozenset(path.relative_to(root).as_posix() for path in private)
        self.workspace = Workspace(root, self._stores[0], hidden, max_file_bytes, max_total_bytes)
        self.folder = self._stores[0].folder

    def usage(self) -> tuple[int, int]:
        store = self.workspace.store
        return sum(upkeep.sizes(store).values()), store.budget

    def begin(self, label: str) -> contract.Journal:
        upkeep.collect_daily(self.workspace.store)
        return Journal.create(self.workspace, label, self._run_id).public()

    def open(self, id: str, here: bool) -> contract.Journal:
        return self._find(id, here=here).public()

    def _find(self, id: str, *, here: bool = False) -> Journal:
        missing = SnapshotError(f"Snapshot {id} is missing, so nothing was changed.")
        if not re.fullmatch(r"[0-9a-f]+", id):
            raise missing
        for store in self._stores:
            for header in islice(files.read_records(store.journals / f"{id}.jsonl"), 1):
                if header.get("format") != FORMAT:
                    raise SnapshotError(f"Snapshot {id} is damaged or needs a later Chimera.")
                root = Path(header["workspace"])
                if here and not root.exists():
                    root = self.workspace.root
                workspace = replace(self.workspace, root=root, store=store)
                return Journal(workspace, id, header["label"], header["created"])
        raise missing

    def journals(self) -> list[contract.Journal]:
        found = []
        for file in self.workspace.store.journals.glob("*.jsonl"):
            with suppress(SnapshotError):
                found.append(self._find(file.stem))
        here = [
            journal.public() for journal in found if journal.workspace.root == self.workspace.root
        ]
        return sorted(here, key=lambda journal: journal.created)

    def of_run(self, run_id: str) -> list[contract.Journal]:
        found = []
        for store in self._stores:
            for file in store.journals.glob("*.jsonl"):
                if next(files.read_records(file), {}).get("run_id") == run_id:
                    found.append(self._find(file.stem).public())
        return sorted(found, key=lambda journal: journal.created)

    @contextmanager
    def stored(self, withholds: listing.Withholds) -> Iterator[dict[str, Path]]:
        found = {}
        with ExitStack() as held:
            for store in (store for store in self._stores if store.journals.is_dir()):
                held.enter_context(store.in_use())
                for journal in sorted(store.journals.glob("*.jsonl")):
                    for path in (journal, *listing.contents(store, journal, withholds)):
                        found[path.relative_to(store.folder).as_posix()] = path
            yield found

    def delete(self, ids: Sequence[str]) -> None:
        for store in self._stores:
            for file in store.journals.glob("*"):
                if file.name.partition(".")[0] in ids:
                    file.unlink(missing_ok=True)
            upkeep.collect(store, upkeep.KEEP_DAYS)

    def collect(self, keep_days: float) -> None:
        upkeep.collect(self.workspace.store, keep_days)

    def prepare(self) -> list[str]:
        return unprotected(self.workspace)

    @contextmanager
    def lock(self, wait: float) -> Iterator[list[Recovery]]:
        with upkeep.exclusive(self.workspace.root, wait):
            recoveries = []
            for id, home in reversed(self.unsettled().items()):
                with suppress(SnapshotError):
                    theirs = Snapshots(self.workspace.root, Path(home), *self._limits, None)
                    journal = theirs._find(id)
                    recoveries.append(Recovery(journal.public(), _take_back(journal)))
            self._attempts.unlink(missing_ok=True)
            yield recoveries

    def unsettle(self, id: str) -> None:
        self._attempts.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        homes = self.unsettled() | {id: str(self.workspace.store.home)}
        write_json(self._attempts, {"homes": homes})

    def settle(self, ids: Sequence[str]) -> None:
        if homes := {id: home for id, home in self.unsettled().items() if id not in ids}:
            write_json(self._attempts, {"homes": homes})
        else:
            self._attempts.unlink(missing_ok=True)

    def unsettled(self) -> dict[str, str]:
        """The id of each unsettled attempt, oldest first, with the home that has its journal."""
        return dict(read_json(self._attempts).get("homes", {}))

    def throwaway(self) -> AbstractContextManager[Path]:
        return throwaway(self.workspace)

    def copy(self, snapshots: contract.Snapshots, folder: Path) -> Copy:
        return Copy(snapshots, self.workspace, folder)


def _take_back(killed: Journal) -> Restored:
    """Revert a killed attempt, unless git's HEAD has moved since: its work may be committed."""
    found = git.locate(killed.workspace.root)
    died = max(file.stat().st_mtime_ns for file in killed.path.parent.glob(f"{killed.id}.*"))
    with suppress(OSError):
        if found and (found[1] / "logs/HEAD").stat().st_mtime_ns > died and not killed.reverted():
            return killed.naming_uncertain(Restored(), killed.net().edits)
    return killed.public().revert()
