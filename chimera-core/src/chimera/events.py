"""The one event stream. Every surface only renders it.

`Runtime.emit` shows an event. `Runtime.record` also hands it to the plugins' listeners, and is
used for the subclasses of `Recorded`.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any, ClassVar, Literal

from chimera.models import Message, Receipt

Stop = Literal["done", "steps", "budget", "context", "length", "filtered", "stuck"]


@dataclass(frozen=True)
class Event:
    """Something that happened, for a surface to show."""

    kind: ClassVar[str]
    """The tag in JSON: the class's name in snake case."""

    def __init_subclass__(cls) -> None:
        cls.kind = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


@dataclass(frozen=True)
class TextDelta(Event):
    """The next piece of a reply."""

    text: str


@dataclass(frozen=True)
class ReasoningDelta(Event):
    """The next piece of a model's reasoning."""

    text: str


class ReplyDiscarded(Event):
    """The text streamed since the last message is void; another try follows."""


@dataclass(frozen=True)
class Notice(Event):
    """A line for the person."""

    text: str
    level: Literal["info", "success", "warning", "failure"] = "info"
    about: str = field(default="", compare=False)
    """For a surface that draws it specially: "attempt" as one begins, or "attempt_failed"."""


@dataclass(frozen=True)
class Progress(Event):
    """Long work. With a `total` it is a bar, which ends when `done` reaches it."""

    label: str
    done: float = 0
    total: float | None = None


@dataclass(frozen=True)
class Report(Event):
    """A plugin's structured detail, such as a fusion stage or the facts recalled.

    A surface that knows the `topic` draws `data`. Any other shows `text`, if there is one.
    """

    topic: str
    text: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelCalled(Event):
    """A model call has ended, and has its receipt."""

    receipt: Receipt


@dataclass(frozen=True)
class MessageAdded(Event):
    """The agent added a message to the conversation."""

    message: Message


@dataclass(frozen=True, kw_only=True)
class ToolStarted(Event):
    """A tool call has reached the executor."""

    call_id: str
    tool: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class ToolProgress(Event):
    """More output from a call that is still running. It is for the screen, not the model."""

    call_id: str
    text: str


class Recorded(Event):
    """An event that listeners receive too."""


@dataclass(frozen=True, kw_only=True)
class Judged(Recorded):
    """Governance decided on a call, before it ran or about what it changed."""

    call_id: str
    tool: str
    arguments: Mapping[str, Any]
    level: str
    reason: str
    check: str
    outcome: Literal["allowed", "approved", "refused", "blocked", "restored"]
    answer: str | None = None
    """The value of the `Answer`, if a question was put."""


@dataclass(frozen=True, kw_only=True)
class ToolFinished(Recorded):
    """A tool call has ended, whether it ran or was refused."""

    call_id: str
    tool: str
    arguments: Mapping[str, Any]
    status: Literal["ok", "error", "invalid", "refused"]
    """"invalid" and "refused" calls did not run."""
    output: str
    """What the model gets: masked, cut to size, and fenced if it is untrusted."""
    reason: str = ""
    """Why it is not ok, in a line."""
    approved: bool = False
    untrusted: bool = False
    changed: Sequence[str] = ()
    diff: str = ""
    seconds: float = 0.0
    images: Sequence[str] = ()
    """Pictures for the model, as `data:` URLs."""
    data: Any = None
    """The result for a program, if the tool gave one. It holds only what JSON can."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"


@dataclass(frozen=True, kw_only=True)
class TurnFinished(Recorded):
    """The agent's answer to one request."""

    request: str
    text: str
    stop: Stop = "done"
    note: str = ""
    """Says that the answer was cut short, and by what."""
    steps: int = 0
    messages: Sequence[Message] = ()
    """What the turn added, from the user's message on. Every call has its result."""
    calls: Sequence[ToolFinished] = ()
    tainted: bool = False
    journal: str | None = None
    """The id of the snapshot journal that holds the turn's changes."""
    inner: bool = False
    """The turn was part of a larger job, such as an attempt, and not a person's message."""

    @property
    def changed(self) -> list[str]:
        return sorted({path for call in self.calls for path in call.changed})

    def summary(self) -> list[str]:
        """Say what really happened, to go under the reply: models narrate around refusals."""
        failed = [
            f"✗ {call.tool} did not succeed: {call.reason}"
            for number, call in enumerate(self.calls, 1)
            if not call.ok and not _overcome(call, self.calls[number:])
        ]
        counts = {
            "approved": sum(call.approved for call in self.calls),
            "refused": sum(call.status == "refused" for call in self.calls),
        }
        decided = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
        lines = list(dict.fromkeys(failed))
        if decided:
            lines.append(f"governance: {decided} this turn")
        if self.note:
            lines.append(self.note)
        return lines


def _overcome(call: ToolFinished, later: Sequence[ToolFinished]) -> bool:
    """Whether the same call passed later, or a later one created the file that it failed on."""
    if call.status != "error":
        return False
    if any(c.ok and (c.tool, c.arguments) == (call.tool, call.arguments) for c in later):
        return True
    if not isinstance(path := call.arguments.get("path"), str):
        return False
    created = f"--- /dev/null\n+++ b/{posixpath.normpath(path)}\n"
    return any(f"\n{created}" in f"\n{other.diff}" for other in later)


@dataclass(frozen=True)
class Attempt(Recorded):
    """One finished attempt at a task."""

    number: int
    _: KW_ONLY
    passed: bool | None
    """None when nothing verified it."""
    reason: str = ""
    output: str = ""
    """What the verifier printed."""
    diff: str = ""
    turn: TurnFinished | None = None
    changed_checks: Sequence[str] = ()
    """Tests or configuration behind the verifier that the attempt changed."""
    status: str = ""
    """One of the statuses of docs/guides/solve.md, such as "verified" or "suspect"."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """What the status rests on. Its "lines" say so for people."""


@dataclass(frozen=True, kw_only=True)
class TaskFinished(Recorded):
    """The end of a solve, with the user's wishes about learning from it."""

    task: str
    verify: str | None
    passed: bool | None
    attempts: Sequence[Attempt]
    already_passed: bool = False
    """The check passed before the work began, so passing it proves nothing."""
    status: str = ""
    """As in `Attempt`. Only "verified" work is an example to learn from."""
    plan: str = ""
    model: str = ""
    tainted: bool = False
    fused: bool = False
    remember: bool = True
    evolve_skills: bool = True
    collect: bool = True
