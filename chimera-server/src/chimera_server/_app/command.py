"""`chimera app`."""

from __future__ import annotations

import asyncio
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli, posix
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.runtime import Runtime

_HOST = "127.0.0.1"
_USUAL_PORT = 8766


def command(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"By default {_USUAL_PORT}, or else any free one."),
    ] = None,
    opens: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the link in a browser.")
    ] = True,
    model: cli.Model = "",
    workspace: cli.Workspace = Path(),
    max_steps: cli.MaxSteps = None,
    no_memory: cli.NoMemory = False,
    write_region: cli.WriteRegion = "",
    max_usd: cli.MaxUsd = None,
) -> None:
    """Open the desktop app in a browser. --max-usd applies to each thread."""
    from chimera.conversation import Options
    from chimera_server._app.site import running

    options = Options(model=model, max_steps=max_steps, max_usd=max_usd)

    async def main(root: Runtime) -> Outcome:
        runtime = root.derive(memory=not no_memory)
        async with running(runtime, options, _listen(port)) as new_link:
            print(link := new_link(), flush=True)
            at_terminal = bool(sys.stdin and sys.stdin.isatty())
            more = " Enter gives another, and" if at_terminal else ""
            runtime.emit(Notice(f"That link works once.{more} Ctrl-C stops the app."))
            if opens:  # A browser may hold its caller until it exits.
                threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
            await (_print_on_enter(new_link) if at_terminal else asyncio.Event().wait())
        return Outcome(True)

    cli.execute(main, workspace=workspace, write_region=write_region)


def _listen(port: int | None) -> socket.socket:
    from chimera_server._web import bind

    if port is None:
        with suppress(UsageError):
            return bind(_HOST, _USUAL_PORT)
    return bind(_HOST, port or 0)


async def _print_on_enter(new_link: Callable[[], str]) -> None:
    terminal = sys.stdin.fileno()
    while True:
        await posix.readable(terminal)
        if posix.in_foreground(terminal) and os.read(terminal, 4096):
            print(new_link(), flush=True)
        else:
            await asyncio.sleep(1)
