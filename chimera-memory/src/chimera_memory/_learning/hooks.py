"""Where learning meets the host. The rest is imported only for a solve."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from chimera.contracts import Context, ContextSource, Listener
from chimera.events import Recorded, TaskFinished

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Briefing(ContextSource):
    name = "learning"

    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        if purpose != "task" or not runtime.memory:
            return []
        from chimera_memory._learning import loop

        return await loop.brief(runtime, request)


class Learner(Listener):
    name = "learning"

    async def on_event(self, runtime: Runtime, event: Recorded) -> None:
        if isinstance(event, TaskFinished) and runtime.memory:
            from chimera_memory._learning import loop

            await loop.learn(runtime, event)
