"""Reading a backup into a temporary folder, checked whole and fitted to where it is restored."""

from __future__ import annotations

import json
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from chimera import files
from chimera.errors import UsageError
from chimera_commands._backup import databases, places
from chimera_commands._backup.create import digest

_PARTS = ("home", "config", "data", "snapshots")
_LARGEST_MANIFEST = 256 << 20


def unpack(source: Path, stage: Path) -> dict[str, Any]:
    """Write the backup's files under `stage`, and return its manifest."""
    if not source.is_file():
        raise UsageError(f"There is no file {source}.")
    try:
        with tarfile.open(source) as tar:
            manifest = _manifest(tar, source)
            missing = dict(manifest["files"])
            while member := tar.next():
                if member.name not in missing or not _is_plain(member):
                    raise ValueError(f"{member.name[:200]!r} does not belong in it")
                if member.size > shutil.disk_usage(stage).free:
                    raise UsageError(f"There is no room for the backup in {stage.parent}.")
                _write(tar, member, stage / member.name)
                if digest(stage / member.name) != missing.pop(member.name):
                    raise ValueError(f"{member.name} has changed")
            if missing:
                raise ValueError("it is cut short")
    except (tarfile.TarError, zlib.error, EOFError, ValueError, KeyError, TypeError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise UsageError(
            f"{source} is no Chimera backup, or is damaged ({cause}). Nothing was changed."
        ) from None
    return manifest


def _manifest(tar: tarfile.TarFile, source: Path) -> dict[str, Any]:
    first = tar.next()
    is_manifest = first and first.name == places.MANIFEST and first.size <= _LARGEST_MANIFEST
    if not (first and is_manifest and (file := tar.extractfile(first))):
        raise ValueError("it has no manifest")
    found = json.load(file)
    files.check_version(found["version"], places.VERSION, source)
    return {name: found[name] for name in ("created", "folder", "left_out", "files")}


def _is_plain(member: tarfile.TarInfo) -> bool:
    part, *rest = PurePosixPath(member.name).parts
    return member.isfile() and part in _PARTS and bool(rest) and ".." not in rest


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    content = tar.extractfile(member)
    assert content
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o600 | member.mode & 0o100)
    os.utime(path, (member.mtime, member.mtime))  # Threads are listed by it.


def move(stage: Path, old: str, new: str) -> None:
    """Make what named the project's old folder name the new, so that undo and recall work."""

    def moved(path: Any) -> Any:
        if isinstance(path, str) and (path == old or path.startswith(f"{old}/")):
            return new + path.removeprefix(old)
        return path

    for path in [*stage.glob("home/sessions/*.jsonl"), *stage.glob("snapshots/journals/*.jsonl")]:
        records, before = list(files.read_records(path)), path.stat()
        for record in records:
            if "workspace" in record:
                record["workspace"] = moved(record["workspace"])
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        os.utime(path, (before.st_atime, before.st_mtime))
    for path in filter(databases.is_database, [*stage.glob("home/*"), *stage.glob("data/*")]):
        with databases.connect(path) as database:
            database.create_function("moved", 1, moved)
            for table, column in databases.columns(database):
                if column in ('"workspace"', '"project"'):
                    database.execute(f"UPDATE {table} SET {column} = moved({column})")
    if (trust := stage / places.TRUST).exists():
        stored = json.loads(trust.read_bytes())
        stored["paths"] = {moved(path): digest for path, digest in stored["paths"].items()}
        trust.write_text(json.dumps(stored, indent=1))
