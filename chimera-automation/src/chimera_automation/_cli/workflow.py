"""`chimera workflow`."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_automation import _database, _presence, _runs
from chimera_automation._cli import foreground
from chimera_automation._runs import Run, State


def workflow(
    file: Annotated[Path, typer.Argument(help="A YAML file with `name` and `steps`.")],
    workspace: cli.Workspace = Path(),
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="An input; repeatable."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the last interrupted run of this file.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only validate the file.")] = False,
    queue: Annotated[bool, typer.Option("--queue", help="Leave the run to the workers.")] = False,
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    as_json: cli.Json = False,
) -> None:
    """Run a YAML workflow. Finished steps are kept, so that a crash loses none of them."""
    if bad := [item for item in inputs or () if "=" not in item]:
        raise UsageError(f"--input takes NAME=VALUE, not {bad[0]}.")
    if resume and (inputs or check or queue or write_region or max_usd is not None):
        raise UsageError("--resume continues a run as it was started, so it takes no other flags.")
    given = dict(item.split("=", 1) for item in inputs or ())

    async def main(runtime: Runtime) -> Outcome:
        from chimera_automation import _workflow_file

        if resume:
            return await _run(runtime, _interrupted(runtime, file), file)
        loaded = _workflow_file.load(runtime, file, given)
        if check:
            return Outcome(True, f"{file} is valid.")
        _presence.require_trust(runtime)
        if not queue and any(step.needs_default_model for step in loaded.steps):
            await runtime.default_model()
        run = _runs.create(
            _database.of(runtime),
            "workflow",
            str(file.resolve()),
            title=f"workflow {loaded.name}",
            workspace=str(runtime.workspace),
            spec={"workflow": loaded.model_dump(by_alias=True), **foreground.inherited(runtime)},
            state=State.NEW if queue else State.PAUSED,
        )
        if not queue:
            return await _run(runtime, run, file)
        foreground.warn_without_worker(runtime)
        return Outcome(True, f"Queued {run.title} as {run.id}.", data={"run": run.id})

    cli.execute(
        main,
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        write_region=write_region,
        narrated=True,
    )


def _interrupted(runtime: Runtime, file: Path) -> Run:
    _presence.bury(runtime, _database.of(runtime).now())
    runs = _runs.unfinished(_database.of(runtime), "workflow", str(file.resolve()))
    if not runs:
        raise UsageError(f"No run of {file} was interrupted. Drop --resume to start one.")
    run = ([run for run in runs if run.state is not State.RUNNING] or runs)[-1]
    runtime.emit(Notice(f"Resuming {run.title} in {run.workspace}, as the file was when it began."))
    return run


async def _run(runtime: Runtime, run: Run, file: Path) -> Outcome:
    try:
        return await foreground.go_on(runtime, run)
    except asyncio.CancelledError:
        runtime.emit(Notice(f"To go on: chimera workflow {file} --resume"))
        raise
