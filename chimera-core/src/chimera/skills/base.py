"""The contract for skills."""

from __future__ import annotations

import contextvars
import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chimera import _schema, blocking
from chimera.errors import ChimeraError, MissingError, UsageError
from chimera.hookspecs import Contribution

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.tools.base import Effect

_running = contextvars.ContextVar["Runtime | None"]("running", default=None)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SkillResult:
    """What a skill gave."""

    ok: bool
    output: str = ""
    error: str | None = None


class Skill(Contribution, ABC):
    """A reusable procedure. Its name and description decide when the agent is offered it."""

    hook = "skills"
    description: str = ""
    version: str = "0.1.0"
    parameters: Mapping[str, Any] = {"type": "object"}
    """A JSON Schema of the arguments. Without one, the model is shown the signature of `run`."""
    effects: Collection[Effect] | None = None
    """What governance should know when the agent runs it, as for a tool. None is undeclared."""

    @abstractmethod
    def run(self, *args: Any, **kwargs: Any) -> SkillResult:
        """Do the work, on a worker thread, with the arguments as keywords."""


async def run_skill(runtime: Runtime, skill: Skill, arguments: Mapping[str, Any]) -> SkillResult:
    """Run a skill, whose model calls then go through `runtime`. This is no governed call.

    Wrong arguments or a missing model raise `UsageError` or `MissingError`. Any other trouble
    comes back as a result.
    """
    return await blocking.in_thread(lambda: _run(runtime, skill, arguments))


def _run(runtime: Runtime, skill: Skill, arguments: Mapping[str, Any]) -> SkillResult:
    import inspect

    try:
        fitted = _schema.conform(arguments, skill.parameters)
        inspect.signature(skill.run).bind(**fitted)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{skill.name}: {error}") from None
    _running.set(runtime)  # `in_thread` gave this job a context of its own.
    try:
        result: object = skill.run(**fitted)
    except (MissingError, UsageError):
        raise
    except ChimeraError as error:
        return SkillResult(False, error=str(error))
    except (Exception, SystemExit) as error:
        _log.debug("skill %s raised", skill.name, exc_info=True)
        return SkillResult(False, error=f"{type(error).__name__}: {error}")
    if isinstance(result, SkillResult):
        return result
    return SkillResult(False, error=f"run returned {type(result).__name__}, not a SkillResult")
