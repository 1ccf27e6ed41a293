"""Where snapshots live: file contents under their SHA-256, beside journals and indexes."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from chimera import files, posix
from chimera.errors import ChimeraError

FORMAT = 1
_CHUNK = 1 << 20


class SnapshotError(ChimeraError):
    """A snapshot is missing or unusable, or the workspace is taken. Nothing was changed."""


def state_folder() -> Path:
    """The user's folder for what must outlive anything that a command does to a workspace."""
    return user_state_path("chimera").resolve() / "snapshots"


def key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]


def write_json(path: Path, data: dict[str, Any]) -> None:
    draft = path.with_name(f"{secrets.token_hex(8)}.tmp")
    try:
        with files.naming(path):
            draft.write_text(json.dumps({"format": FORMAT, **data}, separators=(",", ":")))
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def read_json(path: Path) -> dict[str, Any]:
    """The file's object, or an empty one if it is absent, damaged or of a later format."""
    with suppress(OSError, ValueError):
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and data.get("format") == FORMAT:
            return data
    return {}


@contextmanager
def flocked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold the kernel's lock on a file or folder. It dies with the process, however that ends."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        posix.lock(descriptor, shared=shared, wait=wait)
        yield
    finally:
        os.close(descriptor)


class Store:
    """One folder of snapshots, safe under several processes."""

    def __init__(self, folder: Path, home: Path) -> None:
        self.folder = folder
        self.home = home
        self.journals = folder / "journals"
        self.indexes = folder / "indexes"
        self.objects = f"{folder}/objects"

    def create(self) -> None:
        # Private, because a snapshot holds whatever the workspace does, `.env` included.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in (self.journals, self.indexes, Path(self.objects)):
            part.mkdir(exist_ok=True)
        if not (self.folder / "store.json").exists():
            write_json(self.folder / "store.json", {"home": str(self.home)})

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep garbage collection away from contents that no journal names yet."""
        self.create()
        with flocked(self.folder, shared=True):
            yield

    def path(self, digest: str) -> str:
        return f"{self.objects}/{digest[:2]}/{digest[2:]}"

    def put(self, source: str) -> str:
        """Save a file's content and return its digest."""
        descriptor = posix.open_unfollowed(source, os.O_RDONLY)
        try:
            size = os.fstat(descriptor).st_size
            if size <= _CHUNK and len(content := os.read(descriptor, size + 1)) == size:
                return self._add_small(content)
            with open(descriptor, "rb", closefd=False) as file:
                file.seek(0)
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                if self._has(digest, size):
                    return digest
                file.seek(0)
                return self._add(iter(lambda: file.read(_CHUNK), b""))
        finally:
            os.close(descriptor)

    def intact(self, digest: str) -> bool:
        try:
            with open(self.path(digest), "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == digest
        except OSError:
            return False

    def _has(self, digest: str, size: int) -> bool:
        try:
            return os.stat(self.path(digest)).st_size == size
        except FileNotFoundError:
            return False

    def _add_small(self, content: bytes) -> str:
        """Write in place, since a rename costs as much again. `_has` tells a torn write by size."""
        digest = hashlib.sha256(content).hexdigest()
        try:
            descriptor = os.open(self.path(digest), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except (FileExistsError, FileNotFoundError):
            return digest if self._has(digest, len(content)) else self._add([content])
        try:
            whole = os.write(descriptor, content) == len(content)
        except OSError:
            whole = False
        finally:
            os.close(descriptor)
        return digest if whole else self._add([content])

    def _add(self, chunks: Iterable[bytes]) -> str:
        # Hashed as it is copied, in case someone is writing to the source.
        draft, hasher = f"{self.objects}/{secrets.token_hex(8)}.tmp", hashlib.sha256()
        try:
            with files.naming(self.folder), open(draft, "wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                    hasher.update(chunk)
        except OSError:
            with suppress(FileNotFoundError):
                os.unlink(draft)  # Half a copy would keep a full disk full.
            raise
        target = self.path(hasher.hexdigest())
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(draft, target)
        return hasher.hexdigest()
