"""Confinement by namespaces, through the `bwrap` program."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from pathlib import Path

from chimera.shell import Confinement, Sandbox, Witness
from chimera_tools_builtin._sandboxes import mounts, probe

_FLAGS = {"write": "--bind", "read": "--ro-bind", "null": "--dev-bind"}
# Root keeps only its rights over files, which a checkout that belongs to another user needs.
_ROOT_KEEPS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")


class Bubblewrap(Sandbox):
    name = "bubblewrap"

    def problem(self) -> str | None:
        if self._program() is None:
            return "bwrap is not installed"
        return probe.failure(*self._base(), "--unshare-net", "--", "/bin/sh", "-c", ":")

    def wrap(self, argv: Sequence[str], rules: Confinement) -> Sequence[str]:
        line = [*self._base(), *([] if rules.network else ["--unshare-net"])]
        plan = mounts.plan(rules, [*argv, *self.runtime.settings.environ.values()])
        for kind, source, target in plan:
            line += ["--tmpfs", target] if kind == "empty" else [_FLAGS[kind], source, target]
        # Last, because a mount point inside a hidden folder has to be made first.
        for kind, _, target in plan:
            line += ["--remount-ro", target] if kind == "empty" else []
        if cache := mounts.uv_cache(rules, self.runtime.settings):
            layer = ["--overlay-src", cache, "--tmp-overlay", cache]  # Since bubblewrap 0.11.
            if not probe.failure(*self._base(), *layer, "--", "/bin/sh", "-c", ":"):
                line += [*layer, "--setenv", "UV_CACHE_DIR", cache]
        return [*line, "--chdir", str(rules.cwd), "--", *argv]

    def watch_problem(self) -> str | None:
        from chimera_tools_builtin._sandboxes.watch import listener

        return listener.problem(*self._base(), "--")

    def watch(self, rules: Confinement, witness: Witness) -> AbstractContextManager[Executor]:
        from chimera_tools_builtin._sandboxes.watch import tracker

        return tracker.watching(rules, witness)

    def unprotected(self, rules: Confinement) -> Sequence[Path]:
        return mounts.unmountable(rules)

    def _base(self) -> list[str]:
        line = [self._program() or "bwrap", "--die-with-parent", "--new-session"]
        line += ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        if os.geteuid() == 0:
            line += [word for name in _ROOT_KEEPS for word in ("--cap-add", name)]
        line += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        return [*line, "--ro-bind", "/proc/sys", "/proc/sys"] if os.geteuid() == 0 else line

    def _program(self) -> str | None:
        # Never from where a command could have put one, such as the project's .venv/bin.
        folders = [
            folder
            for folder in self.runtime.settings.environ.get("PATH", os.defpath).split(os.pathsep)
            if os.path.isabs(folder)
            and not Path(os.path.abspath(folder)).is_relative_to(self.runtime.workspace)
            and not os.path.exists(os.path.join(folder, "..", "pyvenv.cfg"))
        ]
        return shutil.which("bwrap", path=os.pathsep.join(folders))
