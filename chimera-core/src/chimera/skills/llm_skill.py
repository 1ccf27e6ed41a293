"""The base of skills that ask a model."""

from __future__ import annotations

from chimera import blocking
from chimera.errors import ChimeraError
from chimera.models import Completion, Request
from chimera.runtime import Runtime
from chimera.skills import base


class LLMSkill(base.Skill):
    """Give it a `name`, a `description`, a `version` and a `run` that calls `self.ask`."""

    model: str = ""
    """The slug that `ask` calls. Empty means the default model."""

    def ask(self, system: str = "", user: str = "") -> str:
        """Make one call through the gateway, and return the reply.

        It counts against the budget of the work that runs the skill; if `run` is called directly,
        the settings come from the environment. An empty or cut reply raises `ChimeraError`.
        """
        request = Request.of(user, system=system, model=self.model, stage=f"skill:{self.name}")
        runtime = base._running.get()
        reply = blocking.wait_for(runtime.complete(request) if runtime else _alone(request))
        if reply.shortfall:
            raise ChimeraError(reply.shortfall)
        return reply.text


async def _alone(request: Request) -> Completion:
    async with Runtime() as runtime:
        return await runtime.complete(request)
