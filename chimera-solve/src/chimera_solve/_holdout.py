"""`--holdout`: tests that are in the workspace for the verdict, and gone while a model works."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking, shell
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.settings import Settings
from chimera_solve import _files
from chimera_solve._prompts import some

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal
    from chimera_solve._evidence import Run
    from chimera_solve._journals import Journals


class Holdout:
    """With no `paths` it does nothing."""

    def __init__(self, runtime: Runtime, journals: Journals) -> None:
        self._runtime = runtime
        self._journals = journals
        self.paths: list[str] = []

    @property
    def line(self) -> str:
        return f"Held out from the model: {some(self.paths, 4)}."

    def find(self, globs: Sequence[str]) -> None:
        """Choose the files. A glob without a slash matches at any depth, and a folder whole."""
        if not globs:
            return
        from wcmatch import glob

        workspace = self._runtime.workspace
        files = list(_files.walk(workspace, self._runtime.home))
        for given in globs:
            pattern = os.path.normpath(given.removeprefix(f"{workspace}/"))
            if "/" not in pattern:
                pattern = f"**/{pattern}"
            patterns = [pattern, f"{pattern}/**"]
            found = glob.globfilter(files, patterns, flags=glob.GLOBSTAR | glob.BRACE)
            if not found:
                raise UsageError(f"--holdout {given} matches no file in {workspace}.")
            self.paths += [path for path in found if path not in self.paths]
        if _history_of(workspace) and shell.sandbox(self._runtime) is None:
            text = "With no sandbox, a command can still read held-out tests in git's history."
            self._runtime.emit(Notice(text, "warning"))

    def require_run(self, whole: Run, visible: Run) -> None:
        """Tests that the check never runs would decide nothing."""
        if not whole.tests or whole.tests.keys() != visible.tests.keys():
            return
        text = f"The check runs the same tests without {some(self.paths, 4)}."
        if whole.ok:
            raise UsageError(f"{text} Give a --verify that runs the held-out tests too.")
        # A runner that stops at its first failure may not have come to them yet.
        self._runtime.emit(Notice(f"{text} Only those that it runs will count.", "warning"))

    @asynccontextmanager
    async def hidden(self, work: Journal | None = None) -> AsyncIterator[Runtime]:
        """Take the files away for the block, and give the view in which a model is to work.

        Whatever `work` has put in their place by the end of the block is dropped.
        """
        if not self.paths:
            yield self._runtime
            return
        async with self._journals.scratch("holding tests out") as journal:
            await blocking.in_thread(partial(self._remove, journal), grace=None)
            try:
                yield self._view()
            finally:
                if work:
                    work.restore(self.paths)

    def _remove(self, journal: Journal) -> None:
        files = [self._runtime.workspace / path for path in self.paths]
        for file in list(files):
            files += file.parent.glob(f"__pycache__/{file.stem}.*.pyc")
        with journal.step(files) as step:
            if step.unprotected:
                raise UsageError(f"Too large or unreadable to hold out: {some(step.unprotected)}.")
            for file in files:
                file.unlink(missing_ok=True)

    def _view(self) -> Runtime:
        """A view whose commands cannot read the other places that hold the same tests."""
        runtime = self._runtime
        places = _history_of(runtime.workspace)
        if source := runtime.shell_env.get("CHIMERA_ISOLATED_FROM"):
            below = runtime.workspace.relative_to(runtime.shell_env["CHIMERA_ISOLATED_IN"])
            places += [Path(source, below, path) for path in self.paths]
            places += _history_of(Path(source))
        hidden = [*shell.hidden(runtime), *places]
        environ = {**runtime.settings.environ, "CHIMERA_SANDBOX_HIDE": ",".join(map(str, hidden))}
        return runtime.derive(settings=Settings(environ, runtime.settings.cwd))


def _history_of(workspace: Path) -> list[Path]:
    """Where git keeps the contents of a workspace's history, if it has one."""
    for folder in (workspace, *workspace.parents):
        entry = folder / ".git"
        if entry.is_dir():
            return [entry / "objects"]
        if entry.is_file():
            own = folder / entry.read_text().removeprefix("gitdir:").strip()
            if own.parent.name == "worktrees":
                return [own.parent.parent / "objects"]
            return [own / "objects"]
    return []
