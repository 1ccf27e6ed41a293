"""The contracts behind a conversation: where threads are kept, and its slash commands."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chimera import _options
from chimera._entry_points import driver
from chimera.governance import Question
from chimera.hookspecs import Contribution

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.runtime import Runtime

APPROVAL_TIMEOUT = _options.APPROVAL_TIMEOUT
"""The setting that says how long a `Confirmation`, like any question, waits for its answer."""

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
        return given or driver("thread_files")(runtime)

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
