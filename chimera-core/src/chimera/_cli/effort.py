"""`--effort`, which every command that can spend money takes."""

from __future__ import annotations

import os
from functools import partial
from typing import Annotated, Any

import typer
import typer.core
import typer.main

from chimera._options import EFFORT


def add_to(command: Any) -> None:
    """Give the flag to the command, or to each subcommand, that has `--max-usd`."""
    if isinstance(command, typer.core.TyperGroup):
        for subcommand in command.commands.values():
            add_to(subcommand)
    flags = [flag for parameter in command.params for flag in parameter.opts]
    if "--max-usd" in flags and "--effort" not in flags:
        holder = typer.Typer(add_completion=False, rich_markup_mode=None)
        holder.command()(_declaration)
        command.params.insert(_after_max_usd(command), typer.main.get_command(holder).params[0])
        command.callback = partial(_run, command.callback)


def _after_max_usd(command: Any) -> int:
    return 1 + ["--max-usd" in parameter.opts for parameter in command.params].index(True)


def _level(text: str) -> str:
    try:
        return str(EFFORT.parse(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _declaration(
    effort: Annotated[
        str | None, typer.Option("--effort", parser=_level, metavar="LEVEL", help=EFFORT.help)
    ] = None,
) -> None:
    """typer makes an option only from a function's parameter."""


def _run(callback: Any, /, effort: str | None, **arguments: Any) -> Any:
    """Run the command with the flag as `CHIMERA_EFFORT`, which its worker processes inherit."""
    if effort is None:
        return callback(**arguments)
    before = os.environ.get(EFFORT.name)
    os.environ[EFFORT.name] = effort
    try:
        return callback(**arguments)
    finally:
        del os.environ[EFFORT.name]
        if before is not None:
            os.environ[EFFORT.name] = before
