"""What the built-in tools share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError, UsageError
from chimera.events import Report
from chimera.tools.base import Effect, Tool, ToolResult

if TYPE_CHECKING:
    from chimera.runtime import Runtime

MAX_REPLY = 30_000
"""Characters in one result."""
MAX_PICTURE_BYTES = 3_750_000
"""Providers refuse a larger one, and it would then fail every later request of the thread."""


class OutOfBoundsError(UsageError):
    """A tool keeps from a path or an address by its own rule, where governance allowed the call."""


def schema(*required: str, **types: str | list[str]) -> dict[str, Any]:
    """Describe required strings, and optional arguments with their JSON types or choices."""
    properties = {
        name: {"type": "string", "enum": kind} if isinstance(kind, list) else {"type": kind}
        for name, kind in {**dict.fromkeys(required, "string"), **types}.items()
    }
    return {"type": "object", "properties": properties} | (
        {"required": list(required)} if required else {}
    )


def clipped(text: str, limit: int = MAX_REPLY) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[… {len(text) - limit:,} more characters]"


class _Base(Tool):
    """A tool that raises `ChimeraError` or `OSError`, which the model gets as "error: …"."""

    effects: Collection[Effect] | None = ()

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def _given(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments that have a value. An unknown one is an error."""
        known = self.parameters["properties"]
        if unknown := arguments.keys() - known:
            takes = ", ".join(known)
            raise UsageError(f"unknown argument {min(unknown)}. {self.name} takes {takes}.")
        return {name: value for name, value in arguments.items() if value is not None}

    def _failure(self, error: Exception, arguments: dict[str, Any]) -> str:
        if isinstance(error, OutOfBoundsError):  # For `agent --strict`. Screens show the result.
            self.runtime.emit(Report("out_of_bounds", "", {"tool": self.name}))
        if isinstance(error, OSError):
            return f"error: {arguments.get('path') or self.name}: {error.strerror or error}."
        return f"error: {error}"


class BuiltinTool(_Base):
    """Its `work` runs on a worker thread."""

    def run(self, /, **arguments: Any) -> str | ToolResult:
        try:
            return self.work(**self._given(arguments))
        except (ChimeraError, OSError) as error:
            return self._failure(error, arguments)

    @abstractmethod
    def work(self, *args: Any, **kwargs: Any) -> str | ToolResult: ...


class WaitingTool(_Base):
    """Its `work` is async, because it waits on a model or another program."""

    async def run(self, /, **arguments: Any) -> str | ToolResult:
        try:
            return await self.work(**self._given(arguments))
        except (ChimeraError, OSError) as error:
            return self._failure(error, arguments)

    @abstractmethod
    async def work(self, *args: Any, **kwargs: Any) -> str | ToolResult: ...
