"""The record of what an agent changed, step by step: a file of JSON lines, only appended to."""

from __future__ import annotations

import secrets
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from chimera import files, snapshots
from chimera.errors import ChimeraError
from chimera.snapshots import Change, Restored, SnapshotError
from chimera_workspace._snapshots import diff, git, recording, repositories
from chimera_workspace._snapshots.apply import retime
from chimera_workspace._snapshots.net import Net, Recorded, choose
from chimera_workspace._snapshots.step import Step, background, catch_up, command_step
from chimera_workspace._snapshots.store import FORMAT, write_json
from chimera_workspace._snapshots.tree import FILE, Edits, Times, Workspace
from chimera_workspace._snapshots.witness import Written

_MOST_NAMES = 10


class Journal:
    """A header, then records of steps, of modification times, and of each revert and redo."""

    def __init__(self, workspace: Workspace, id: str, label: str, created: float) -> None:
        self.id = id
        self.label = label
        self.created = created
        self.workspace = workspace
        self.path = workspace.store.journals / f"{id}.jsonl"
        self._folded: tuple[int, Net] | None = None
        """The last `net`, and the size of the file when it was worked out."""

    @classmethod
    def create(cls, workspace: Workspace, label: str, run_id: str | None = None) -> Journal:
        workspace.store.create()
        journal = cls(workspace, secrets.token_hex(6), label, time.time())
        header = {"label": label, "created": journal.created, "workspace": str(workspace.root)}
        write_json(journal.path, {**header, "run_id": run_id})
        return journal

    def public(self) -> snapshots.Journal:
        """The same journal, as programs get it."""
        return snapshots.Journal(self.workspace, self.id, self.label, self.created)

    @contextmanager
    def step(self, paths: Sequence[Path] | None, certain: bool) -> Iterator[Step]:
        step = self.new_step()
        with step.compare(paths, certain=certain) as step.unprotected:
            yield step

    @contextmanager
    def commands(self) -> Iterator[Step]:
        step = self.new_step()
        token = command_step.set(step)
        try:
            yield step
        finally:
            command_step.reset(token)

    def changes(self) -> list[Change]:
        return diff.changes(self._so_far())

    def standing(self) -> list[str]:
        net = self.net()
        return sorted(net.uncertain if self.reverted() else net.edits)

    def reverted(self) -> bool:
        marks = [record["reverted"] for record in self._records() if "reverted" in record]
        return bool(marks and marks[-1])

    def diff(self, paths: Iterable[str] | None, limit: int) -> str:
        return diff.unified(self.workspace.store, self._so_far(), paths, limit)

    def original(self, path: str) -> bytes | None:
        state = self.net().edits.get(path, (None, None))[0]
        if state is None or state.kind != FILE:
            return None
        return self.workspace.store.read(state.data)

    def revert(self, dry_run: bool) -> Restored:
        for step, stop in list(background.items()):
            if step.journal.path == self.path and not dry_run:
                stop()
        with _explaining_a_full_disk():
            self.new_step().save_outgrown(self.net())
            result = self._move(backwards=True, dry_run=dry_run)
        net = self.net()
        kept = sorted({*result.kept, *net.shared} - net.uncertain.keys())
        return self.naming_uncertain(replace(result, kept=kept), net.uncertain)

    def redo(self, dry_run: bool, into: Journal | None) -> Restored:
        if into and not dry_run:
            for record in self._records():
                if "step" in record or "times" in record:
                    into.append(record)
        return self._move(backwards=False, dry_run=dry_run)

    def export(self, folder: Path, paths: Iterable[str]) -> list[Path]:
        edits, written = self.net().edits, []
        for path in paths:
            state = edits.get(path, (None, None))[1]
            if state and state.kind == FILE and not git.repository_of(path):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with open(folder / path, "wb") as file:
                    self.workspace.store.copy(state.data, file)
                written.append(folder / path)
        return written

    def restore(self, paths: Iterable[str]) -> Restored:
        self.new_step().save_outgrown(self.net())
        net = self.net()
        chosen = choose(net.edits, paths)
        if self.reverted():
            for path, (old, new) in net.certain.items():
                if path in chosen and chosen[path][1] == new:  # That part is back already.
                    chosen[path] = (chosen[path][0], old)
            return self.discard(chosen)
        result = self.discard(chosen)
        undone = Written()
        for path in chosen.keys() - {*result.kept, *result.lost}:
            part = undone.uncertain if path in net.uncertain else undone.certain
            part[path] = (chosen[path][1], chosen[path][0])
        self.new_step().keep(secrets.token_hex(4), undone)
        return result

    def new_step(self) -> Step:
        return Step(self, secrets.token_hex(4))

    def _move(self, *, backwards: bool, dry_run: bool, insist: bool = False) -> Restored:
        """Undo or redo the edits that are certainly the agent's, and note which it was."""
        workspace, net = self.workspace, self.net()
        steps = [(step.edits, step.git) for step in net.steps if step.certain]
        result = repositories.move(
            workspace, net.certain, steps, backwards=backwards, dry_run=dry_run, insist=insist
        )
        if not dry_run:
            times = self._times()
            if backwards:
                times = {path: (new, old) for path, (old, new) in times.items()}
            retime(workspace, times, net.edits, result)
            self.append({"reverted": backwards})
        return result

    def naming_uncertain(
        self, result: Restored, uncertain: Edits, *, by_name: bool = False
    ) -> Restored:
        """Add the uncertain changes that stay to a result, with the command that reverts them."""
        staying = repositories.move(
            self.workspace, uncertain, [(uncertain, None)], backwards=True, dry_run=True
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

    def discard(self, edits: Edits) -> Restored:
        """Undo some edits through a journal of their own, from which they can be got back."""
        if not edits:
            return Restored()
        refused = Journal.create(self.workspace, f"refused in {self.label}")
        refused.record("refused", edits)
        with _explaining_a_full_disk():
            result = refused._move(backwards=True, dry_run=False, insist=True)
        if not result.paths:
            return result
        return replace(result, advice=f"To get it back: chimera solve --recover {refused.id}")

    def append(self, record: dict[str, Any]) -> None:
        files.append_record(self.path, record)

    def record(self, step: str, edits: Edits, *, certain: bool = True) -> None:
        """Write a step's edits. A later record of the same step replaces this one."""
        note = repositories.note(self.workspace, edits)
        self.append({"step": step, "edits": edits, "uncertain": not certain, "git": note})

    def _records(self) -> list[dict[str, Any]]:
        found = list(files.read_records(self.path))
        if not found or found[0].get("format") != FORMAT:
            raise SnapshotError(f"Snapshot {self.id} is missing, so nothing was changed.")
        return found

    def net(self) -> Net:
        """The net effect of the steps, those of dead and of background processes included."""
        catch_up()
        recording.close_dead_steps(self.workspace, self.path, self.new_step().keep)
        size = self.path.stat().st_size if self.path.exists() else -1
        if self._folded is None or self._folded[0] != size:
            latest = {record["step"]: record for record in self._records() if "step" in record}
            self._folded = size, Net(self.workspace, list(map(Recorded.load, latest.values())))
        return self._folded[1]

    def _so_far(self) -> Edits:
        """The net edits, with those of the files that a background process still has open."""
        edits = self.net().edits
        for step in list(background):
            if (log := step.log) and step.journal.path == self.path:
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
