"""How much work the gateway takes on."""

from __future__ import annotations

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Coroutine, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from chimera_server import _options
from chimera_server._web import Refusal

if TYPE_CHECKING:
    from chimera.settings import Settings

_T = TypeVar("_T")

_REMEMBERED_SECONDS = 300.0
_MOST_REMEMBERED = 100_000
_BUSY_SECONDS = 5


def cancel_once(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancel tasks, but for those that are cleaning up: a second cancellation would cut that."""
    for task in tasks:
        if not task.cancelling():
            task.cancel()


class Rates:
    """A token bucket for each key, which holds a minute's worth. Quiet keys are forgotten."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_minute = per_minute
        self._clock = clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, key: str) -> None:
        """Count one message, or raise a `Refusal` that says how long to wait."""
        self.recent()
        now, most = self._clock(), self._per_minute
        tokens, then = self._buckets.get(key, (most, now))
        tokens = min(most, tokens + (now - then) * most / 60)
        if most and tokens < 1:
            text = f"That is more than {most} messages a minute. Wait a little."
            raise Refusal(429, text, retry_after=(1 - tokens) * 60 / most)
        self._buckets[key] = tokens - 1, now
        self._buckets.move_to_end(key)

    def recent(self) -> Collection[str]:
        """Return the keys that were used in the last five minutes."""
        buckets, oldest = self._buckets, self._clock() - _REMEMBERED_SECONDS
        while buckets and (
            len(buckets) > _MOST_REMEMBERED or next(iter(buckets.values()))[1] < oldest
        ):
            buckets.popitem(last=False)
        return buckets


class Turns:
    """Every turn that is running or waiting. It is what fills up, and what drains."""

    def __init__(self, settings: Settings) -> None:
        self.draining = False
        self._most = settings[_options.MAX_TURNS]
        self._drain_seconds = settings[_options.DRAIN]
        self._tasks: set[asyncio.Task[Any]] = set()

    def require_room(self) -> None:
        if self.draining:
            raise Refusal(503, "The gateway is stopping. Try again.", retry_after=_BUSY_SECONDS)
        if len(self._tasks) >= self._most:
            raise Refusal(503, "The gateway is full. Try again soon.", retry_after=_BUSY_SECONDS)

    def start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def __len__(self) -> int:
        return len(self._tasks)

    async def drain(self) -> None:
        """Take no more, let the rest finish in the time allowed, and then stop them."""
        self.draining = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._drain_seconds)
        cancel_once(self._tasks)
        await asyncio.gather(*self._tasks, return_exceptions=True)
