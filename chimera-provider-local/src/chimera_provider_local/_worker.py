"""Running the process's model calls one at a time, off the event loop.

The threads are daemons and not the core's pool, whose threads an exiting process waits for: a
stalled download must not hold up Ctrl-C, and queued calls must not starve the tools.
"""

import asyncio
import atexit
import threading
from collections.abc import AsyncGenerator, Callable

from chimera.models import Completion
from chimera.providers import Chunk
from chimera_provider_local._network import Cancelled, Stop

Emit = Callable[[Chunk], None]
"""Sends a chunk to the caller, or raises `Cancelled` if the caller has gone."""

_EXIT_SECONDS = 1.0
_turn = threading.Lock()
_running: dict[threading.Thread, Stop] = {}


async def run_alone(work: Callable[[Emit, Stop], Completion]) -> AsyncGenerator[Chunk, None]:
    """Yield what `work` emits and then its result. Leaving early stops it, without waiting."""
    loop, stop = asyncio.get_running_loop(), Stop()
    queue: asyncio.Queue[Chunk | Exception] = asyncio.Queue()

    def emit(item: Chunk | Exception) -> None:
        stop.check()
        try:
            loop.call_soon_threadsafe(queue.put_nowait, item)
        except RuntimeError:  # the loop has closed
            raise Cancelled from None

    def main() -> None:
        try:
            emit(_outcome(work, emit, stop))
        except Cancelled:
            pass
        finally:
            del _running[thread]

    thread = threading.Thread(target=main, name="chimera-local", daemon=True)
    _running[thread] = stop
    thread.start()
    try:
        while not isinstance(item := await queue.get(), Completion):
            if isinstance(item, Exception):
                raise item
            yield item
        yield item
    finally:
        stop.set()


def _outcome(
    work: Callable[[Emit, Stop], Completion], emit: Emit, stop: Stop
) -> Completion | Exception:
    try:
        with _turn:
            stop.check()
            return work(emit, stop)
    except Exception as error:
        return error


@atexit.register
def _stop_all() -> None:
    # A daemon thread that is still inside the native runtime would abort the process.
    running = list(_running.items())
    for _, stop in running:
        stop.set()
    if _turn.acquire(timeout=_EXIT_SECONDS):
        _turn.release()
