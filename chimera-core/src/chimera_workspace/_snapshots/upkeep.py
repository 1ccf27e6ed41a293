"""The workspace lock, and keeping the store within its age and its budget."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from chimera import files
from chimera.snapshots import SnapshotError
from chimera_workspace._snapshots.store import (
    FORMAT,
    PIECES,
    Store,
    flocked,
    on_disk,
    read_json,
    state_folder,
)
from chimera_workspace._snapshots.tree import FILE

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
    """Collect once a day, and whenever the store has outgrown its budget."""
    with suppress(OSError):
        size = sum(record.get("bytes", 0) for record in files.read_records(store.tally))
        if size > store.budget or _age(store.folder / "store.json") > DAY:
            collect(store, KEEP_DAYS)


def collect(store: Store, keep_days: float) -> None:
    """Drop what is too old, over the budget or unused. Does nothing while a step is running."""
    busy_or_absent = suppress(BlockingIOError, FileNotFoundError)
    with busy_or_absent, flocked(store.folder, wait=False):
        os.utime(store.folder / "store.json")
        for file in _users(store):
            if _age(file) > keep_days * DAY or (file.parent == store.indexes and _orphaned(file)):
                file.unlink()
        with suppress(SnapshotError):
            _fit(store)
    for marker in state_folder().glob("*/store.json"):
        home = read_json(marker).get("home")
        if home and not os.path.exists(home) and _age(marker.parent / "journals") > 7 * DAY:
            shutil.rmtree(marker.parent, ignore_errors=True)


def sizes(store: Store) -> dict[str, int]:
    """The room that each file takes: journals and indexes first, then contents."""
    found = {}
    for part in (store.journals, store.indexes, store.objects):
        for folder, _, names in os.walk(part):
            for name in names:
                with suppress(FileNotFoundError):
                    found[f"{folder}/{name}"] = on_disk(os.lstat(f"{folder}/{name}").st_size)
    return found


def _fit(store: Store) -> None:
    """Keep the newest journals that fit the budget, and only the contents that they need."""
    size_of = sizes(store)
    needs = {file: _needs(store, file) & size_of.keys() for file in _users(store)}
    room = store.budget
    if sum(size_of[path] for path in set().union(*needs.values())) > room:
        room = room * 4 // 5  # Or the very next turn would have to collect again.
    kept = set().union(*(needs[file] for file in _spared(store, needs)))
    used = sum(size_of[path] for path in kept)
    for paths in needs.values():
        more = sum(size_of[path] for path in paths - kept)
        if used + more > room and more:
            break
        kept |= paths
        used += more
    for path in size_of:  # Journals come first, so that a kill leaves none without its contents.
        if path not in kept:
            os.unlink(path)
    store.tally.unlink(missing_ok=True)
    files.append_record(store.tally, {"bytes": used})


def _users(store: Store) -> list[Path]:
    """The files that name contents, newest first."""
    found = [*store.journals.iterdir(), *store.indexes.iterdir()]
    return sorted((file for file in found if file.is_file()), key=os.path.getmtime, reverse=True)


def _spared(store: Store, needs: dict[Path, set[str]]) -> list[Path]:
    """What stays whatever its size: the latest change, and attempts and steps still to settle."""
    ids = [file.stem for file in needs if file.suffix == ".jsonl" and len(needs[file]) > 1][:1]
    ids += [file.name.partition(".")[0] for file in needs if file.suffix in (".open", ".writes")]
    for attempts in [*state_folder().glob("attempt-*.json"), *store.folder.glob("attempt-*.json")]:
        ids += read_json(attempts).get("homes", {})
    return [file for file in needs if file.name.partition(".")[0] in ids]


def _needs(store: Store, file: Path) -> set[str]:
    """The paths of a journal, an open step or an index, and of every content that it names."""
    states = []
    for record in files.read_records(file):
        if record.get("format", FORMAT) != FORMAT:
            raise SnapshotError("A later release's journal may need contents in ways not known.")
        states += record.get("states", {}).values()
        for pair in record.get("edits", {}).values():
            states += pair
    paths = {str(file)}
    for digest in {state[2] for state in states if state and state[0] == FILE}:
        paths.add(store.path(digest) + PIECES)
        paths.update(map(store.path, store.pieces(digest)))
    return paths


def _orphaned(index: Path) -> bool:
    return not os.path.isdir(read_json(index).get("workspace", ""))


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
