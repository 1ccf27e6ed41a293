"""Reverting what a killed solve left behind, before a turn can build on it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.events import Notice
from chimera.snapshots import Snapshots

if TYPE_CHECKING:
    from chimera.runtime import Runtime


def revert_killed_attempts(runtime: Runtime) -> None:
    """Revert them, and tell the person what was done and how to get the work back."""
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
