"""Reverting what a killed solve left behind, before a turn can build on it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from chimera.events import Notice
from chimera.snapshots import Snapshots, attempts_file

if TYPE_CHECKING:
    from chimera.runtime import Runtime


def revert_killed_attempts(runtime: Runtime) -> None:
    """No turn may build on what a killed solve left unverified."""
    if not os.path.exists(attempts_file(runtime.workspace, runtime.settings.home)):
        return
    for recovery in Snapshots.of(runtime).recover():
        restored = recovery.restored
        outcomes = (
            ("Restored", restored.paths),
            ("Kept, as saved since", restored.kept),
            ("Could not restore", restored.lost),
        )
        if told := [f"{what}: {', '.join(paths)[:300]}." for what, paths in outcomes if paths]:
            text = "An earlier solve was killed, and its attempt is now reverted."
            way_back = f"To get it back: chimera solve --recover {recovery.journal.id}"
            runtime.emit(Notice(" ".join([text, *told, way_back]), "warning"))
        if restored.advice:
            runtime.emit(Notice(f"An earlier solve was killed. {restored.advice}", "warning"))
