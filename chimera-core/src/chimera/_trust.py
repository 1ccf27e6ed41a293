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
    folder = path.parent
    if not os.path.lexists(path) or not any((p / ".git").exists() for p in path.parents):
        return None
    # The repository's own configuration must not get to run a program here.
    git = ["git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*", "-C", str(folder)]
    try:
        listing = subprocess.run(
            [*git, "ls-files", "-z", "--", f":(icase){path.name}"],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=30,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    digest = hashlib.sha256(listing)
    for name in filter(None, listing.split(b"\0")):
        tracked = folder / os.fsdecode(name)
        for file in sorted(tracked.rglob("*")) if tracked.is_dir() else [tracked]:
            if file.is_file():
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest() if listing else None


def is_trusted(path: Path, config_dir: Path) -> bool:
    found = fingerprint(path)
    return found is None or _load(config_dir).get(str(path)) == found


def record(path: Path, config_dir: Path, digest: str | None) -> None:
    """Trust `path` while it has this fingerprint; None takes the trust back."""
    store = config_dir / "trusted.json"
    with files.locked(store):
        paths = {**_load(config_dir), str(path): digest}
        kept = {name: value for name, value in paths.items() if value}
        files.write_atomic(store, json.dumps({"version": _VERSION, "paths": kept}, indent=1))


def _load(config_dir: Path) -> dict[str, str]:
    store = config_dir / "trusted.json"
    try:
        data = json.loads(store.read_bytes())
    except (OSError, ValueError):
        return {}
    files.check_version(data.get("version"), _VERSION, store)
    return dict(data["paths"])
