"""What a command needs to keep the conventions: flags, output, exit codes and interruption.

A command is a function or a `typer.Typer`, named in the entry-point group `chimera.commands`.
"""

from __future__ import annotations

import asyncio
import contextvars
import json
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import formats
from chimera._cli import process, terminal
from chimera._cli.json_lines import JsonLines
from chimera._cli.render import Printer, Renderer
from chimera._cli.terminal import TerminalApprover, someone_there
from chimera._observing import observed
from chimera.contracts import Outcome, Work
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera.settings import Settings, number
from chimera.text import one_line, printable

__all__ = [
    "Guard",
    "Json",
    "MaxSteps",
    "MaxUsd",
    "Model",
    "NoMemory",
    "Printer",
    "Taint",
    "TerminalApprover",
    "Workspace",
    "WriteRegion",
    "check",
    "execute",
    "main",
    "one_line",
    "piped_input",
    "printable",
    "someone_there",
    "table",
    "waiting_for_input",
    "with_piped_input",
]

_MAX_PIPED_BYTES = 10_000_000
_IDLE_SECONDS = 2.0
_embedding = contextvars.ContextVar[tuple[Any, Any]]("embedding", default=(None, None))
_no_workspace_given = contextvars.ContextVar("no_workspace_given", default=False)


def _usd(text: str) -> float:
    try:
        return number(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _note_source(context: typer.Context, option: typer.CallbackParam, folder: Path) -> Path:
    source = context.get_parameter_source(option.name or "")
    _no_workspace_given.set(source is not None and source.name == "DEFAULT")
    return folder


Workspace = Annotated[
    Path,
    typer.Option(
        "--workspace",
        "-w",
        help="The folder to work in; created if missing.",
        callback=_note_source,
    ),
]
Model = Annotated[
    str, typer.Option("--model", "-m", help="A model's slug, or `local`.", show_default=False)
]
MaxSteps = Annotated[
    int | None, typer.Option(min=1, help="The most model calls a turn (CHIMERA_MAX_STEPS).")
]
MaxUsd = Annotated[
    float | None, typer.Option("--max-usd", parser=_usd, metavar="USD", help="The most to spend.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
NoMemory = Annotated[bool, typer.Option("--no-memory", help="Recall and remember nothing.")]
WriteRegion = Annotated[
    str,
    typer.Option(
        "--write-region",
        help="Globs, separated by commas, outside which nothing may be written.",
        show_default=False,
    ),
]
Guard = Annotated[bool, typer.Option("--guard", help="Govern every call (always on).")]
Taint = Annotated[bool, typer.Option("--taint", help="Track untrusted input (always on).")]


def execute(
    main: Callable[[Runtime], Awaitable[Outcome]],
    *,
    workspace: Path = Path(),
    max_usd: float | None = None,
    as_json: bool = False,
    write_region: str = "",
    narrated: bool = False,
    stream_json: bool = False,
) -> None:
    """Run a command's work, render its events, print its result and receipt, and exit.

    The outcome's `output` goes to standard output, unless it was just streamed there, and its
    `reason` to standard error. `narrated` is for work whose streamed text is not all result: in a
    pipe, that text goes to standard error. `stream_json` prints each event as a line of JSON, and
    last a "reply" or an "error". Ctrl-C and SIGTERM cancel `main`.
    """
    settings = Settings()
    process.configure_logging(settings)
    as_json, lines = as_json or stream_json, JsonLines(settings)
    renderer = Renderer(stream=not as_json and (not narrated or sys.stdout.isatty()))
    usage: dict[str, Any] = {}
    ids: dict[str, str] = {}

    async def run() -> Outcome:
        adapt, plugins = _embedding.get()
        readers = process.Readers()
        async with Runtime(settings, workspace=workspace, plugins=plugins) as root:
            runtime = root.derive(
                max_usd=max_usd,
                sink=readers.of(renderer),
                approver=TerminalApprover(renderer),
                command=process.command_name(),
                write_region=_globs(write_region),
                # The gateway serves other people and programs.
                reads_repository=_no_workspace_given.get() and process.command_name() != "serve",
            )
            if stream_json:
                runtime = runtime.derive(sink=readers.of(lines))
            runtime = adapt(runtime) if adapt else runtime
            _warn_about_settings(runtime)
            try:
                with observed(runtime, Work("run", runtime.command)):
                    return await terminal.offering_models(main, runtime)
            except asyncio.CancelledError:
                if readers.gone:
                    raise readers.gone from None
                raise
            finally:
                usage.update(asdict(runtime.budget.total), cost=runtime.budget.total.cost)
                renderer.total = runtime.budget.total
                if run_id := runtime.budget._last_run_id:  # A job's is not the command's.
                    ids["run_id"] = run_id

    try:
        outcome = asyncio.run(process.cancelled_by_signals(run()))
        if as_json:
            result = {"ok": outcome.ok, "output": outcome.output, "reason": outcome.reason}
            result = {**result, "usage": usage, **ids, **outcome.data}
            if stream_json:
                lines.write({"kind": "reply", "reply": outcome.output, **result})
            else:
                print(json.dumps(result, default=str))
        renderer.finish(outcome, print_output=not as_json)
    except Exception as error:
        reason = settings.redact(str(error)) or type(error).__name__
        failure = {"ok": False, "reason": reason, "usage": usage, **ids}
        if stream_json:
            lines.write({"kind": "error", "error": reason, **failure})
        elif as_json and isinstance(error, ChimeraError):
            print(json.dumps(failure))
        raise
    finally:
        renderer.close()
    if not outcome.ok:
        raise typer.Exit(1)


def main(
    arguments: Sequence[str],
    *,
    adapt: Callable[[Runtime], Runtime] | None = None,
    plugins: Mapping[str, object] | None = None,
) -> None:
    """Run a command line in this process, and exit. `adapt` gives the view that it works in."""
    from chimera._cli import main as program

    _embedding.set((adapt, plugins))
    program.main(arguments)


def check(arguments: Sequence[str]) -> None:
    """Raise `UsageError` or `MissingError` if a command line would not parse. It runs nothing."""
    from chimera._cli import main as program

    contextvars.copy_context().run(program.parse, list(arguments))


@contextmanager
def waiting_for_input() -> Iterator[None]:
    """Say so if a read of standard input lasts: a pipe that nobody closes looks like a hang."""
    text = "Waiting for standard input. If nothing is meant to be piped in, add </dev/null."
    timer = threading.Timer(_IDLE_SECONDS, lambda: print(text, file=sys.stderr, flush=True))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def piped_input() -> str:
    """Return what is piped to standard input, or "" at a terminal."""
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    with waiting_for_input():
        data = sys.stdin.buffer.read(_MAX_PIPED_BYTES + 1)
    if len(data) > _MAX_PIPED_BYTES:
        raise UsageError(f"The piped input is larger than the limit of {_MAX_PIPED_BYTES:,} bytes.")
    return formats.decode(data)


def with_piped_input(argument: str, what: str) -> str:
    """Return what is piped in and then the argument, or raise if the `what` would be empty."""
    parts = [piped_input().strip("\n")]
    if argument != "-":
        parts.append(argument)
    text = "\n\n".join(part for part in parts if part.strip())
    if not text:
        raise UsageError(f"The {what} is empty. Give it as an argument, or pipe it in.")
    return text


def table(rows: Sequence[Sequence[object]]) -> str:
    """Align rows of plain text in columns, one line a row, so that `grep` and `cut` work."""
    from rich.cells import cell_len

    cells = [[" ".join(str(cell).splitlines()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )


def _globs(text: str) -> list[str]:
    """Split at the commas that are not inside braces."""
    globs, depth = [""], 0
    for character in text:
        if character == "{":
            depth += 1
        elif character == "}":
            depth -= 1
        if character == "," and depth <= 0:
            globs.append("")
        else:
            globs[-1] += character
    return [glob.strip() for glob in globs if glob.strip()]


def _warn_about_settings(runtime: Runtime) -> None:
    if runtime.command in ("doctor", "trust"):  # One lists them, and the other mends them.
        return
    names = {name for name in runtime.settings.names() if name.startswith("CHIMERA_")}
    # Every plugin is imported for its settings only if a few leave something unexplained.
    if runtime.settings._warnings(runtime._host.settings_until(names)):
        for warning in runtime.settings._warnings(runtime._host.settings()):
            runtime.emit(Notice(warning, "warning"))
