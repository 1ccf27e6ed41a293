"""The entry point. It imports one command, and only when that command is run."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
import typer.core
import typer.main

from chimera import _catalogue
from chimera._cli import coercion
from chimera.errors import ChimeraError, UsageError, did_you_mean

_GROUP = "chimera.commands"
_OWNERS = {name: dist for dist, commands in _catalogue.COMMANDS.items() for name in commands}
_SUMMARIES = {name: _catalogue.COMMANDS[dist][name] for name, dist in _OWNERS.items()}


class _Commands(typer.core.TyperGroup):
    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        coercion.skip_needless()

    def list_commands(self, ctx: Any) -> list[str]:
        return [*_OWNERS, *sorted(_others())]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Return a placeholder that has the summary, which is all that a listing needs."""
        summary = _SUMMARIES.get(cmd_name) or _others().get(cmd_name)
        if not summary:
            return None
        return typer.core.TyperCommand(cmd_name, help=summary, short_help=summary)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        try:
            if name not in _OWNERS and name not in _others():
                hint = did_you_mean(name, self.list_commands(ctx)) or " See `chimera --help`."
                raise UsageError(f"There is no command {name}.{hint}")
            return name, _as_command(name, _load(name)), args[1:]
        except ChimeraError:
            if ctx.resilient_parsing:
                return None, None, args[1:]
            raise

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (typer.Exit, typer.Abort, typer.exceptions.TyperException, BrokenPipeError):
            raise
        except Exception as error:
            raise typer.Exit(_report(error)) from None


def _others() -> dict[str, str]:
    """Return the commands of third parties, each with its distribution's summary."""
    import importlib_metadata

    return {
        entry.name: (entry.dist and entry.dist.metadata.get("Summary")) or "From a plugin."
        for entry in importlib_metadata.entry_points(group=_GROUP)
        if entry.name not in _OWNERS
    }


def _load(name: str) -> Any:
    from chimera._cli import drivers, process

    process.running_command.set(name)
    found = drivers.load_command(name)
    if found is not None:
        return found
    if name == "tui":
        absent = _catalogue.absent(name, "chimera-tui")
        print(f"{absent}\nRunning `chat` instead.", file=sys.stderr)
        return _load("chat")
    raise _catalogue.absent(f"`chimera {name}`", _OWNERS.get(name, name))


def _as_command(name: str, target: Any) -> Any:
    from chimera._cli import effort

    # In a group of one, so that the same choices of completion and plain help apply to all.
    holder = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(target, typer.Typer):
        holder.add_typer(target, name=name)
    else:
        holder.command(name)(target)
    command = typer.main.get_group(holder).commands[name]
    effort.add_to(command)
    return command


def _report(error: Exception) -> int:
    from chimera import _options, files
    from chimera._cli import process, render
    from chimera.settings import Settings

    if isinstance(error, process.Interrupted):
        render.write(sys.stderr, "Interrupted.\n", "warning")
        return 130
    message = str(error)
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        if files.is_full(error):
            message += ". Free some space, then try again."
    elif not isinstance(error, ChimeraError):
        message = f"{type(error).__name__}: {error}\nCHIMERA_LOG_LEVEL=DEBUG shows the traceback."
    try:
        settings = Settings()
        if settings[_options.LOG_LEVEL] == "DEBUG":
            import traceback

            render.write(sys.stderr, settings.redact("".join(traceback.format_exception(error))))
        message = settings.redact(message)
    except (ChimeraError, OSError):
        pass  # The settings are what failed.
    render.write(sys.stderr, f"error: {message}\n", "failure")
    return error.exit_code if isinstance(error, ChimeraError) else 1


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def _root(
    ctx: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """An AI agent that you can leave alone with your code, accounts and money."""
    if version:
        _load("version")()
        ctx.exit()


def parse(arguments: list[str]) -> None:
    """Parse a command line down to its last subcommand, and run nothing."""
    command: Any = typer.main.get_command(app)
    context = None
    try:
        while True:
            context = command.make_context("chimera", arguments, parent=context)
            rest = [*context._protected_args, *context.args]
            if not (rest and isinstance(command, typer.core.TyperGroup)):
                return
            _, command, arguments = command.resolve_command(context, rest)
    except typer.Exit:
        raise UsageError("That command line only prints help.") from None
    except typer.exceptions.TyperException as error:
        raise UsageError(getattr(error, "format_message", error.__str__)()) from None


def main(arguments: Sequence[str] | None = None) -> None:
    # httpx would import click, rich and pygments for a command line of its own.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Start-up makes many objects and little garbage. The older generations come round sooner to
    # make up for it, or a gateway would keep the remains of thousands of turns.
    gc.set_threshold(50_000, 4, 3)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="chimera")
    except SystemExit as exit:
        if exit.code == 130:  # Do not wait for a tool's thread that ignored the interruption.
            atexit._run_exitfuncs()  # They remove the temporary folders.
            sys.stdout.flush()
            os._exit(130)
        raise
    finally:
        gc.freeze()
