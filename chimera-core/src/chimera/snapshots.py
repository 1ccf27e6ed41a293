"""Exact, crash-safe records of what an agent changed: behind revert, undo and isolation.

    journal = Snapshots(workspace, home).begin("turn 1")
    with journal.commands() as step:
        shell.run(runtime, "make", timeout=600)
    print(step.diff())
    journal.revert()

Everything here blocks, so asynchronous callers use a worker thread. Each class holds the driver's
object of the same name, and hands the work over to it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from chimera import _snapshot_basics
from chimera._entry_points import driver
from chimera.errors import ChimeraError

if TYPE_CHECKING:
    from chimera import _workings
    from chimera.runtime import Runtime

attempts_file = _snapshot_basics.attempts_file

_INCIDENTAL = re.compile(
    r"(^|/)(\.git|__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.coverage|\.tox|\.venv"
    r"|node_modules|target/(debug|release|tmp|CACHEDIR\.TAG|\.rust\w+\.json))(/|\Z)"
)


class SnapshotError(ChimeraError):
    """A snapshot is missing or unusable, or the workspace is taken. Nothing was changed."""


@dataclass(frozen=True)
class Change:
    """One path that changed. A folder is listed only if it is empty or its mode changed."""

    path: str
    kind: Literal["added", "modified", "deleted"]
    folder: bool = False

    @property
    def incidental(self) -> bool:
        """Whether this is git's record, a cache or an installed package, which diffs leave out."""
        # The only files outside a workspace that are recorded are its repository's.
        return self.path.startswith("../") or bool(_INCIDENTAL.search(self.path))


@dataclass(frozen=True)
class Restored:
    """What a revert, redo or merge did, as workspace-relative paths."""

    paths: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Changed by someone else since, or open in a program of theirs, and so left as it is."""
    lost: list[str] = field(default_factory=list)
    """Past the size limits or not writable, and so not put back."""
    uncertain: list[str] = field(default_factory=list)
    """Changed during a step, perhaps by someone else, and so left alone."""
    advice: str = ""
    """For the person: the command that reverts the uncertain paths, or that undoes a `restore`."""


@dataclass(frozen=True)
class Recovery:
    """An attempt whose process was killed, and what reverting it did."""

    journal: Journal
    restored: Restored


@dataclass(frozen=True)
class Merge:
    """A merge's journal in the original workspace. With conflicts, nothing was changed."""

    journal: Journal
    conflicts: list[str]
    diverged: bool = False
    """The original had changed since the copy was made, so no check has seen the two together."""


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
        limits = (max_file_bytes, max_total_bytes, max_store_bytes)
        self._workings: _workings.Snapshots = driver("snapshots").Snapshots(
            workspace, home, *limits, run_id
        )

    @classmethod
    def of(cls, runtime: Runtime, workspace: Path | None = None) -> Snapshots:
        """Those of a runtime's workspace, or of another, with the user's size limits."""
        return cls(
            workspace or runtime.workspace,
            runtime.settings.home,
            max_file_bytes=runtime.settings[_snapshot_basics.FILE_MB] << 20,
            max_total_bytes=runtime.settings[_snapshot_basics.TOTAL_MB] << 20,
            max_store_bytes=runtime.settings[_snapshot_basics.STORE_MB] << 20,
            run_id=runtime.run_id,
        )

    @property
    def folder(self) -> Path:
        """Where the snapshots are stored."""
        return self._workings.folder

    def usage(self) -> tuple[int, int]:
        """The bytes that the store takes on disk, and its budget."""
        return self._workings.usage()

    def begin(self, label: str) -> Journal:
        """Start a journal. Nothing in the workspace is read until its first step."""
        return self._workings.begin(label)

    def open(self, id: str, *, here: bool = False) -> Journal:
        """A journal of this home, bound to the workspace that it was made in.

        With `here`, one from an isolated copy that is gone is bound to this workspace instead.
        """
        return self._workings.open(id, here)

    def journals(self) -> list[Journal]:
        """This workspace's journals, oldest first."""
        return self._workings.journals()

    def of_run(self, run_id: str) -> list[Journal]:
        """The journals that a run began, in any workspace of this home, oldest first."""
        return self._workings.of_run(run_id)

    def stored(
        self, withholds: Callable[[str, Iterable[bytes]], bool]
    ) -> AbstractContextManager[dict[str, Path]]:
        """Every journal of this home and the contents that it needs, by their names in a store.

        `withholds` gets a file's path and the blocks of its content, and says to leave it out.
        Nothing is collected during the block. Copied under `folder`, the files make a store.
        """
        return self._workings.stored(withholds)

    def delete(self, *ids: str) -> None:
        """Delete journals, and the contents that only they needed. Unknown ids are ignored."""
        self._workings.delete(ids)

    def collect(self, keep_days: float = 30) -> None:
        """Delete journals unused for `keep_days`. `begin` does so once a day."""
        self._workings.collect(keep_days)

    def prepare(self) -> list[str]:
        """Name what the limits could leave out of a step. It lists every file, and reads none."""
        return self._workings.prepare()

    def lock(self, wait: float = 0) -> AbstractContextManager[list[Recovery]]:
        """Have the workspace alone, or raise after `wait` seconds. Reverts killed attempts."""
        return self._workings.lock(wait)

    def recover(self) -> list[Recovery]:
        """Revert killed attempts, unless a live solve has the workspace."""
        if self._workings.unsettled():
            with suppress(SnapshotError), self.lock() as recoveries:
                return recoveries
        return []

    def attempt(self, label: str) -> Journal:
        """Under the lock, begin a journal that the next `lock` reverts unless it is settled."""
        journal = self.begin(label)
        self._workings.unsettle(journal.id)
        return journal

    def settle(self, *attempts: Journal) -> None:
        """Let attempts stand as they are, kept or reverted."""
        self._workings.settle([journal.id for journal in attempts])

    @contextmanager
    def isolate(self) -> Iterator[Copy]:
        """A throwaway copy of the workspace as it is, with a repository of its own."""
        with self._workings.throwaway() as folder:
            yield Copy(self, folder)


class Journal:
    """What one turn or attempt changed. Edits made outside its steps are someone else's."""

    def __init__(self, workspace: Any, id: str, label: str, created: float) -> None:
        self.id = id
        self.label = label
        self.created = created
        self._workings: _workings.Journal = driver("snapshots").Journal(
            workspace, id, label, created
        )

    @contextmanager
    def step(self, paths: Sequence[Path] | None, *, certain: bool = True) -> Iterator[Step]:
        """Record what changes during the block among `paths`, or anywhere if they are None.

        It reads them before and after, and cannot tell who wrote. Unless the caller is `certain`
        that it was the block, `revert` keeps all changes but those of the block's own Python code.
        """
        with self._workings.step(paths, certain) as step:
            yield Step._around(step)

    @contextmanager
    def commands(self) -> Iterator[Step]:
        """Record what the block writes through `chimera.shell.run`. It does not block.

        Where the sandbox cannot watch a command, the workspace is compared before and after it,
        and the changes are uncertain.
        """
        with self._workings.commands() as step:
            yield Step._around(step)

    @property
    def changes(self) -> list[Change]:
        """The net effect of all steps. For a file that someone else also saved, those since."""
        return self._workings.changes()

    @property
    def standing(self) -> list[str]:
        """The paths that `restore` could put back: after `revert`, only the uncertain ones."""
        return self._workings.standing()

    @property
    def reverted(self) -> bool:
        return self._workings.reverted()

    def diff(self, paths: Iterable[str] | None = None, limit: int = 60_000) -> str:
        """A unified diff of `paths`, or of all changes but the incidental ones."""
        return self._workings.diff(paths, limit)

    def original(self, path: str) -> bytes | None:
        """What a changed file held before, or None if it was no saved regular file."""
        return self._workings.original(path)

    def revert(self, *, dry_run: bool = False) -> Restored:
        """Put back what the steps are known to have changed. The rest is kept and named.

        Background processes that the steps started are stopped first.
        """
        return self._workings.revert(dry_run)

    def redo(self, *, dry_run: bool = False, into: Self | None = None) -> Restored:
        """Bring back what `revert` discarded. A file changed since is kept and named.

        The steps are also added to the journal `into`, which can then go on from there.
        """
        return self._workings.redo(dry_run, into._workings if into else None)

    def export(self, folder: Path, paths: Iterable[str]) -> list[Path]:
        """Copy files, as the steps left them, into `folder`."""
        return self._workings.export(folder, paths)

    def restore(self, paths: Iterable[str]) -> Restored:
        """Revert only `paths`, whoever changed them during the steps.

        What this discards goes to a reverted journal of its own.
        """
        return self._workings.restore(paths)


class Step:
    """One tool call's changes, known once its `with` block has ended."""

    def __init__(self, journal: Journal, name: str) -> None:
        self._workings: _workings.Step = driver("snapshots").Step(journal._workings, name)

    @classmethod
    def _around(cls, workings: _workings.Step) -> Step:
        """Give a step that the driver has begun to a program."""
        step = cls.__new__(cls)
        step._workings = workings
        return step

    @property
    def unprotected(self) -> list[str]:
        """Paths that the limits left out of a comparison, known before its block runs."""
        return self._workings.unprotected

    @property
    def changes(self) -> list[Change]:
        return self._workings.changes()

    def diff(self, paths: Iterable[str] | None = None, limit: int = 60_000) -> str:
        """A unified diff of `paths`, or of all changes but the incidental ones."""
        return self._workings.diff(paths, limit)

    def restore(self, paths: Iterable[str], *, only_certain: bool = False) -> Restored:
        """Put `paths` back as they were before the step, and drop them from the journal.

        With `only_certain`, a change that may be someone else's stays. What this discards goes
        to a reverted journal of its own.
        """
        return self._workings.restore(paths, only_certain)


class Copy:
    """An isolated copy. It shares no refs, stash or index with the original's repository."""

    def __init__(self, snapshots: Snapshots, folder: Path) -> None:
        self._workings = snapshots._workings.copy(snapshots, folder)
        self.path = self._workings.path
        self.source = self._workings.source
        """Where its dependencies and git's objects lie, so its commands must be able to read it."""
        self.env = self._workings.env
        """What its commands need added to their environment."""

    def view(self, runtime: Runtime) -> Runtime:
        """A view of `runtime` that works in the copy."""
        return runtime.derive(
            workspace=self.path,
            shell_env={**runtime.shell_env, **self.env},
            shell_readable=[*runtime.shell_readable, self.source],
        )

    def merge(self, label: str, *, into: Journal | None = None) -> Merge:
        """Bring the copy's changes into the original, all or none.

        Hold its lock meanwhile, or give a journal of the original to add them to as one step.
        """
        return self._workings.merge(label, into._workings if into else None)
