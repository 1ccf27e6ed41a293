"""Running the check while some files are, for that run only, not as the work left them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import blocking, shell
from chimera.events import Progress
from chimera_solve._evidence.records import Check, Run
from chimera_solve._evidence.running import run_in_step
from chimera_solve._evidence.work import read_bytes

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal

Files = dict[str, bytes | None]
"""What each path is to hold. None is absence."""

EXTRA_RUNS = 2


@dataclass(frozen=True)
class _Saved:
    content: bytes | None
    mode: int | None


class Bench:
    """Every swap is a step of the work's own journal, so a crash reverts it with the work."""

    def __init__(self, runtime: Runtime, check: Check, journal: Journal) -> None:
        self._runtime, self._check, self._journal = runtime, check, journal
        self.set_aside: Files = {}
        """Swapped in every run: whatever a fresh checkout of the work would not have."""
        self.runs = 0

    @property
    def has_spare_run(self) -> bool:
        return self.runs <= EXTRA_RUNS

    @property
    def is_confined(self) -> bool:
        """Whether the check can reach only the workspace, and what it writes there is on record."""
        return not shell.watch_problem(self._runtime) and not shell.granted(self._runtime).network

    async def run(
        self,
        what: str,
        files: Files | None = None,
        *,
        command: str = "",
        watch: Mapping[str, Any] | None = None,
    ) -> Run:
        """Run the check with `files` in place. Only the first run's writes are kept."""
        runtime, files = self._runtime, self.set_aside | (files or {})
        runtime.emit(Progress(f"Running {self._check.command} {what}".strip()))
        check = replace(self._check, command=command or self._check.command)
        self.runs += 1
        saved: dict[str, _Saved] = {}
        try:
            await blocking.in_thread(partial(self._swap, files, saved), grace=None)
            run, step = await run_in_step(runtime, check, self._journal, watch)
            # New caches may stay, but nothing that was there may be lost, even in `.git`.
            written = [c.path for c in step.changes if c.kind != "added" or c.path in run.created]
            if self.runs > 1 and written:
                restore = partial(step.restore, written, only_certain=True)
                await blocking.in_thread(restore, grace=None)
        finally:
            # Not on a thread: a cancellation must not cut this short.
            self._swap_back(files, saved)
        return run

    def _swap(self, files: Files, saved: dict[str, _Saved]) -> None:
        root = self._runtime.workspace
        plain = [path for path in files if (root / path).resolve() == root / path]
        plain = [path for path in plain if not (root / path).is_dir()]
        if not plain:
            return
        with self._journal.step([Path(path) for path in plain]):
            for path in plain:
                content = read_bytes(root / path)
                mode = None if content is None else (root / path).stat().st_mode
                saved[path] = _Saved(content, mode)
                self._put(path, files[path], mode)

    def _swap_back(self, files: Files, saved: dict[str, _Saved]) -> None:
        if not saved:
            return
        with self._journal.step([Path(path) for path in saved]):
            for path, was in saved.items():
                # What the check built anew, or someone saved meanwhile, stays.
                if read_bytes(self._runtime.workspace / path) == files[path]:
                    self._put(path, was.content, was.mode)

    def _put(self, path: str, content: bytes | None, mode: int | None) -> None:
        """Replace a file without writing through it: an installed one may be a hard link."""
        file = self._runtime.workspace / path
        if any(folder.is_file() for folder in file.parents):
            return
        existed = file.exists()
        file.unlink(missing_ok=True)
        if content is None:
            if existed:
                self._remove_empty_folders(file.parent)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        if mode is not None:
            file.chmod(mode)
        elif content.startswith(b"#!"):
            file.chmod(0o755)

    def _remove_empty_folders(self, folder: Path) -> None:
        while folder != self._runtime.workspace and not os.listdir(folder):
            folder.rmdir()
            folder = folder.parent
