"""Which configuration came with a repository, and whether the user has accepted it."""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
from pathlib import Path

from chimera import files

_VERSION = 1


def fingerprint(path: Path) -> str | None:
    """Digest the files at or under `path` that git tracks, or return None if it tracks none."""
    listing = _tracked(path)
    if not listing:
        return None
    digest = hashlib.sha256(listing)
    for name in listing.rstrip(b"\0").split(b"\0"):
        for file in _files_at(path.parent / os.fsdecode(name)):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def is_trusted(path: Path, config_dir: Path) -> bool:
    """True if git tracks nothing at `path`, or the user has accepted it as it now is."""
    found = fingerprint(path)
    return found is None or _load(config_dir).get(str(path)) == found


def recorded(path: Path, config_dir: Path) -> str | None:
    """Return the fingerprint with which `path` was accepted, if it was."""
    return _load(config_dir).get(str(path))


def record(path: Path, config_dir: Path, digest: str | None) -> None:
    """Trust `path` while it has this fingerprint; None takes the trust back."""
    store = config_dir / "trusted.json"
    with files.locked(store):
        paths = _load(config_dir)
        if digest:
            paths[str(path)] = digest
        else:
            paths.pop(str(path), None)
        files.write_atomic(store, json.dumps({"version": _VERSION, "paths": paths}, indent=1))


def _tracked(path: Path) -> bytes:
    """The names that git tracks at or under `path`, each ending in a NUL."""
    if not os.path.lexists(path) or not any((folder / ".git").exists() for folder in path.parents):
        return b""
    # The repository's own configuration must not get to run a program here.
    git = ["git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*", "-C", str(path.parent)]
    command = [*git, "ls-files", "-z", "--", f":(icase){path.name}"]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return b""
    return done.stdout


def _files_at(path: Path) -> list[Path]:
    """The files behind one tracked name, which is a folder if it is a submodule or a link."""
    if path.is_dir():
        return [file for file in sorted(path.rglob("*")) if file.is_file()]
    if path.is_file():
        return [path]
    return []


def _load(config_dir: Path) -> dict[str, str]:
    store = config_dir / "trusted.json"
    try:
        data = json.loads(store.read_bytes())
    except (OSError, ValueError):
        return {}
    files.check_version(data.get("version"), _VERSION, store)
    return dict(data["paths"])
