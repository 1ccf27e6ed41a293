"""Where recall meets the host. The rest is imported only once there are facts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from chimera.contracts import Context, ContextSource
from chimera_memory import _options
from chimera_memory._database import has_facts

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Profile(ContextSource):
    name = "profile"

    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        runtime.time_zone = ""
        if runtime.memory and runtime.chat and runtime.scope is None:
            from chimera_memory import _adopting

            await _adopting.adopt(runtime, runtime.chat)
        if not (runtime.memory and has_facts(runtime)):
            return []
        from chimera_memory import _recall

        return await _recall.about_the_user(runtime)


class Recall(ContextSource):
    name = "memory"

    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        limit = runtime.settings[_options.RECALL]
        if not (runtime.memory and limit and has_facts(runtime)):
            return []
        from chimera_memory import _recall

        # For a task, the lessons already tell of earlier solutions.
        return await _recall.remembered(runtime, request, limit, solutions=purpose == "turn")
