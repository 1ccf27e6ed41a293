"""`chimera worker`."""

from __future__ import annotations

import asyncio
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.runtime import Runtime
from chimera_automation import _options


def worker(
    jobs: Annotated[
        int,
        typer.Option(
            "--jobs", "-j", min=1, max=64, help="Runs at a time on each worker. It sets them all."
        ),
    ] = _options.JOBS,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Stop when nothing is due, queued or running.")
    ] = False,
) -> None:
    """Run scheduled and queued jobs, and take over those of a worker that died."""

    async def main(runtime: Runtime) -> Outcome:
        from chimera_automation import _worker

        try:
            await _worker.serve(runtime, jobs, until_idle=until_idle)
        except asyncio.CancelledError:  # A signal is how a worker is meant to end.
            return Outcome(True, "Stopped.")
        return Outcome(True)

    cli.execute(main)
