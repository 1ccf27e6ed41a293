"""`chimera agent`."""

# With annotations as text, typer would compile those of `command` several times at each start.
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chimera import cli
from chimera.agent import Agent
from chimera.contracts import Outcome, Router
from chimera.errors import UsageError
from chimera.events import Event, Judged, Notice, Report, TurnFinished
from chimera.runtime import Runtime
from chimera_commands._keyboard import Keyboard

if TYPE_CHECKING:
    from chimera_commands._answer_schema import AnswerSchema


def command(
    task: Annotated[str, typer.Argument(help="What to do; `-` reads it from standard input.")],
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    max_steps: cli.MaxSteps = None,
    fuse: Annotated[
        bool, typer.Option("--fuse", help="Let the panel decide side effects and the answer.")
    ] = False,
    saved: Annotated[
        str, typer.Option("--as", metavar="NAME", help="Work as an agent that `meta` saved.")
    ] = "",
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    guard: cli.Guard = False,
    taint: cli.Taint = False,
    as_json: cli.Json = False,
    stream_json: Annotated[
        bool, typer.Option("--stream-json", help="Print each event as a line of JSON.")
    ] = False,
    session: Annotated[
        str | None,
        typer.Option("--session", "-s", metavar="ID", help="Continue or begin this thread."),
    ] = None,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Answer as JSON that fits this JSON Schema.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if any call was refused.")
    ] = False,
) -> None:
    """Work on a task with tools, showing each call and diff as it happens."""
    request = cli.piped_input() if task == "-" else task

    async def main(root: Runtime) -> Outcome:
        if not request.strip():
            raise UsageError("The task is empty. Say what to do.")
        form = _load_schema(schema)
        watch = _Watch(root)
        runtime = root.derive(quiet=True, sink=watch)
        if keyboard := _keyboard(root):
            runtime = runtime.derive(sink=keyboard, approver=keyboard)
        router = runtime.one(Router, "fusion").name if fuse else None
        agent = Agent(runtime, model=model, router=router, max_steps=max_steps)
        if saved:
            from chimera.capabilities import SAVED_AGENT

            design = (await SAVED_AGENT.invoke(runtime, {"name": saved})).data
            agent.role, agent.tools = design["role"], design["tools"]
        if form:
            agent.role = f"{agent.role}\n\n{form.instruction}".strip()

        if session is None:
            turn = await _run_alone(agent, request, keyboard)
        else:
            turn = await _run_in_thread(agent, request, keyboard, session)
        outcome = _outcome(turn, session, unchecked=watch.unchecked)
        if form:
            outcome = await _fitted(outcome, form, runtime.derive(thread=session), turn, model)
        refused = watch.kept_back + sum(call.status == "refused" for call in turn.calls)
        if strict and refused and outcome.ok:
            return replace(outcome, ok=False, reason=f"Failed by --strict: {refused} refused.")
        return outcome

    cli.execute(
        main,
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        stream_json=stream_json,
        write_region=write_region,
        narrated=True,
    )


class _Watch:
    """Passes events on, and counts the calls that were out of bounds or had changes put back."""

    def __init__(self, runtime: Runtime) -> None:
        self.kept_back = 0
        self.unchecked = False
        """The answer draws on a thread's documents, and was not checked against them."""
        self._runtime = runtime

    def __call__(self, event: Event) -> None:
        match event:
            case Judged(outcome="restored") | Report(topic="out_of_bounds"):
                self.kept_back += 1
            case Report(topic="unchecked"):
                self.unchecked = True
        # A thread gives a receipt for its turn, and the command gives its own.
        if not (isinstance(event, Report) and event.topic == "receipt"):
            self._runtime.emit(event)


def _load_schema(path: Path | None) -> "AnswerSchema | None":
    if path is None:
        return None
    from chimera_commands._answer_schema import AnswerSchema

    return AnswerSchema(path)


def _keyboard(runtime: Runtime) -> Keyboard | None:
    """In a pipeline, the keys may be meant for another program, such as a pager."""
    approver = runtime.approver
    if isinstance(approver, cli.TerminalApprover) and cli.someone_there() and sys.stdout.isatty():
        return Keyboard(approver.printer)
    return None


@contextmanager
def _steered(
    runtime: Runtime,
    keyboard: Keyboard | None,
    steer: Callable[[str], bool],
    unheard: Callable[[], list[str]],
) -> Iterator[None]:
    if keyboard is None:
        yield
        return
    with keyboard.listening(steer):
        yield
    for line in filter(None, [*unheard(), *keyboard.later, keyboard.draft]):
        runtime.emit(Notice(f"The model did not get this: {line}", "warning"))


async def _run_alone(agent: Agent, request: str, keyboard: Keyboard | None) -> TurnFinished:
    steering = agent.runtime.steering

    def steer(line: str) -> bool:
        steering.append(line)
        return True

    with _steered(agent.runtime, keyboard, steer, lambda: list(steering)):
        return await agent.run(request)


async def _run_in_thread(
    agent: Agent, request: str, keyboard: Keyboard | None, thread: str
) -> TurnFinished:
    from chimera.conversation import Conversation, Options

    options = Options(
        model=agent.model, router=agent.router, max_steps=agent.max_steps, role=agent.role
    )
    if agent.tools is not None:
        options.tools = [str(name) for name in agent.tools]
    conversation = await Conversation.open(agent.runtime, thread, options)
    with _steered(agent.runtime, keyboard, conversation.steer, conversation.take_unheard):
        return await conversation.send(request)


def _outcome(turn: TurnFinished, thread: str | None, *, unchecked: bool) -> Outcome:
    data: dict[str, object] = {
        "stop": turn.stop,
        "steps": turn.steps,
        "changed": turn.changed,
        "calls": [
            {"tool": c.tool, "arguments": c.arguments, "status": c.status, "reason": c.reason}
            for c in turn.calls
        ],
    }
    if thread is not None:
        data["thread"] = thread
    if unchecked:
        data["unchecked"] = True
    return Outcome(not turn.note, turn.text, reason=turn.note, data=data)


async def _fitted(
    outcome: Outcome, form: "AnswerSchema", runtime: Runtime, turn: TurnFinished, model: str
) -> Outcome:
    """Make the output JSON that fits, or else nothing: a program is going to read it."""
    from chimera_commands._answer_schema import Misfit

    if not outcome.ok:
        return replace(outcome, output="")
    try:
        answer = await form.answer(runtime, turn, model)
    except Misfit as misfit:
        reason = f"The answer does not fit the schema ({misfit})."
        return replace(outcome, ok=False, output="", reason=reason)
    # In ASCII, since a terminal's printer would respell a control character in a string.
    return replace(outcome, output=json.dumps(answer), data={**outcome.data, "answer": answer})
