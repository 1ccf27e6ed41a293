"""The record of what an agent changed, step by step.

A journal is a file of JSON lines, only ever appended to. While a step runs, the states from
before it lie in a locked `.open` file, from which the step is closed if its process dies.
"""

from __future__ import annotations

import json
import os
import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from chimera import files
from chimera._snapshots import diff, git, repositories
from chimera._snapshots.apply import Restored, is_folder, retime, same
from chimera._snapshots.diff import MAX_DIFF_CHARS, Change
from chimera._snapshots.store import FORMAT, SnapshotError, flocked, key, read_json, write_json
from chimera._snapshots.tree import (
    FILE,
    Edits,
    State,
    Times,
    Tree,
    Workspace,
    ancestors,
    compare,
    compare_times,
    scan,
)
from chimera.errors import ChimeraError

_HEARTBEAT_SECONDS = 0.5


def records(path: Path) -> list[dict[str, Any]]:
    """A journal's header and records, without any line that a crash tore."""
    found = []
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):
                found.append(json.loads(line))
    return found


def index_path(workspace: Workspace) -> Path:
    return workspace.store.indexes / f"{key(workspace.root)}.json"


class Step:
    """One tool call's changes, known once its `with` block has ended."""

    def __init__(self, journal: Journal, name: str) -> None:
        self._journal = journal
        self._name = name
        self._edits: Edits = {}
        self.unprotected: list[str] = []
        """Paths that the limits left out of the snapshot, known before the block runs."""

    @property
    def changes(self) -> list[Change]:
        return diff.changes(self._edits)

    def diff(self, paths: Iterable[str] | None = None, limit: int = MAX_DIFF_CHARS) -> str:
        """A unified diff of `paths`, or of all changes but the incidental ones."""
        return diff.unified(self._journal._workspace.store, self._edits, paths, limit)

    def restore(self, paths: Iterable[str]) -> Restored:
        """Put `paths` back as they were before the step, and drop them from the journal.

        What this discards goes to a reverted journal of its own.
        """
        chosen = _choose(self._edits, paths)
        result = self._journal._discard(chosen)
        self._edits = {path: edit for path, edit in self._edits.items() if path not in chosen}
        self._journal._record(self._name, self._edits)
        return result


class Journal:
    """What one turn or attempt changed. Edits made outside its steps are someone else's."""

    def __init__(self, workspace: Workspace, id: str, label: str, created: float) -> None:
        self._workspace = workspace
        self._path = workspace.store.journals / f"{id}.jsonl"
        self.id = id
        self.label = label
        self.created = created
        self._folded: tuple[int, tuple[Edits, set[str]]] | None = None

    @classmethod
    def _create(cls, workspace: Workspace, label: str) -> Journal:
        workspace.store.create()
        journal = cls(workspace, secrets.token_hex(6), label, time.time())
        header = {"label": label, "created": journal.created, "workspace": str(workspace.root)}
        write_json(journal._path, header)
        return journal

    @contextmanager
    def step(self, paths: Sequence[Path] | None) -> Iterator[Step]:
        """Record what the block changes among `paths`, or anywhere if they are None."""
        workspace, step = self._workspace, Step(self, secrets.token_hex(4))
        whole = paths is None
        tops = (
            [".", *git.outside_files(workspace.root)] if paths is None else workspace.named(paths)
        )
        pending = self._path.with_suffix(f".{step._name}.open")
        with workspace.store.in_use():
            index = read_json(index_path(workspace)) if whole else {}
            before = scan(workspace, tops, Tree.load(index))
            step.unprotected = before.unprotected()
            write_json(pending, {"workspace": str(workspace.root), "tops": tops, **vars(before)})
            with flocked(pending), _heartbeat(pending):
                try:
                    yield step
                finally:
                    after = scan(workspace, tops, before, after=True)
                    step._edits = compare(before, after)
                    if times := compare_times(before, after):
                        self._append({"times": times})
                    if step._edits:
                        self._record(step._name, step._edits)
                    if whole:
                        pending.replace(index_path(workspace))
                    pending.unlink(missing_ok=True)

    @property
    def changes(self) -> list[Change]:
        """The net effect of all steps. For a file that someone else also saved, those since."""
        return diff.changes(self._net()[0])

    @property
    def reverted(self) -> bool:
        marks = [record["reverted"] for record in self._records() if "reverted" in record]
        return bool(marks and marks[-1])

    def diff(self, paths: Iterable[str] | None = None, limit: int = MAX_DIFF_CHARS) -> str:
        """A unified diff of `paths`, or of all changes but the incidental ones."""
        return diff.unified(self._workspace.store, self._net()[0], paths, limit)

    def original(self, path: str) -> bytes | None:
        """What a changed file held before, or None if it was no saved regular file."""
        state = self._net()[0].get(path, (None, None))[0]
        if state is None or state.kind != FILE:
            return None
        return self._workspace.store.read(state.data)

    def revert(self, *, dry_run: bool = False) -> Restored:
        """Put back what the steps changed. A file changed since is kept and named."""
        try:
            return self._revert(dry_run)
        except OSError as error:
            if not files.is_full(error):
                raise
            raise ChimeraError(
                f"{error.strerror}, so the workspace is not restored yet. Free some space: "
                "the same undo, or the next solve, then puts it back."
            ) from None

    def _revert(self, dry_run: bool) -> Restored:
        edits, shared = self._net()
        steps = self._noted_steps()
        result = repositories.move(self._workspace, edits, steps, backwards=True, dry_run=dry_run)
        shared = {path for path in shared if not git.repository_of(path)}
        result.kept[:] = sorted({*result.kept, *shared})
        if not dry_run:
            times = {path: (new, old) for path, (old, new) in self._times().items()}
            retime(self._workspace, times, edits, result)
            self._append({"reverted": True})
        return result

    def redo(self, *, dry_run: bool = False) -> Restored:
        """Bring back what `revert` discarded. A file changed since is kept and named."""
        edits = self._net()[0]
        steps = self._noted_steps()
        result = repositories.move(self._workspace, edits, steps, backwards=False, dry_run=dry_run)
        if not dry_run:
            retime(self._workspace, self._times(), edits, result)
            self._append({"reverted": False})
        return result

    def export(self, folder: Path, paths: Iterable[str]) -> list[Path]:
        """Copy files, as the steps left them, into `folder`."""
        edits, written = self._net()[0], []
        for path in paths:
            state = edits.get(path, (None, None))[1]
            if state and state.kind == FILE and not git.repository_of(path):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with open(folder / path, "wb") as file:
                    self._workspace.store.copy(state.data, file)
                written.append(folder / path)
        return written

    def restore(self, paths: Iterable[str]) -> Restored:
        """Revert only `paths`. What this discards goes to a reverted journal of its own."""
        chosen = _choose(self._net()[0], paths)
        result = self._discard(chosen)
        stayed = {*result.kept, *result.lost}
        undone = {path: (new, old) for path, (old, new) in chosen.items() if path not in stayed}
        self._record(secrets.token_hex(4), undone)
        return result

    def _discard(self, edits: Edits) -> Restored:
        if not edits:
            return Restored()
        refused = Journal._create(self._workspace, f"refused in {self.label}")
        refused._record("refused", edits)
        return refused.revert()

    def _append(self, record: dict[str, Any]) -> None:
        files.append_record(self._path, record)

    def _record(self, step: str, edits: Edits) -> None:
        """Write a step's edits. A later record of the same step replaces this one."""
        self._append(
            {"step": step, "edits": edits, "git": repositories.note(self._workspace, edits)}
        )

    def _noted_steps(self) -> list[tuple[Edits, repositories.Note | None]]:
        latest = {record["step"]: record for record in self._records() if "step" in record}
        steps = []
        for record in latest.values():
            edits: Edits = {
                path: (old and State(*old), new and State(*new))
                for path, (old, new) in record["edits"].items()
            }
            steps.append((edits, record.get("git")))
        return steps

    def _records(self) -> list[dict[str, Any]]:
        found = records(self._path)
        if not found or found[0].get("format") != FORMAT:
            raise SnapshotError(f"Snapshot {self.id} is missing, so nothing was changed.")
        return found

    def _net(self) -> tuple[Edits, set[str]]:
        """Each path's last unbroken run of edits, and the paths where someone else broke in."""
        self._close_dead_steps()
        size = self._path.stat().st_size if self._path.exists() else -1
        if self._folded is None or self._folded[0] != size:
            self._folded = size, self._fold()
        return self._folded[1]

    def _fold(self) -> tuple[Edits, set[str]]:
        steps = {record["step"]: record["edits"] for record in self._records() if "step" in record}
        net: Edits = {}
        shared = set()
        for path, pair in (item for edits in steps.values() for item in edits.items()):
            old, new = (State(*state) if state else None for state in pair)
            if path in net and same(self._workspace, path, net[path][1], old):
                old = net[path][0]
            elif path in net and net[path][0] != net[path][1]:
                shared.add(path)
            net[path] = (old, new)
        return {path: edit for path, edit in net.items() if edit[0] != edit[1]}, shared

    def _times(self) -> Times:
        net: Times = {}
        for record in self._records():
            for path, (old, new) in record.get("times", {}).items():
                net[path] = (net[path][0] if path in net and net[path][1] == old else old, new)
        return net

    def _close_dead_steps(self) -> None:
        for pending in self._path.parent.glob(f"{self.id}.*.open"):
            with (
                suppress(BlockingIOError, FileNotFoundError),
                self._workspace.store.in_use(),
                flocked(pending, wait=False),
            ):
                self._close(pending)

    def _close(self, pending: Path) -> None:
        data, name = read_json(pending), pending.suffixes[0][1:]
        before, died = Tree.load(data), pending.stat().st_mtime + 4 * _HEARTBEAT_SECONDS
        for top in set(data.get("tops", [])) - {"."}:  # A write that was cut short left its draft.
            for draft in (self._workspace.root / top).parent.glob(files._DRAFTS):
                if draft.lstat().st_ctime <= died:
                    draft.unlink()
        edits = compare(before, scan(self._workspace, data.get("tops", []), before, after=True))
        for path, (_, new) in list(edits.items()):
            # What was saved after the last heartbeat is the person's work, not the dead step's.
            if new and not is_folder(new) and os.lstat(self._workspace.root / path).st_ctime > died:
                del edits[path]
        self._record(name, edits)
        pending.unlink()


def _choose(edits: Edits, paths: Iterable[str]) -> Edits:
    """The edits at and beneath `paths`, with the folders that came or went only for them."""
    named = set(paths)
    chosen = {path for path in edits if not named.isdisjoint([path, *ancestors(path)])}
    parents = {folder for path in chosen for folder in ancestors(path)} & edits.keys()
    staying = [path for path in edits.keys() - chosen - parents if edits[path][1]]
    for folder in parents - {folder for path in staying for folder in ancestors(path)}:
        if is_folder(edits[folder][0]) != is_folder(edits[folder][1]):
            chosen.add(folder)
    return {path: edits[path] for path in sorted(chosen)}


@contextmanager
def _heartbeat(path: Path) -> Iterator[None]:
    """Keep a file's time current, so that it tells when this process died."""
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(path)

    threading.Thread(target=beat, name="snapshot-heartbeat", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
