"""The entry module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from chimera import blocking, hookimpl
from chimera.contracts import Context, ContextSource, Listener
from chimera.events import Recorded, TaskFinished
from chimera_lab import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Setting

CHIMERA_HOOK_API = 1


class _Collector(Listener):
    name = "trajectories"

    async def on_event(self, runtime: Runtime, event: Recorded) -> None:
        owners_own = runtime.memory and runtime.scope is None
        if isinstance(event, TaskFinished) and event.collect and owners_own:
            from chimera_lab._evolve import trajectories

            await blocking.in_thread(lambda: trajectories.log(runtime, event))


class _TunedPrompt(ContextSource):
    name = "tuned-prompt"

    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        text = runtime.settings[_options.TUNED_PROMPT]
        return [Context(text, stable=True)] if text and purpose == "turn" else []


@hookimpl
def chimera_listeners() -> list[Listener]:
    return [_Collector()]


@hookimpl
def chimera_context_sources() -> list[ContextSource]:
    return [_TunedPrompt()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return [_options.MIN_PROCESS, _options.TUNED_PROMPT]
