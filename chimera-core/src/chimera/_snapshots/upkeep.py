"""The workspace lock, and collecting what no journal needs."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from chimera._snapshots.journal import records
from chimera._snapshots.store import FORMAT, SnapshotError, Store, flocked, read_json, state_folder
from chimera._snapshots.tree import FILE

DAY = 86_400
KEEP_DAYS = 30


@contextmanager
def exclusive(root: Path, wait: float) -> Iterator[None]:
    """Lock the folder itself, so that runs with different homes or nested workspaces meet."""
    deadline = time.monotonic() + wait
    while True:
        with ExitStack() as held:
            try:
                for folder in root.parents:
                    with suppress(PermissionError):
                        held.enter_context(flocked(folder, shared=True, wait=False))
                held.enter_context(flocked(root, wait=False))
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise SnapshotError(
                        f"Another solve is working in {root}, or in a folder around or inside it. "
                        "Wait for it, or give both runs --isolate."
                    ) from None
            else:
                yield
                return
        time.sleep(0.05)


def collect_daily(store: Store) -> None:
    with suppress(OSError):
        if _age(store.folder / "store.json") > DAY:
            collect(store, KEEP_DAYS)


def collect(store: Store, keep_days: float) -> None:
    """Drop old journals and unused contents. Does nothing while a step is running."""
    busy_or_absent = suppress(BlockingIOError, FileNotFoundError)
    with busy_or_absent, flocked(store.folder, wait=False):
        os.utime(store.folder / "store.json")
        for file in [*store.journals.iterdir(), *store.indexes.iterdir()]:
            if _age(file) > keep_days * DAY or (file.suffix == ".json" and _orphaned(file)):
                file.unlink()
        needed = _needed(store)
        for folder, _, names in os.walk(store.objects) if needed is not None else []:
            for name in names:
                if os.path.basename(folder) + name not in (needed or ()):
                    os.unlink(f"{folder}/{name}")
    for marker in state_folder().glob("*/store.json"):
        home = read_json(marker).get("home")
        if home and not os.path.exists(home) and _age(marker.parent / "journals") > 7 * DAY:
            shutil.rmtree(marker.parent, ignore_errors=True)


def _needed(store: Store) -> set[str] | None:
    """The digests in use, or None if a later release's journal may use others."""
    states = []
    for file in [*store.journals.glob("*.open"), *store.indexes.glob("*.json")]:
        states += read_json(file).get("states", {}).values()
    for file in store.journals.glob("*.jsonl"):
        for record in records(file):
            if record.get("format", FORMAT) != FORMAT:
                return None
            states += [state for pair in record.get("edits", {}).values() for state in pair]
    return {state[2] for state in states if state and state[0] == FILE}


def _orphaned(index: Path) -> bool:
    return not os.path.isdir(read_json(index).get("workspace", ""))


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
