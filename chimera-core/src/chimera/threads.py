"""The contracts behind a conversation: where threads are kept, and its slash commands."""

from __future__ import annotations

import asyncio
import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote
from weakref import WeakValueDictionary

from chimera import blocking, files, posix
from chimera.governance import Question
from chimera.hookspecs import Contribution

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.runtime import Runtime

_POLL_SECONDS = 0.05
_LONGEST_NAME = 200
_SMALL_READ = 1 << 16
_PATHS_KEPT = 2048

Record = Mapping[str, Any]
"""One JSON object of a thread. It carries its own format version; a store need not look inside."""


@dataclass(frozen=True)
class StoredThread:
    id: str
    updated: float
    """When it was last appended to, in seconds since the epoch."""
    first: Record


class ThreadStore(Contribution, ABC):
    """Keeps each thread as an append-only list of records, for every process that shares it.

    A thread exists once it has a record. Its id is any printable text of up to 200 characters.
    A cursor is a number of the store's choosing that starts at 0 and grows with each append.
    """

    hook = "thread_stores"

    @abstractmethod
    def hold(self, thread: str) -> AbstractAsyncContextManager[None]:
        """Have the thread alone, waiting for as long as it takes. Death releases it.

        Within one process, those who wait get it in the order in which they asked.
        """

    @abstractmethod
    async def read(self, thread: str, cursor: int = 0) -> tuple[Sequence[Record], int]:
        """Return the records after `cursor` and the cursor of the end, which is 0 for no thread."""

    @abstractmethod
    async def append(self, thread: str, records: Sequence[Record]) -> int:
        """Add records to a held thread so that they outlive a kill. Return the new cursor."""

    @abstractmethod
    def threads(self) -> AsyncIterator[StoredThread]:
        """Yield the threads, the most recently updated first."""

    @abstractmethod
    async def delete(self, thread: str) -> None:
        """Remove a held thread."""


def thread_store(runtime: Runtime) -> ThreadStore:
    """Return a plugin's store if there is one, and otherwise the files in `<home>/sessions`."""

    def choose() -> ThreadStore:
        given = next(iter(runtime.all(ThreadStore).values()), None)
        return given or _FileThreadStore(runtime)

    return runtime.shared("threads", choose)


class SlashCommand(Contribution, ABC):
    """A command typed in a conversation, on any surface. `name` has no slash."""

    hook = "slash_commands"
    help: str = ""
    usage: str = ""
    """What follows the name, such as "KIND: FACT"."""
    aliases: Sequence[str] = ()

    @abstractmethod
    async def run(self, conversation: Conversation, argument: str) -> str:
        """Return plain text to show, or raise `ChimeraError`. See `conversation.runtime`."""

    def discover(self, runtime: Runtime) -> Sequence[SlashCommand]:
        """Return, quickly, more commands that this one finds. They displace no other."""
        return ()

    async def discover_all(self, runtime: Runtime) -> None:
        """Do the slow work that lets `discover` find more. It runs when a name is unknown."""
        return


@dataclass(frozen=True, kw_only=True)
class Confirmation(Question):
    """A plain yes or no, such as whether to run a plan. It grants nothing for the thread."""


class _FileThreadStore(ThreadStore):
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
