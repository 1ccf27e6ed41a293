"""Files that the user asked for by name."""

import os
from pathlib import Path

from chimera import files
from chimera.errors import UsageError


def check(path: Path) -> None:
    """Refuse a place that cannot be written, before any money is spent."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"{path} is not a regular file. Name a file to write.")
    folder = next(parent for parent in path.resolve().parents if os.path.exists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"Cannot write {path}: {folder} is not a folder that you may write in.")


def write(path: Path, text: str, *, mode: int = 0o666) -> None:
    check(path)
    try:
        files.write_atomic(path.resolve(), text.encode(errors="backslashreplace"), mode=mode)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
