"""The two ways to learn what a step changed: compare before and after, or watch its commands.

While a step runs, the states from before it lie in a locked file beside the journal: `.open` for
a comparison, `.writes` for a watched command. The step is closed from there if its process dies.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from chimera import files
from chimera_workspace._snapshots import claims, git
from chimera_workspace._snapshots.apply import is_folder
from chimera_workspace._snapshots.store import flocked, key, read_json, write_json
from chimera_workspace._snapshots.tree import (
    Tree,
    Workspace,
    compare,
    compare_times,
    identity,
    scan,
)
from chimera_workspace._snapshots.witness import Log, Written

Keep = Callable[[str, Written], None]
"""Records what was written, under a name. A later record of that name replaces the earlier."""


def _index_path(workspace: Workspace) -> Path:
    """Where the last full scan lies, so that the next reads only the files that changed."""
    return workspace.store.indexes / f"{key(workspace.root)}.json"


@contextmanager
def comparing(
    workspace: Workspace, pending: Path, keep: Keep, paths: Sequence[Path] | None, *, certain: bool
) -> Iterator[list[str]]:
    """Record how `paths`, or all, differ after the block. Yield those too large to save."""

    def announce(path: str, source: str) -> None:
        files.append_record(pending, {"claim": path, "identity": _identity(source)})

    claimed = claims.Claims(None if paths is None else announce)
    with workspace.store.in_use():
        if paths is None:
            tops = [".", *git.outside_files(workspace.root)]
            index = read_json(_index_path(workspace))
        else:
            tops, index = workspace.named(paths), {}
        before = scan(workspace, tops, Tree.load(index))
        write_json(pending, {"workspace": str(workspace.root), "tops": tops, **vars(before)})
        with flocked(pending):
            try:
                with claims.collecting(claimed):
                    yield before.unprotected()
            finally:
                after = scan(workspace, tops, before, after=True)
                written = Written(compare(before, after), times=compare_times(before, after))
                if not certain and not _is_private(workspace):
                    _doubt_unclaimed(workspace, written, claimed)
                keep(_name(pending), written)
                if paths is None:
                    pending.replace(_index_path(workspace))
                pending.unlink(missing_ok=True)


@contextmanager
def watching(workspace: Workspace, pending: Path, keep: Keep, *, lasting: bool) -> Iterator[Log]:
    """Yield a witness, and record what it is told.

    One that is `lasting` holds the store only while it saves, so that the budget is still kept.
    """
    in_use = workspace.store.in_use
    with nullcontext() if lasting else in_use():
        pending.touch(0o600)
        with flocked(pending):
            log = Log(workspace, pending, in_use if lasting else nullcontext)
            try:
                yield log
            finally:
                log.hand_over(partial(keep, _name(pending)))
                pending.unlink(missing_ok=True)


def close_dead_steps(workspace: Workspace, journal: Path, keep: Keep) -> None:
    """Record the steps of a journal whose process died, from the files that they left."""
    for pending in sorted(journal.parent.glob(f"{journal.stem}.*.*")):
        alive_or_closed = suppress(BlockingIOError, FileNotFoundError)
        with alive_or_closed, workspace.store.in_use(), flocked(pending, wait=False):
            if pending.suffix == ".writes":
                log = Log(workspace, pending)
                log.replay()
                log.hand_over(partial(keep, _name(pending)))
            else:
                keep(_name(pending), _compare_late(workspace, pending))
            pending.unlink()


def _name(pending: Path) -> str:
    return pending.suffixes[0].removeprefix(".")


def _compare_late(workspace: Workspace, pending: Path) -> Written:
    """Anyone may have worked since the process died. Only what it announced is certain."""
    data, *announced = list(files.read_records(pending)) or [{}]
    before, tops = Tree.load(data), data.get("tops", [])
    for top in set(tops) - {"."}:  # A write that was cut short left its draft.
        for draft in (workspace.root / top).parent.glob(files.DRAFTS):
            draft.unlink()
    written = Written(uncertain=compare(before, scan(workspace, tops, before, after=True)))
    for record in announced:
        path = os.path.relpath(record["claim"], workspace.root)
        if path in written.uncertain:
            new = written.uncertain[path][1]
            if new is None or is_folder(new) or _identity(record["claim"]) == record["identity"]:
                written.certain[path] = written.uncertain.pop(path)
    return written


def _identity(path: str) -> str:
    try:
        return identity(os.lstat(path))
    except OSError:
        return ""


def _doubt_unclaimed(workspace: Workspace, written: Written, claimed: claims.Claims) -> None:
    """Move to the uncertain edits whatever the block's own Python code did not write."""
    for path in list(written.certain):
        if not claimed.include(f"{workspace.root}/{path}"):
            written.uncertain[path] = written.certain.pop(path)
    written.times = {path: pair for path, pair in written.times.items() if path in written.certain}


def _is_private(workspace: Workspace) -> bool:
    """Nobody else works in an isolated copy."""
    return any(folder.name.startswith("chimera-copy-") for folder in workspace.root.parents)
