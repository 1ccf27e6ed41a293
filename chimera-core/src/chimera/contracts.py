"""The smaller contracts through which plugins serve the core and each other."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from chimera.hookspecs import Contribution

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from chimera.events import Recorded, Stop, ToolFinished
    from chimera.models import Completion, Receipt, Request, ToolSpec
    from chimera.runtime import Runtime
    from chimera.tools.base import Tool
    from chimera.turn import Turn


@dataclass(frozen=True)
class Outcome:
    """The result of a capability or a verifier. `data` holds only what JSON can."""

    ok: bool
    output: str = ""
    _: KW_ONLY
    reason: str = ""
    """Why it is not ok, in a line."""
    data: Mapping[str, Any] = field(default_factory=dict)


class Capability(Contribution, ABC):
    """A whole job, such as `solve`, that a workflow, a lane or another plugin runs by name."""

    hook = "capabilities"
    description: str = ""
    parameters: Mapping[str, Any] = {"type": "object"}
    """A JSON Schema, which `Runtime.invoke` checks the arguments against."""

    @abstractmethod
    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome: ...


class Verifier(Contribution, ABC):
    """Decides whether the work in `runtime.workspace` is done."""

    hook = "verifiers"

    @abstractmethod
    async def verify(self, runtime: Runtime, check: str) -> Outcome:
        """Run `check`, the text that the user gave to `--verify`."""


class Router(Contribution, ABC):
    """Answers a request with several calls to `runtime.complete`.

    The first-party names are "fusion", "fusion-full", "auto" and "cascade".
    """

    hook = "routers"

    @abstractmethod
    async def complete(self, runtime: Runtime, request: Request, *, stream: bool) -> Completion:
        """Return one reply. With `stream`, its text is also emitted, once."""

    def roles(self, runtime: Runtime) -> Mapping[str, Sequence[str]]:
        """Name the models that it would use, by role, such as "panel" and "judge"."""
        return {}


@dataclass(frozen=True)
class Context:
    """Text for the prompt."""

    text: str
    _: KW_ONLY
    trusted: bool = True
    """Untrusted text is fenced, and taints the thread."""
    stable: bool = False
    """The text is the same for every request, so it can join the cached system prompt."""


class ContextSource(Contribution, ABC):
    hook = "context_sources"

    @abstractmethod
    async def gather(
        self, runtime: Runtime, request: str, purpose: Literal["turn", "task"]
    ) -> Sequence[Context]:
        """Return what the model should know for a person's turn, or for a task to solve."""


class ToolSource(Contribution, ABC):
    hook = "tool_sources"

    @abstractmethod
    async def tools(self, runtime: Runtime) -> Sequence[Tool]:
        """Return the tools, within a bounded time. `Runtime.shared` keeps a connection open."""


class TurnHook(Contribution):
    """Takes part in every turn. Override the methods that you need.

    One object may serve several turns at once, so keep a turn's data in `turn.state`. A
    `ChimeraError` ends the turn. Any other exception is shown as a warning, and the turn goes on.
    """

    hook = "turn_hooks"

    async def before_step(self, turn: Turn) -> None:
        """Run before the model is asked. `turn.add` and `turn.executor.add` take effect at once."""

    async def offer_tools(self, turn: Turn, tools: Sequence[ToolSpec]) -> Sequence[ToolSpec]:
        """Return the tools to show the model at this step. Hiding one does not forbid it."""
        return tools

    async def after_tool(self, turn: Turn, result: ToolFinished) -> str | None:
        """See a call's result. Text that is returned follows it, unfenced, for the model."""
        return None

    async def after_step(self, turn: Turn, reply: Completion) -> None:
        """Run once the model has replied and each of its calls has a result."""

    async def at_end(self, turn: Turn, stop: Stop) -> str | None:
        """Run as the turn ends. If `stop` is "done", returned text sends the model back to work."""
        return None


class Listener(Contribution, ABC):
    hook = "listeners"
    required: bool = False
    """A call that this listener could not record is refused, as for the audit log."""

    @abstractmethod
    async def on_event(self, runtime: Runtime, event: Recorded) -> None:
        """Take note of an event. An exception is shown as a warning, and the work goes on."""


@dataclass
class Work:
    """Something that takes time, as an `Observer` sees it.

    | `kind` | `name` | `input` | `result` |
    |---|---|---|---|
    | "run" | The command | | |
    | "turn" | The agent's stage | The request's text | `TurnFinished` |
    | "model" | The model | `Request`, or `MediaRequest` | `Completion` |
    | "tool" | The tool | | `ToolFinished` |
    """

    kind: Literal["run", "turn", "model", "tool"]
    name: str
    input: Any = None
    result: Any = None
    receipt: Receipt | None = None
    """What a call to a model was billed."""
    error: BaseException | None = None


class Observer(Contribution, ABC):
    """Follows runs, turns and calls as they happen, as a tracer or a profiler does."""

    hook = "observers"

    @abstractmethod
    def watch(self, runtime: Runtime, work: Work) -> AbstractContextManager[object]:
        """Return what to enter around the work. When it is left, `work` says how that ended."""


class DocumentReader(Contribution, ABC):
    hook = "document_readers"
    suffixes: Sequence[str] = ()
    """In lower case, with the dot."""

    @abstractmethod
    def pages(self, path: Path) -> Sequence[str]:
        """Return the text of each page, or raise `UsageError`. It runs on a worker thread."""


@dataclass(frozen=True)
class Finding:
    """A line of `doctor`, or with the state "available" or "absent", of `features`."""

    subject: str
    detail: str
    state: Literal["ok", "warning", "error", "available", "absent"] = "ok"
    remedy: str = ""


class Diagnostic(Contribution, ABC):
    hook = "diagnostics"

    @abstractmethod
    def findings(self, runtime: Runtime) -> Sequence[Finding]: ...
