"""Running tasks one by one, so that a ceiling or an outage costs no finished result."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from chimera.errors import BudgetError, ChimeraError, MissingError, UsageError
from chimera.events import Event, ModelCalled, Notice, Progress, Report
from chimera.models import Message, Request
from chimera.settings import Settings
from chimera.spending import Tally
from chimera_lab import _grading

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_Task = TypeVar("_Task")
_Row = TypeVar("_Row")

_ERRORS_IN_A_ROW = 3


@dataclass
class Run(Generic[_Row]):
    rows: list[_Row] = field(default_factory=list)
    problem: str = ""
    """Why some tasks have no row. They are left out, not counted as wrong answers."""


async def each(
    runtime: Runtime,
    label: str,
    tasks: Sequence[_Task],
    work: Callable[[_Task], Awaitable[_Row]],
    *,
    skip_errors: bool = True,
) -> Run[_Row]:
    """Raises the error itself if it leaves no result at all."""
    run, in_a_row = Run[_Row](), 0
    errors: list[ChimeraError] = []
    for done, task in enumerate(tasks):
        runtime.emit(Progress(label, done, len(tasks)))
        try:
            run.rows.append(await work(task))
            in_a_row = 0
        except (UsageError, MissingError):
            raise
        except ChimeraError as error:
            errors.append(error)
            in_a_row += 1
            if isinstance(error, BudgetError) or not skip_errors or in_a_row == _ERRORS_IN_A_ROW:
                break
            runtime.emit(Notice(f"Task {done + 1} is left out: {error}", "warning"))
    runtime.emit(Progress(label, len(tasks), len(tasks)))
    if errors and not run.rows:
        raise errors[-1]
    if errors:
        run.problem = f"Only {len(run.rows)} of {len(tasks)} tasks were measured. {errors[-1]}"
    return run


def quietly(runtime: Runtime, seen: list[Event] | None = None) -> Runtime:
    """Return a view with its own tally, which shows only receipts and, once, each warning."""
    said: set[str] = runtime.shared("lab.warnings", set)

    def relay(event: Event) -> None:
        if seen is not None:
            seen.append(event)
        if isinstance(event, Notice) and event.level == "warning" and event.text not in said:
            said.add(event.text)
            runtime.emit(event)
        elif isinstance(event, ModelCalled):
            runtime.emit(event)

    return runtime.derive(quiet=True, sink=relay)


def overriding(runtime: Runtime, values: Mapping[str, str]) -> Runtime:
    settings = runtime.settings
    return runtime.derive(settings=Settings({**settings.environ, **values}, settings.cwd))


def tokens(tally: Tally) -> int:
    return tally.input_tokens + tally.output_tokens


@dataclass(frozen=True)
class Answer:
    text: str
    passed: bool
    tally: Tally
    trace: Mapping[str, Any]
    """What fusion reported when it was done. Empty if one model answered."""

    @property
    def final(self) -> str:
        return _grading.final(self.text)[:200]

    @property
    def tokens(self) -> int:
        return tokens(self.tally)


async def ask(
    runtime: Runtime,
    prompt: str,
    accepted: Sequence[str],
    *,
    model: str,
    router: str | None = None,
    history: Sequence[Message] = (),
) -> Answer:
    """Put one question, never to the cache, and never to a fallback in the model's place."""
    seen: list[Event] = []
    view = quietly(runtime, seen)
    request = Request(
        [Message("system", _grading.INSTRUCTION), *history, Message("user", prompt)],
        model=model,
        stage="bench",
        cache=False,
        fallback=False,
    )
    reply = await view.complete(request, router=router)
    if reply.finish == "budget":
        raise BudgetError(reply.shortfall)
    reports = [event.data for event in seen if isinstance(event, Report)]
    trace = next((data for data in reports if data.get("event") == "done"), {})
    text = runtime.settings.redact(reply.text)
    return Answer(text, _grading.is_right(text, accepted), view.budget.total, trace)
