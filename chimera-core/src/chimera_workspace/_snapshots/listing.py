"""Which of a store's files a copy of its journals needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from chimera import files
from chimera_workspace._snapshots.store import PIECES, Store
from chimera_workspace._snapshots.tree import FILE

Withholds = Callable[[str, Iterable[bytes]], bool]
"""Given a workspace's file by its path and the blocks of its content, says to leave it out."""


def contents(store: Store, journal: Path, withholds: Withholds) -> Iterator[Path]:
    """Yield the files that hold the contents which a journal names, and which are still there."""
    named = set()
    for record in files.read_records(journal):
        for path, pair in record.get("edits", {}).items():
            named |= {(path, state[2]) for state in pair if state and state[0] == FILE}
    for path, digest in sorted(named):
        pieces = [store.path(piece) for piece in store.pieces(digest)]
        if all(map(os.path.exists, pieces)) and not withholds(path, store.blocks(digest)):
            yield from map(Path, filter(os.path.exists, [store.path(digest) + PIECES, *pieces]))
