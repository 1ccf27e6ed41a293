"""Where snapshots live: file contents under their SHA-256, beside journals and indexes.

A large content is stored as pieces, which `<digest>.pieces` lists. So a log that grew, or a
database with a page rewritten, shares all the rest with its earlier versions.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from platformdirs import user_state_path

from chimera import files, posix

FORMAT = 1
PIECES = ".pieces"
_PIECE = 1 << 20
_TAIL_PIECE = 1 << 16  # Smaller at a file's end, which is where it grows.
_BLOCK = 4096


def state_folder() -> Path:
    """The user's folder for what must outlive anything that a command does to a workspace."""
    return user_state_path("chimera").resolve() / "snapshots"


def key(path: Path) -> str:
    """A short name for a path, fit to be part of a file's name."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]


def writable(folder: Path) -> bool:
    """Whether a folder can be written, or made if it is absent."""
    return os.access(next(p for p in (folder, *folder.parents) if os.path.exists(p)), os.W_OK)


def write_json(path: Path, data: dict[str, Any]) -> None:
    """Replace a file in one step with an object that carries the format's version."""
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


def on_disk(size: int) -> int:
    """About how much room a file of this size takes."""
    return math.ceil(size / _BLOCK) * _BLOCK


class Store:
    """One folder of snapshots, safe under several processes. `budget` is in bytes."""

    def __init__(self, folder: Path, home: Path, budget: int = 8 << 30) -> None:
        self.folder = folder
        self.home = home
        self.budget = budget
        self.journals = folder / "journals"
        self.indexes = folder / "indexes"
        self.objects = f"{folder}/objects"
        self.tally = folder / "size.jsonl"
        """The size when it was last measured, then what was added: it saves measuring again."""
        self._added = 0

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
            try:
                yield
            finally:
                added, self._added = self._added, 0
                if added:
                    with suppress(OSError):
                        files.append_record(self.tally, {"bytes": added})

    def path(self, digest: str) -> str:
        """Where one piece lies. Only a small content is a single piece."""
        return f"{self.objects}/{digest[:2]}/{digest[2:]}"

    def pieces(self, digest: str) -> list[str]:
        """The digests of a content's pieces, in order."""
        if os.path.exists(self.path(digest)):
            return [digest]
        return list(read_json(Path(self.path(digest) + PIECES)).get("pieces", [digest]))

    def put(self, source: str) -> str:
        """Save a file's content and return its digest."""
        with open(posix.open_unfollowed(source, os.O_RDONLY), "rb") as file:
            start = file.read(_TAIL_PIECE + 1)
            if len(start) <= _TAIL_PIECE:
                return self._add(start)
            file.seek(0)
            whole, pieces = hashlib.sha256(), []
            for piece in _split(file):
                whole.update(piece)
                pieces.append(self._add(piece))
        digest = whole.hexdigest()
        if self.pieces(digest) != pieces:
            listing = Path(self.path(digest) + PIECES)
            listing.parent.mkdir(exist_ok=True)
            write_json(listing, {"pieces": pieces})
            self._added += on_disk(listing.stat().st_size)
        return digest

    def size(self, digest: str) -> int:
        """Like `read` and `copy`, this raises `OSError` if the content is gone."""
        return sum(os.stat(self.path(piece)).st_size for piece in self.pieces(digest))

    def read(self, digest: str) -> bytes:
        return b"".join(self.blocks(digest))

    def copy(self, digest: str, target: IO[bytes]) -> None:
        target.writelines(self.blocks(digest))

    @contextmanager
    def as_file(self, digest: str) -> Iterator[str]:
        """A temporary file with this content, for another program to read."""
        with tempfile.NamedTemporaryFile(prefix="chimera-") as file:
            self.copy(digest, file)
            file.flush()
            yield file.name

    def intact(self, digest: str) -> bool:
        """Whether a content is all there, and still has its digest."""
        found = hashlib.sha256()
        try:
            for block in self.blocks(digest):
                found.update(block)
        except OSError:
            return False
        return found.hexdigest() == digest

    def blocks(self, digest: str) -> Iterator[bytes]:
        for piece in self.pieces(digest):
            with open(self.path(piece), "rb") as file:
                while block := file.read(_PIECE):
                    yield block

    def _add(self, content: bytes) -> str:
        """Write in place, since a rename costs as much again. Its size tells a torn write."""
        digest = hashlib.sha256(content).hexdigest()
        target = self.path(digest)
        try:
            if os.stat(target).st_size == len(content):
                return digest
        except FileNotFoundError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
        # Not emptied first, because another process may be writing the same bytes.
        descriptor = os.open(target, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            with files.naming(self.folder), open(descriptor, "wb") as file:
                file.write(content)
                file.truncate()
        except OSError:
            with suppress(FileNotFoundError):
                os.unlink(target)  # Half a copy would keep a full disk full.
            raise
        self._added += on_disk(len(content))
        return digest


def _split(file: IO[bytes]) -> Iterator[bytes]:
    while len(block := file.read(_PIECE)) == _PIECE:
        yield block
    for start in range(0, len(block), _TAIL_PIECE):
        yield block[start : start + _TAIL_PIECE]
