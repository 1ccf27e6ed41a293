"""Writing a backup: a gzipped tar file whose first member lists the others with their digests."""

from __future__ import annotations

import hashlib
import io
import json
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import files, shell
from chimera.errors import UsageError
from chimera.events import Progress
from chimera.snapshots import Snapshots
from chimera_commands._backup import databases, places
from chimera_commands._backup.keys import Keys

if TYPE_CHECKING:
    from chimera.runtime import Runtime


def create(runtime: Runtime, target: Path) -> dict[str, Any]:
    """Write the backup, and return its manifest."""
    keys = Keys(runtime.settings)
    with shell.scratch("backup") as stage:
        _stage_stored(runtime, keys, stage, skipping=target)
        # After the threads, so that every snapshot that they name is there.
        with Snapshots.of(runtime).stored(keys.withholds) as snapshots:
            for name, path in snapshots.items():
                if name.startswith("journals/"):
                    _copy(keys, path, _made(stage / "snapshots" / name), path.stat().st_size)
            members = {f"snapshots/{name}": path for name, path in snapshots.items()}
            staged = (path for path in stage.rglob("*") if path.is_file())
            members |= {path.relative_to(stage).as_posix(): path for path in staged}
            if not members:
                raise UsageError(f"Nothing is stored in {runtime.settings.home}, or for you.")
            manifest = {
                "version": places.VERSION,
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "folder": str(runtime.settings.cwd),
                "left_out": sorted(set(keys.left_out)),
                "files": {name: digest(path) for name, path in members.items()},
            }
            _pack(runtime, target, manifest, members)
    return manifest


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stage_stored(runtime: Runtime, keys: Keys, stage: Path, skipping: Path) -> None:
    """Copy the databases and the logs as of one moment. Writers wait only while it is noted."""
    wanted = {}
    for name, path in places.stored(runtime).items():
        if path.is_symlink() and not (name.startswith("config/") and path.is_file()):
            keys.left_out.append(f"{name} (a link)")
        elif name != places.SETTINGS and keys.is_key_file(name):
            keys.left_out.append(name)
        elif path != skipping:
            wanted[name] = path
    live = [path for path in wanted.values() if databases.is_database(path)]
    with ExitStack() as reading:
        with databases.writers_paused(live):
            views = {path: reading.enter_context(databases.as_it_is_now(path)) for path in live}
            sizes = {path: _size(path) for path in wanted.values()}
        for name, path in wanted.items():
            copy = _made(stage / name)
            if path in views:
                databases.copy(views[path], copy)
                with databases.connect(copy) as database:
                    keys.take_from(database)
            elif name == places.SETTINGS:
                copy.write_text(keys.settings_without(path), "utf-8")
            elif name in ("home/mcp.json", "home/hooks.json"):
                copy.write_bytes(keys.masked(keys.json_without(path).encode()))
            else:
                with suppress(FileNotFoundError):  # It was deleted meanwhile.
                    _copy(keys, path, copy, sizes[path])
            if copy.exists() and keys.are_in(_blocks(copy)):
                raise UsageError(f"{path} holds a key that cannot be taken out. Remove it there.")


def _copy(keys: Keys, source: Path, target: Path, size: int) -> None:
    """Copy a file with keys masked. Of a log, take the lines that were begun within `size`."""
    with source.open("rb") as old, target.open("wb") as new:
        for line in old:
            if source.suffix == ".jsonl" and size <= 0:
                break
            size -= len(line)
            if source.suffix != ".jsonl" or line.endswith(b"\n") or _is_whole(line):
                new.write(keys.masked(line))
    shutil.copystat(source, target)


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


def _pack(
    runtime: Runtime, target: Path, manifest: dict[str, Any], members: dict[str, Path]
) -> None:
    listing = json.dumps(manifest, indent=1).encode()
    first = tarfile.TarInfo(places.MANIFEST)
    first.size = len(listing)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".chimera-backup-", dir=target.parent) as folder:
        draft = Path(folder, "backup")
        draft.touch(0o600)
        with files.naming(target), draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3, dereference=True) as tar:
                tar.addfile(first, io.BytesIO(listing))
                for done, (name, path) in enumerate(members.items(), 1):
                    tar.add(path, name)
                    if len(members) > 500:
                        runtime.emit(Progress("Writing the backup", done, len(members)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def _made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            yield block
