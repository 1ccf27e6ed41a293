"""Confinement by the kernel's Landlock, which needs no install.

With namespaces, the command gets the same view as under bubblewrap. Without them (most
containers, and Ubuntu since 24.04), Landlock's rules and a seccomp filter stand alone.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from pathlib import Path

from chimera.shell import Confinement, Sandbox, Witness
from chimera_tools_builtin._sandboxes import breakages, mounts, probe

_LAUNCHER = str(Path(__file__).with_name("launcher"))
# All else in /dev stays closed: root could read any file through the disk.
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


class Landlock(Sandbox):
    name = "landlock"
    _watched = False

    def problem(self) -> str | None:
        if sys.platform != "linux":
            return "it exists only on Linux"
        return None if self.has_namespaces() else _trial(None)

    def has_namespaces(self) -> bool:
        return _trial([mounts.Mount("empty", os.devnull, "/sys")]) is None

    def wrap(self, argv: Sequence[str], rules: Confinement) -> Sequence[str]:
        write = [*rules.writable, *(Path("/dev", name) for name in _DEVICES)]
        closed, plan = [Path("/dev")], None
        if self.has_namespaces():
            plan = mounts.plan(rules, [*argv, *self.runtime.settings.environ.values()])
            cache = mounts.uv_cache(rules, self.runtime.settings)
            if cache and not _trial([layer := mounts.Mount("overlay", cache, cache)]):
                plan, argv = [*plan, layer], ["/usr/bin/env", f"UV_CACHE_DIR={cache}", *argv]
            write += [Path(mount.target) for mount in plan if mount.kind in ("write", "overlay")]
        else:
            closed += rules.hidden
        read = [*_all_but(Path("/"), closed), *rules.read_only]
        connect = [*rules.read_only, *mounts.system_sockets(rules)]
        return _launch(
            argv, plan, rules.network, rules.cwd, read, write, connect, self._watched, rules.ports
        )

    def watch_problem(self) -> str | None:
        from chimera_tools_builtin._sandboxes.watch import listener

        return listener.problem()

    def watch(self, rules: Confinement, witness: Witness) -> AbstractContextManager[Executor]:
        from chimera_tools_builtin._sandboxes.watch import tracker

        self._watched = True
        return tracker.watching(
            rules, witness, sockets=not (rules.network or self.has_namespaces())
        )

    def unprotected(self, rules: Confinement) -> Sequence[Path]:
        if self.has_namespaces():
            return mounts.unmountable(rules)
        return [
            path
            for path in (*rules.hidden, *rules.read_only)
            if any(parent in rules.writable for parent in path.parents)
        ]

    def explain(self, command: str, output: str, rules: Confinement) -> str:
        if self.has_namespaces():
            return ""
        from chimera_tools_builtin._sandboxes.launcher.kernel import landlock_version

        return breakages.explain(command, output, landlock_version(), rules)

    def limits(self) -> Sequence[str]:
        if self.has_namespaces():
            return ()
        from chimera_tools_builtin._sandboxes.launcher.kernel import landlock_version

        version = landlock_version()
        found = ["Commands can change the modes and dates of your files outside the workspace."]
        found.append("Programs that insist on writing /tmp, or on UDP while offline, fail.")
        if self.runtime.settings.home.is_relative_to(self.runtime.workspace):
            found.append(
                "The home is in the workspace, so commands can read and change it; its rules and "
                "logs are put back afterwards. A CHIMERA_HOME outside the workspace is hidden."
            )
        for since, gap in (
            (3, "Commands can empty your files outside the workspace."),
            (4, "Commands can reach the TCP servers on this machine."),
            (6, "Commands can signal your other processes."),
            (9, "Commands with the network can reach Unix sockets, and others cannot use any."),
            (9, "So Python's forkserver pools, the default since 3.14, fail offline."),
        ):
            found += [gap] if version < since else []
        return found


def _all_but(folder: Path, closed: Sequence[Path]) -> Iterator[Path]:
    """Yield paths that cover `folder` except `closed`, since Landlock can only grant."""
    try:
        entries = list(folder.iterdir())
    except OSError:
        return
    for entry in entries:
        if entry in closed or os.path.islink(entry):
            continue
        if any(entry in path.parents for path in closed):
            yield from _all_but(entry, closed)
        else:
            yield entry


def _trial(plan: list[mounts.Mount] | None) -> str | None:
    root = Path("/")
    return probe.failure(*_launch(["/bin/sh", "-c", ":"], plan, False, root, [root], [], []))


def _launch(
    argv: Sequence[str],
    plan: list[mounts.Mount] | None,
    network: bool,
    cwd: Path,
    read: Sequence[Path],
    write: Sequence[Path],
    connect: Sequence[Path],
    watched: bool = False,
    ports: Sequence[int] = (),
) -> list[str]:
    grants = {"read": read, "write": write, "connect": connect}
    # One argument each, because a single one is limited to 128 KiB.
    paths = [f"{right}={path}" for right, granted in grants.items() for path in granted]
    options = {"mounts": plan, "network": network, "cwd": str(cwd), "watched": watched}
    python = os.path.realpath(sys.executable)
    return [
        python,
        "-I",
        "-S",
        _LAUNCHER,
        json.dumps(options | {"ports": ports}),
        *paths,
        "--",
        *argv,
    ]
