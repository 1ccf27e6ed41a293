"""Where threads are kept when no plugin gives a store."""

from __future__ import annotations

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote
from weakref import WeakValueDictionary

from chimera import blocking, files, posix
from chimera.threads import Record, StoredThread, ThreadStore

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_POLL_SECONDS = 0.05
_LONGEST_NAME = 200
_SMALL_READ = 1 << 16
_PATHS_KEPT = 2048


class FileThreadStore(ThreadStore):
    """Threads as JSON Lines files in `<home>/sessions`."""

    name = "files"

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folder = runtime.settings.home / "sessions"
        self._path = lru_cache(_PATHS_KEPT)(self._make_path)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, thread: str) -> AsyncIterator[None]:
        path = self._path(thread)
        async with self._queues.setdefault(thread, asyncio.Lock()):
            if not os.path.isdir(self._folder):
                (self._runtime.home / self._folder.name).mkdir(0o700, parents=True, exist_ok=True)
            while (descriptor := _try_to_lock(path)) is None:
                await asyncio.sleep(_POLL_SECONDS)
            try:
                yield
            finally:
                status = os.fstat(descriptor)
                if status.st_nlink and not status.st_size:
                    path.unlink(missing_ok=True)
                os.close(descriptor)

    async def read(self, thread: str, cursor: int = 0) -> tuple[Sequence[Record], int]:
        path = self._path(thread)
        try:
            size = path.stat().st_size
        except FileNotFoundError:
            return (), 0
        if size <= cursor:
            return (), size
        if size - cursor < _SMALL_READ:
            return files.read_new_records(path, cursor)
        await asyncio.sleep(0)  # Parsing would slow what is ready to run, such as drawing a prompt.
        return await blocking.in_thread(lambda: files.read_new_records(path, cursor))

    async def append(self, thread: str, records: Sequence[Record]) -> int:
        path = self._path(thread)
        if records:
            files.append_record(path, *records)
        return path.stat().st_size

    async def threads(self) -> AsyncIterator[StoredThread]:
        found = []
        for path in self._folder.glob("*.jsonl"):
            with suppress(FileNotFoundError):
                found.append((path.stat().st_mtime, path))
        for updated, path in sorted(found, reverse=True):
            if first := next(files.read_records(path), None):
                name = path.name.removesuffix(".jsonl")  # `stem` takes "..jsonl" for a dotfile.
                id = first.get("thread") if "+" in name else unquote(name)
                if isinstance(id, str) and self._path(id) == path:
                    yield StoredThread(id, updated, first)

    async def delete(self, thread: str) -> None:
        self._path(thread).unlink(missing_ok=True)

    def _make_path(self, thread: str) -> Path:
        name = quote(thread, safe="")
        # Where file names ignore case, the chats "Bob" and "bob" must not share a file.
        if len(name) > _LONGEST_NAME or thread != thread.lower():
            # Quoting never leaves a "+", so this name is no other's.
            name = f"{name[:100]}+{hashlib.sha256(name.encode()).hexdigest()}"
        return self._folder / f"{name}.jsonl"


def _try_to_lock(path: Path) -> int | None:
    descriptor = posix.open_unfollowed(path, os.O_RDWR | os.O_CREAT)
    with suppress(BlockingIOError):
        posix.lock(descriptor, wait=False)
        if os.fstat(descriptor).st_nlink:  # Else the last holder deleted the file that we opened.
            return descriptor
    os.close(descriptor)
    return None
