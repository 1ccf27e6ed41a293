"""Finding and removing threads in the store."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera._conversation.thread import Thread
from chimera.errors import ChimeraError, did_you_mean
from chimera.threads import thread_store

if TYPE_CHECKING:
    from chimera.runtime import Runtime


async def newest_thread(runtime: Runtime) -> str | None:
    """Return the id of the thread last used in `runtime.scope`, if there is one."""
    async for thread in thread_store(runtime).threads():
        if thread.first.get("scope") == runtime.scope:
            return thread.id
    return None


async def delete_thread(runtime: Runtime, thread: str) -> None:
    """Remove a thread, with its snapshots and its rows in the history."""
    from chimera import blocking
    from chimera._conversation import changes
    from chimera.contracts import Capability

    store = thread_store(runtime)
    loaded = Thread(runtime, store, thread)
    async with loaded.held():
        if not (await store.read(thread))[0]:
            hint = did_you_mean(thread, [known.id async for known in store.threads()])
            raise ChimeraError(f"There is no thread {thread}.{hint or ' See `chimera sessions`.'}")
        if "memory_forget_thread" in runtime.all(Capability):
            await runtime.invoke("memory_forget_thread", {"thread": thread})
        await blocking.in_thread(lambda: changes.delete_snapshots(loaded, runtime))
        await store.delete(thread)
