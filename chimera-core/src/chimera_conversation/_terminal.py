"""The driver behind `chimera.chat`: a terminal conversation's flags, start, end and completions."""

from __future__ import annotations

import importlib
import os
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.chat import Begin
from chimera.contracts import Capability, Outcome, Router
from chimera.conversation import Conversation, Options, newest_thread
from chimera.errors import ChimeraError, MissingError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_conversation._engine.context import counted
from chimera_conversation._engine.engine import Engine

_MOST_MENTIONS = 30
_MOST_SEARCHED = 20_000
_NOT_SEARCHED = (".", "__pycache__", "node_modules", "venv")


def command(
    surface: Callable[[Runtime, Begin], Awaitable[Outcome]], help: str, *, assistant: bool
) -> Callable[..., None]:
    """Return a command that takes `chat`'s flags and runs `surface`."""

    def run(
        new: Annotated[bool, typer.Option("--new", help="Start a fresh thread.")] = False,
        session: Annotated[
            str | None,
            typer.Option("--session", "-s", metavar="ID", help="Continue or begin this thread."),
        ] = None,
        model: cli.Model = "",
        workspace: cli.Workspace = Path(),
        max_steps: cli.MaxSteps = None,
        no_memory: cli.NoMemory = False,
        cascade: Annotated[
            bool, typer.Option(help="Try cheap models first. It wins over --fuse.")
        ] = assistant,
        fuse: Annotated[
            bool, typer.Option("--fuse", help="Let the panel decide side effects and answers.")
        ] = False,
        write_region: cli.WriteRegion = "",
        compact: Annotated[
            bool, typer.Option(help="Near the context window, fold earlier turns into a note.")
        ] = True,
        max_usd: cli.MaxUsd = None,
        stream: Annotated[bool, typer.Option(help="Show a reply while it is written.")] = True,
        guard: cli.Guard = False,
        taint: cli.Taint = False,
    ) -> None:
        router = "fusion" if fuse else None
        options = Options(
            model=model,
            router="cascade" if cascade else router,
            max_steps=max_steps,
            max_usd=max_usd,
            compact=compact,
            stream=stream,
            saved=session is not None or not assistant,
            suggest=assistant,
            shortcuts=True,
        )

        async def begin(runtime: Runtime) -> Conversation:
            if assistant:
                _do_without(runtime, options)
            if options.router:
                runtime.one(Router, options.router)
            if cascade and fuse:
                runtime.emit(Notice("The cascade wins over --fuse."))
            thread = session
            if session is None and not new and options.saved:
                thread = await newest_thread(runtime)
            conversation = await Conversation.open(runtime, thread, options)
            if new and conversation.turns:
                raise UsageError(f"The thread {session} exists. Drop --new, or give another id.")
            return conversation

        async def main(root: Runtime) -> Outcome:
            runtime = root.derive(memory=not no_memory)
            outcome = await surface(runtime, begin)
            if assistant:
                await _take_leave(runtime)
            return outcome

        cli.execute(main, workspace=workspace, write_region=write_region)

    run.__doc__ = help
    return run


def _do_without(runtime: Runtime, options: Options) -> None:
    """Say which of `assist`'s parts are not installed, and go on without them."""
    if options.router == "cascade":
        try:
            runtime.one(Router, "cascade")
        except MissingError as error:
            options.router = None
            runtime.emit(Notice(f"One model answers, with no cascade: {error}", "warning"))
    if runtime.memory and "memory_suggest" not in runtime.all(Capability):
        text = "There is no profile or memory, because chimera-memory is absent."
        runtime.emit(Notice(f"{text} Run `chimera plugins install chimera-memory`.", "warning"))


async def _take_leave(runtime: Runtime) -> None:
    """As `assist` ends, tidy the memory and say what each tier of models cost."""
    if runtime.memory and "memory_consolidate" in runtime.all(Capability):
        try:
            if said := (await runtime.invoke("memory_consolidate", {})).output:
                runtime.emit(Notice(said))
        except ChimeraError as error:
            runtime.emit(Notice(f"Could not consolidate memory: {error}", "warning"))
    stages = runtime.budget.stages.items()
    if rows := [(f"  {stage or 'default'}", tally) for stage, tally in stages if tally.calls]:
        runtime.emit(Notice(f"Receipt by tier:\n{cli.table(rows)}"))


def greeting(chat: Engine) -> str:
    """Say which thread this is, and how much of it the model is given."""
    thread = chat.thread
    if not chat.options.saved:
        return "This conversation is not saved. --session ID keeps one."
    if not thread.turns:
        return f"New thread {thread.id}."
    replayed = thread.turns[thread.folded :]
    note = f" and a note on {counted(thread.folded, 'earlier turn')}" if thread.folded else ""
    lines = [f"Resumed thread {thread.id}: replaying {counted(len(replayed))}{note}."]
    if unknown := sum(not turn.known for turn in replayed):
        lines.append(
            f"{counted(unknown)} with no recorded provenance will replay inside the fence."
        )
    last = thread.turns[-1]
    if last.stop == "unfinished":
        lines.append(f"The last turn did not finish: {cli.one_line(last.typed, 100)}")
    if last.workspace not in ("", str(chat.runtime.workspace)):
        lines.append(f"It last worked in {last.workspace}. /new starts afresh here.")
    return "\n".join(lines)


def mentions(workspace: Path, word: str) -> list[str]:
    """Complete `@word`: with the names in its folder, or else with files of that name anywhere."""
    folder, slash, start = word.removeprefix("@").rpartition("/")
    found = []
    with suppress(OSError, ValueError):
        for path in sorted((workspace / os.path.expanduser(folder + slash)).iterdir()):
            if path.name.startswith(start) and (start or not path.name.startswith(".")):
                found.append(f"{folder}{slash}{path.name}{'/' if path.is_dir() else ''}")
    if start and not slash and not found:
        found = _files_named(workspace, start.lower())
    usable = [name for name in found if name.isprintable()][:_MOST_MENTIONS]
    return [f'@"{name}"' if " " in name else f"@{name}" for name in usable]


def _files_named(workspace: Path, part: str) -> list[str]:
    found, seen = [], 0
    for parent, folders, names in os.walk(workspace):
        folders[:] = sorted(f for f in folders if not f.startswith(_NOT_SEARCHED))
        for name in sorted(names):
            if part in name.lower():
                found.append(os.path.relpath(os.path.join(parent, name), workspace))
        seen += len(names) + len(folders)
        if seen > _MOST_SEARCHED or len(found) >= _MOST_MENTIONS:
            break
    return found


async def warm_up(conversation: Conversation, *modules: str) -> None:
    """Import what the first turn will need, and `modules`, while the person types."""
    from chimera import inventory

    runtime, provider = conversation.runtime, None
    with suppress(ChimeraError):  # The turn that needs the model says what is wrong.
        model = conversation.options.model or await runtime.default_model()
        provider = inventory.provider(runtime, model)

    def load() -> None:
        with suppress(Exception):
            for name in ("chimera_conversation._engine.work", *modules):
                importlib.import_module(name)
            if provider:
                provider.warm_up()

    threading.Thread(target=load, name="warm-up", daemon=True).start()
