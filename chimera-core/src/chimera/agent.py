"""`Agent`: a model with tools. It opens a turn, and `chimera.turn` has the loop."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from chimera import _options, _snapshot_basics, prompts
from chimera._observing import observed
from chimera.contracts import Work
from chimera.events import ToolFinished, TurnFinished
from chimera.executor import Executor
from chimera.models import Message
from chimera.turn import Turn

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal
    from chimera.tools.base import Tool


MAX_STEPS = _options.MAX_STEPS
"""The setting `CHIMERA_MAX_STEPS`."""


@dataclass
class Agent:
    """A model with tools."""

    runtime: Runtime
    _: KW_ONLY
    model: str = ""
    router: str | None = None
    max_steps: int | None = None
    """None means CHIMERA_MAX_STEPS."""
    role: str = ""
    """Joins the system prompt."""
    tools: Collection[str | Tool] | None = None
    """All that it may call: plugins' tools by name, and tools of your own. None is every tool."""
    thinking: bool | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    """The limit on each reply. None leaves it to the model."""
    journal: Journal | None = None
    """Gathers what the calls change. Without one, each turn begins its own."""
    stream: bool = True
    stage: str = ""
    inner: bool = False
    """It does part of a larger job. Its prompt is not taken for the user's own words, and it
    gathers no context, since the job's owner does both."""
    enough: Callable[[Sequence[ToolFinished]], bool] | None = None
    """Given the calls so far, says that the turn can end without another call to the model."""

    async def run(
        self,
        request: str,
        *,
        history: Sequence[Message] = (),
        images: Sequence[str] = (),
        data: str = "",
    ) -> TurnFinished:
        """Take one turn. Running out of steps, money or context is a result, not an error.

        `data` is untrusted text that comes with the request, such as a webhook's body.
        """
        with observed(self.runtime, Work("turn", self.stage, request)) as work:
            work.result = finished = await self._run(request, history, images, data)
        return finished

    async def _run(
        self, request: str, history: Sequence[Message], images: Sequence[str], data: str
    ) -> TurnFinished:
        runtime = self.runtime
        if not self.inner and runtime.scope is None:
            _snapshot_basics.revert_killed_attempts(runtime)
        request = runtime.settings.redact(request)
        info = await runtime.model_info(self.model)
        executor = await Executor.create(runtime, only=self.tools, journal=self.journal)
        system, prompt = await prompts._opening(self, request, data, small=info.small)

        turn = Turn(self, request, executor, info, [Message("system", system), *history])
        turn.add(Message("user", prompt, images=tuple(images)))
        stop, note = await turn._loop()

        finished = TurnFinished(
            request=request,
            text=turn.text,
            stop=stop,
            note=note,
            steps=turn.steps,
            messages=turn._added,
            calls=turn.calls,
            tainted=runtime.ledger.tainted,
            journal=executor.journal.id if executor.journal else None,
            inner=self.inner,
        )
        await runtime.record(finished)
        return finished
