"""The record of what an agent changed, step by step: a file of JSON lines, only appended to."""

from __future__ import annotations

import secrets
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from chimera import files, snapshots
from chimera.errors import ChimeraError
from chimera.snapshots import Change, Restored, SnapshotError
from chimera_workspace._snapshots import diff, git, recording, repositories
from chimera_workspace._snapshots.apply import retime
from chimera_workspace._snapshots.diff import MAX_DIFF_CHARS
from chimera_workspace._snapshots.net import Net, Recorded, choose
from chimera_workspace._snapshots.step import Step, background, catch_up, command_step
from chimera_workspace._snapshots.store import FORMAT, write_json
from chimera_workspace._snapshots.tree import FILE, Edits, Times, Workspace
from chimera_workspace._snapshots.witness import Written

_MOST_NAMES = 10


class Journal(snapshots.Journal):
    """A header, then records of steps, of modification times, and of each revert and redo."""

    def __init__(self, workspace: Workspace, id: str, label: str, created: float) -> None:
        super().__init__(workspace, id, label, created)
        self._workspace = workspace
        self._path = workspace.store.journals / f"{id}.jsonl"
        self._folded: tuple[int, Net] | None = None
        """The last `_net`, and the size of the file when it was worked out."""

    @classmethod
    def _create(cls, workspace: Workspace, label: str, run_id: str | None = None) -> Journal:
        workspace.store.create()
        journal = cls(workspace, secrets.token_hex(6), label, time.time())
        header = {"label": label, "created": journal.created, "workspace": str(workspace.root)}
        write_json(journal._path, {**header, "run_id": run_id})
        return journal

    @contextmanager
    def step(self, paths: Sequence[Path] | None, *, certain: bool = True) -> Iterator[Step]:
        step = self._new_step()
        with step._compare(paths, certain=certain) as step.unprotected:
            yield step

    @contextmanager
    def commands(self) -> Iterator[Step]:
        step = self._new_step()
        token = command_step.set(step)
        try:
            yield step
        finally:
            command_step.reset(token)

    @property
    def changes(self) -> list[Change]:
        return diff.changes(self._so_far())

    @property
    def standing(self) -> list[str]:
        net = self._net()
        return sorted(net.uncertain if self.reverted else net.edits)

    @property
    def reverted(self) -> bool:
        marks = [record["reverted"] for record in self._records() if "reverted" in record]
        return bool(marks and marks[-1])

    def diff(self, paths: Iterable[str] | None = None, limit: int = MAX_DIFF_CHARS) -> str:
        return diff.unified(self._workspace.store, self._so_far(), paths, limit)

    def original(self, path: str) -> bytes | None:
        state = self._net().edits.get(path, (None, None))[0]
        if state is None or state.kind != FILE:
            return None
        return self._workspace.store.read(state.data)

    def revert(self, *, dry_run: bool = False) -> Restored:
        for step, stop in list(background.items()):
            if step._journal._path == self._path and not dry_run:
                stop()
        with _explaining_a_full_disk():
            self._new_step()._save_outgrown(self._net())
            result = self._move(backwards=True, dry_run=dry_run)
        net = self._net()
        kept = sorted({*result.kept, *net.shared} - net.uncertain.keys())
        return self._naming_uncertain(replace(result, kept=kept), net.uncertain)

    def redo(self, *, dry_run: bool = False, into: Self | None = None) -> Restored:
        if into and not dry_run:
            for record in self._records():
                if "step" in record or "times" in record:
                    into._append(record)
        return self._move(backwards=False, dry_run=dry_run)

    def export(self, folder: Path, paths: Iterable[str]) -> list[Path]:
        edits, written = self._net().edits, []
        for path in paths:
            state = edits.get(path, (None, None))[1]
            if state and state.kind == FILE and not git.repository_of(path):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with open(folder / path, "wb") as file:
                    self._workspace.store.copy(state.data, file)
                written.append(folder / path)
        return written

    def restore(self, paths: Iterable[str]) -> Restored:
        self._new_step()._save_outgrown(self._net())
        net = self._net()
        chosen = choose(net.edits, paths)
        if self.reverted:
            for path, (old, new) in net.certain.items():
                if path in chosen and chosen[path][1] == new:  # That part is back already.
                    chosen[path] = (chosen[path][0], old)
            return self._discard(chosen)
        result = self._discard(chosen)
        undone = Written()
        for path in chosen.keys() - {*result.kept, *result.lost}:
            part = undone.uncertain if path in net.uncertain else undone.certain
            part[path] = (chosen[path][1], chosen[path][0])
        self._new_step()._keep(secrets.token_hex(4), undone)
        return result

    def _new_step(self) -> Step:
        return Step(self, secrets.token_hex(4))

    def _move(self, *, backwards: bool, dry_run: bool, insist: bool = False) -> Restored:
        """Undo or redo the edits that are certainly the agent's, and note which it was."""
        workspace, net = self._workspace, self._net()
        steps = [(step.edits, step.git) for step in net.steps if step.certain]
        result = repositories.move(
            workspace, net.certain, steps, backwards=backwards, dry_run=dry_run, insist=insist
        )
        if not dry_run:
            times = self._times()
            if backwards:
                times = {path: (new, old) for path, (old, new) in times.items()}
            retime(workspace, times, net.edits, result)
            self._append({"reverted": backwards})
        return result

    def _naming_uncertain(
        self, result: Restored, uncertain: Edits, *, by_name: bool = False
    ) -> Restored:
        """Add the uncertain changes that stay to a result, with the command that reverts them."""
        staying = repositories.move(
            self._workspace, uncertain, [(uncertain, None)], backwards=True, dry_run=True
        )
        paths = sorted({*staying.paths, *staying.kept, *staying.lost})
        names = sorted({name for path in paths if (name := _shown(path))})
        if not names:
            return result
        listed = ", ".join(names[:_MOST_NAMES])
        if len(names) > _MOST_NAMES:
            listed += f" and {len(names) - _MOST_NAMES:,} more"
        command = ["chimera", "revert", self.id, *(names[:_MOST_NAMES] if by_name else [])]
        advice = (
            f"Kept {listed}: Chimera cannot tell whether that is the agent's work or yours. "
            f"To revert it: {shlex.join(command)}"
        )
        return replace(result, uncertain=names, advice=f"{result.advice}\n{advice}".strip())

    def _discard(self, edits: Edits) -> Restored:
        """Undo some edits through a journal of their own, from which they can be got back."""
        if not edits:
            return Restored()
        refused = Journal._create(self._workspace, f"refused in {self.label}")
        refused._record("refused", edits)
        with _explaining_a_full_disk():
            result = refused._move(backwards=True, dry_run=False, insist=True)
        if not result.paths:
            return result
        return replace(result, advice=f"To get it back: chimera solve --recover {refused.id}")

    def _append(self, record: dict[str, Any]) -> None:
        files.append_record(self._path, record)

    def _record(self, step: str, edits: Edits, *, certain: bool = True) -> None:
        """Write a step's edits. A later record of the same step replaces this one."""
        note = repositories.note(self._workspace, edits)
        self._append({"step": step, "edits": edits, "uncertain": not certain, "git": note})

    def _records(self) -> list[dict[str, Any]]:
        found = list(files.read_records(self._path))
        if not found or found[0].get("format") != FORMAT:
            raise SnapshotError(f"Snapshot {self.id} is missing, so nothing was changed.")
        return found

    def _net(self) -> Net:
        """The net effect of the steps, those of dead and of background processes included."""
        catch_up()
        recording.close_dead_steps(self._workspace, self._path, self._new_step()._keep)
        size = self._path.stat().st_size if self._path.exists() else -1
        if self._folded is None or self._folded[0] != size:
            latest = {record["step"]: record for record in self._records() if "step" in record}
            self._folded = size, Net(self._workspace, list(map(Recorded.load, latest.values())))
        return self._folded[1]

    def _so_far(self) -> Edits:
        """The net edits, with those of the files that a background process still has open."""
        edits = self._net().edits
        for step in list(background):
            if (log := step._log) and step._journal._path == self._path:
                edits = log.unfinished() | edits
        return edits

    def _times(self) -> Times:
        """Each file's modification time before and after its last unbroken run of steps."""
        net: Times = {}
        for record in self._records():
            for path, (old, new) in record.get("times", {}).items():
                if path in net and net[path][1] == old:
                    old = net[path][0]
                net[path] = (old, new)
        return net


@contextmanager
def _explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not files.is_full(error):
            raise
        raise ChimeraError(
            f"{error.strerror}, so the workspace is not restored yet. Free some space: "
            "the same undo, or the next solve, then puts it back."
        ) from None


def _shown(path: str) -> str:
    """Name a path for people: git's records by their folder, and a cache not at all."""
    if Change(path, "modified").incidental:
        return git.repository_of(path) or ""
    return path
