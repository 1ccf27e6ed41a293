"""What `chimera.conversation` asks of its driver."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.errors import ChimeraError, did_you_mean
from chimera.threads import thread_store
from chimera_conversation._engine.engine import Engine
from chimera_conversation._engine.thread import Thread
from chimera_conversation._engine.turn import as_it_happened, replay

if TYPE_CHECKING:
    from chimera.runtime import Runtime

__all__ = ["Engine", "as_it_happened", "delete_thread", "replay"]


async def delete_thread(runtime: Runtime, thread: str) -> None:
    """Remove a thread, with its snapshots and its rows in the history."""
    from chimera import blocking
    from chimera.contracts import Capability
    from chimera_conversation._engine import changes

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
