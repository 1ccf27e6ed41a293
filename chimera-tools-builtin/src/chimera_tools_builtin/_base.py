"""What the built-in tools share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError
from chimera.tools.base import Effect, Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime

MAX_REPLY = 30_000
"""Characters in one result."""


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


class BuiltinTool(Tool):
    """A tool that raises `ChimeraError` or `OSError`, which the model gets as "error: …"."""

    effects: Collection[Effect] | None = ()

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def run(self, /, **arguments: Any) -> str:
        known = self.parameters["properties"]
        if unknown := arguments.keys() - known:
            return f"error: unknown argument {min(unknown)}. {self.name} takes {', '.join(known)}."
        try:
            return self.work(**{k: v for k, v in arguments.items() if v is not None})
        except ChimeraError as error:
            return f"error: {error}"
        except OSError as error:
            return f"error: {arguments.get('path') or self.name}: {error.strerror or error}."

    @abstractmethod
    def work(self, *args: Any, **kwargs: Any) -> str: ...
