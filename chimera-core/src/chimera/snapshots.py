"""Exact, crash-safe records of what an agent changed: behind revert, undo and isolation.

    journal = Snapshots(workspace, home).begin("turn 1")
    with journal.commands() as step:
        shell.run(runtime, "make", timeout=600)
    print(step.diff())
    journal.revert()

Everything here blocks, so asynchronous callers use a worker thread. This is the contract: the
driver `snapshots` fills in each method that raises `NotImplementedError`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from chimera import _snapshot_basics
from chimera._driven import Driven
from chimera.errors import ChimeraError

if TYPE_CHECKING:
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


class Snapshots(Driven):
    """The journals of one workspace.

    They lie in `<home>/snapshots`. When the home is inside the workspace they lie in the user's
    state folder instead, out of reach of `git clean -x` and `rm -r`. Files past the size limits,
    largest first, are left unprotected.
    """

    folder: Path
    """Where the snapshots are stored."""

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
        raise NotImplementedError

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

    def usage(self) -> tuple[int, int]:
        """The bytes that the store takes on disk, and its budget."""
        raise NotImplementedError

    def begin(self, label: str) -> Journal:
        """Start a journal. Nothing in the workspace is read until its first step."""
        raise NotImplementedError

    def open(self, id: str, *, here: bool = False) -> Journal:
        """A journal of this home, bound to the workspace that it was made in.

        With `here`, one from an isolated copy that is gone is bound to this workspace instead.
        """
        raise NotImplementedError

    def journals(self) -> list[Journal]:
        """This workspace's journals, oldest first."""
        raise NotImplementedError

    def of_run(self, run_id: str) -> list[Journal]:
        """The journals that a run began, in any workspace of this home, oldest first."""
        raise NotImplementedError

    def stored(
        self, withholds: Callable[[str, Iterable[bytes]], bool]
    ) -> AbstractContextManager[dict[str, Path]]:
        """Every journal of this home and the contents that it needs, by their names in a store.

        `withholds` gets a file's path and the blocks of its content, and says to leave it out.
        Nothing is collected during the block. Copied under `folder`, the files make a store.
        """
        raise NotImplementedError

    def delete(self, *ids: str) -> None:
        """Delete journals, and the contents that only they needed. Unknown ids are ignored."""
        raise NotImplementedError

    def collect(self, keep_days: float = 30) -> None:
        """Delete journals unused for `keep_days`. `begin` does so once a day."""
        raise NotImplementedError

    def prepare(self) -> list[str]:
        """Name what the limits could leave out of a step. It lists every file, and reads none."""
        raise NotImplementedError

    def lock(self, wait: float = 0) -> AbstractContextManager[list[Recovery]]:
        """Have the workspace alone, or raise after `wait` seconds. Reverts killed attempts."""
        raise NotImplementedError

    def recover(self) -> list[Recovery]:
        """Revert killed attempts, unless a live solve has the workspace."""
        raise NotImplementedError

    def attempt(self, label: str) -> Journal:
        """Under the lock, begin a journal that the next `lock` reverts unless it is settled."""
        raise NotImplementedError

    def settle(self, *attempts: Journal) -> None:
        """Let attempts stand as they are, kept or reverted."""
        raise NotImplementedError

    def isolate(self) -> AbstractContextManager[Copy]:
        """A throwaway copy of the workspace as it is, with a repository of its own."""
        raise NotImplementedError


class Journal(Driven):
    """What one turn or attempt changed. Edits made outside its steps are someone else's."""

    def __init__(self, workspace: Any, id: str, label: str, created: float) -> None:
        self.id = id
        self.label = label
        self.created = created

    def step(
        self, paths: Sequence[Path] | None, *, certain: bool = True
    ) -> AbstractContextManager[Step]:
        """Record what changes during the block among `paths`, or anywhere if they are None.

        It reads them before and after, and cannot tell who wrote. Unless the caller is `certain`
        that it was the block, `revert` keeps all changes but those of the block's own Python code.
        """
        raise NotImplementedError

    def commands(self) -> AbstractContextManager[Step]:
        """Record what the block writes through `chimera.shell.run`. It does not block.

        Where the sandbox cannot watch a command, the workspace is compared before and after it,
        and the changes are uncertain.
        """
        raise NotImplementedError

    @property
    def changes(self) -> list[Change]:
        """The net effect of all steps. For a file that someone else also saved, those since."""
        raise NotImplementedError

    @property
    def standing(self) -> list[str]:
        """The paths that `restore` could put back: after `revert`, only the uncertain ones."""
        raise NotImplementedError

    @property
    def reverted(self) -> bool:
        raise NotImplementedError

    def diff(self, paths: Iterable[str] | None = None, limit: int = 60_000) -> str:
        """A unified diff of `paths`, or of all changes but the incidental ones."""
        raise NotImplementedError

    def original(self, path: str) -> bytes | None:
        """What a changed file held before, or None if it was no saved regular file."""
        raise NotImplementedError

    def revert(self, *, dry_run: bool = False) -> Restored:
        """Put back what the steps are known to have changed. The rest is kept and named.

        Background processes that the steps started are stopped first.
        """
        raise NotImplementedError

    def redo(self, *, dry_run: bool = False, into: Self | None = None) -> Restored:
        """Bring back what `revert` discarded. A file changed since is kept and named.

        The steps are also added to the journal `into`, which can then go on from there.
        """
        raise NotImplementedError

    def export(self, folder: Path, paths: Iterable[str]) -> list[Path]:
        """Copy files, as the steps left them, into `folder`."""
        raise NotImplementedError

    def restore(self, paths: Iterable[str]) -> Restored:
        """Revert only `paths`, whoever changed them during the steps.

        What this discards goes to a reverted journal of its own.
        """
        raise NotImplementedError


class Step(Driven):
    """One tool call's changes, known once its `with` block has ended."""

    def __init__(self, journal: Journal, name: str) -> None:
        self.unprotected: list[str] = []
        """Paths that the limits left out of a comparison, known before its block runs."""

    @property
    def changes(self) -> list[Change]:
        raise NotImplementedError

    def diff(self, paths: Iterable[str] | None = None, limit: int = 60_000) -> str:
        """A unified diff of `paths`, or of all changes but the incidental ones."""
        raise NotImplementedError

    def restore(self, paths: Iterable[str], *, only_certain: bool = False) -> Restored:
        """Put `paths` back as they were before the step, and drop them from the journal.

        With `only_certain`, a change that may be someone else's stays. What this discards goes
        to a reverted journal of its own.
        """
        raise NotImplementedError


class Copy(Driven):
    """An isolated copy. It shares no refs, stash or index with the original's repository."""

    path: Path
    source: Path
    """Where its dependencies and git's objects lie, so its commands must be able to read there."""
    env: dict[str, str]
    """What its commands need added to their environment."""

    def __init__(self, snapshots: Snapshots, folder: Path) -> None:
        raise NotImplementedError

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
        raise NotImplementedError
